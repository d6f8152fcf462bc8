#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "tenspect/layout.hpp"

namespace tenspect {

/// `start:stop:step`, with Python's meaning for the parts left out and for bounds out of range.
struct IndexRange {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::optional<std::int64_t> step;
};
/// `...`
struct IndexEllipsis {};
/// `None`
struct IndexNewAxis {};

/// What stands between two commas of `x[0, ..., 1::2, None]`.
using IndexItem = std::variant<std::int64_t, IndexRange, IndexEllipsis, IndexNewAxis>;

/// NumPy's basic indexing. Throws `Error` on an index out of range, or on too many.
[[nodiscard]] Layout apply_index(const Layout& layout, std::span<const IndexItem> items);

}  // namespace tenspect
