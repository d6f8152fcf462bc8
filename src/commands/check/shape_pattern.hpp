#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tenspect/layout.hpp"

namespace tenspect {

/// The value that a name in a pattern has taken, and the tensor that gave it.
struct BoundExtent {
  std::int64_t extent = 0;
  std::string tensor;
};
using ExtentBindings = std::map<std::string, BoundExtent, std::less<>>;

/// Such as "B, 3, *, ...": numbers, names, `*` for any extent and `...` for any number of axes.
class ShapePattern {
 public:
  /// Takes the entries as `split_shape` gives them. Other spellings of `*` are read too.
  /// Throws `Error` on any other entry, or on a second `...`.
  explicit ShapePattern(std::span<const std::string> entries);

  /// Why `shape` does not fit, if it does not. If it fits, its names keep their values.
  [[nodiscard]] std::optional<std::string> misfit(const Shape& shape, const std::string& tensor,
                                                  ExtentBindings& bindings) const;

  /// "[B, 3, *]".
  [[nodiscard]] std::string text() const;

 private:
  struct AnyExtent {};
  using Entry = std::variant<AnyExtent, std::int64_t, std::string>;

  /// Without the `...`.
  std::vector<Entry> entries_;
  /// How many entries come before the `...`.
  std::optional<std::size_t> ellipsis_;
};

}  // namespace tenspect
