#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenspect/file.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// The value that a name in a pattern has taken, and the tensor that gave it.
struct BoundExtent {
  std::int64_t extent = 0;
  std::string tensor;
};
using ExtentBindings = std::map<std::string, BoundExtent, std::less<>>;

/// One axis of a `ShapePattern`.
struct ExtentPattern {
  static constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

  /// Empty if it has none.
  std::string name;
  /// Both are inclusive.
  std::int64_t least = 0;
  std::int64_t most = kUnbounded;
};

/// Such as "B, 3, T<=512, *, ...": numbers, names, `*` for any extent, bounds on a name or a `*`,
/// and `...` for any number of axes.
class ShapePattern {
 public:
  /// Takes the entries as `split_shape` gives them. Other spellings of `*` are read too.
  /// Throws `Error` on any other entry, or on a second `...`.
  explicit ShapePattern(std::span<const std::string> entries);
  /// Of a graph's input or output. Any text is a name there, "past_length + 1" too.
  explicit ShapePattern(const GraphValue& value);

  /// Why `shape` does not fit, if it does not. If it fits, its names keep their values.
  [[nodiscard]] std::optional<std::string> misfit(const Shape& shape, const std::string& tensor,
                                                  ExtentBindings& bindings) const;

  /// "[B, 3, *]".
  [[nodiscard]] std::string text() const;

 private:
  /// Without the `...`.
  std::vector<ExtentPattern> entries_;
  /// How many entries come before the `...`.
  std::optional<std::size_t> ellipsis_;
};

}  // namespace tenspect
