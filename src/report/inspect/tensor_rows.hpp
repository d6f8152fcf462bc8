#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/inspect/totals.hpp"
#include "report/inspect/inspect_report.hpp"

namespace tenspect {

// clang-format off
enum class TensorColumn : std::uint8_t {
  Name, DType, Extents, Elements, Size, Count, Slice, Min, Max, Mean, Std, Zeros, Sketch, Notes,
};
// clang-format on
inline constexpr std::size_t kTensorColumnCount = static_cast<std::size_t>(TensorColumn::Notes) + 1;

/// One tensor, or on a terminal a fold of like ones.
struct TensorRow {
  std::array<std::string, kTensorColumnCount> cells;

  [[nodiscard]] std::string& operator[](TensorColumn column) {
    return cells[static_cast<std::size_t>(column)];
  }
};

/// The cells of a table, in one buffer, since there may be millions.
class TensorRows {
 public:
  void add(const TensorRow& row);

  [[nodiscard]] std::size_t size() const { return cell_ends_.size() / kTensorColumnCount; }
  [[nodiscard]] std::string_view cell(std::size_t row, TensorColumn column) const;

 private:
  std::string text_;
  std::vector<std::size_t> cell_ends_;
};

using TensorLabeller = std::function<std::string(const InspectedTensor&)>;

/// A column that does not apply is empty in every row. Off a terminal, only the name and the notes
/// hold spaces.
[[nodiscard]] TensorRows tensor_rows(TensorList tensors, const TensorLabeller& label_of,
                                     const Style& style, const InspectDisplay& display);

/// "cuda:0" if every tensor lived there, else empty.
[[nodiscard]] std::string common_device(TensorList tensors);

}  // namespace tenspect
