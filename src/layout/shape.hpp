#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Throws `Error` on a negative extent, or if the extents other than 0 overflow.
[[nodiscard]] std::int64_t element_count_of(const Shape& shape);

[[nodiscard]] Shape without_unit_axes(Shape shape);

/// `shape` with its one -1 filled in. Throws `Error` unless it then holds `element_count`.
[[nodiscard]] Shape resolve_shape(Shape shape, std::int64_t element_count);

/// Counts a negative axis from the end. Throws `Error` if it is out of range.
[[nodiscard]] std::size_t resolve_axis(std::int64_t axis, std::size_t rank);

/// The index of the element at row-major position `flat`.
[[nodiscard]] Index unravel(std::int64_t flat, const Shape& shape);

/// "[2, 3]", for shapes, strides and indices alike.
[[nodiscard]] std::string list_text(std::span<const std::int64_t> numbers);

/// The entries of a shape as people paste it, trimmed: "2,3", "2x3", "2 3", "(B, 3)", "[2, *]",
/// "torch.Size([2, 3])", "(5,)", "()". An "x" separates only between numbers, or before or after
/// one. Throws `Error` on unbalanced brackets or an empty entry.
[[nodiscard]] std::vector<std::string> split_shape(std::string_view text);

/// `split_shape`, where every entry is an integer, negative or not.
[[nodiscard]] std::vector<std::int64_t> parse_integers(std::string_view text);

}  // namespace tenspect
