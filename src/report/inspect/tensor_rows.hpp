#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/inspect/totals.hpp"
#include "report/inspect/inspect_report.hpp"

namespace tenspect {

// clang-format off
enum class TensorColumn : std::uint8_t {
  Name, DType, Extents, Elements, Size, Count, Slice, Min, Max, Mean, Std, Zeros, Sketch,
};
// clang-format on
inline constexpr std::size_t kTensorColumnCount =
    static_cast<std::size_t>(TensorColumn::Sketch) + 1;

/// One tensor, or on a terminal a fold of like ones.
struct TensorRow {
  /// A column that is empty in every row does not apply to the table.
  std::array<std::string, kTensorColumnCount> cells;
  std::string notes;

  [[nodiscard]] const std::string& operator[](TensorColumn column) const {
    return cells[static_cast<std::size_t>(column)];
  }
  [[nodiscard]] std::string& operator[](TensorColumn column) {
    return cells[static_cast<std::size_t>(column)];
  }
};

/// `labels` has one entry for each tensor. Off a terminal, no cell but the name holds a space.
[[nodiscard]] std::vector<TensorRow> tensor_rows(TensorList tensors,
                                                 std::vector<std::string> labels,
                                                 const Style& style, const InspectDisplay& display);

/// "cuda:0" if every tensor lived there, else empty.
[[nodiscard]] std::string common_device(TensorList tensors);

}  // namespace tenspect
