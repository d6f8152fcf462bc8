#include "layout/shape.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {

std::int64_t element_count_of(const Shape& shape) {
  require_within(kRankLimit, std::ssize(shape));
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail("the shape {} has a negative extent", list_text(shape));
    }
    is_empty = is_empty || extent == 0;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count)) {
      fail("the shape {} is too large: its element count overflows 63 bits", list_text(shape));
    }
  }
  return is_empty ? 0 : count;
}

Shape without_unit_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape resolve_shape(Shape shape, std::int64_t element_count) {
  const auto unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown == shape.end()) {
    if (const std::int64_t count = element_count_of(shape); count != element_count) {
      fail("the shape {} holds {}, but there {} {}", list_text(shape), count_text(count, "element"),
           element_count == 1 ? "is" : "are", count_text(element_count));
    }
    return shape;
  }
  const std::string asked = list_text(shape);
  if (std::count(shape.begin(), shape.end(), -1) > 1) {
    fail("the shape {} has more than one -1", asked);
  }
  if (*std::min_element(shape.begin(), shape.end()) < -1) {
    fail("the shape {} has a negative extent other than -1", asked);
  }
  *unknown = 1;
  const std::int64_t known = element_count_of(shape);
  if (known == 0) {
    fail("the -1 in the shape {} could be any extent, since another is 0", asked);
  }
  if (element_count % known != 0) {
    fail("the shape {} cannot hold {}: that is not a multiple of {}", asked,
         count_text(element_count, "element"), count_text(known));
  }
  *unknown = element_count / known;
  return shape;
}

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail("axis {} is out of range for rank {}{}", axis, rank,
         rank == 0 ? "" : fmt::format(" (use {} to {})", -count, count - 1));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Index unravel(std::int64_t flat, const Shape& shape) {
  Index index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0 && flat != 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

std::string list_text(std::span<const std::int64_t> numbers) {
  std::string text = "[";
  for (const std::int64_t number : numbers) {
    text += text.size() > 1 ? ", " : "";
    text += std::to_string(number);
  }
  return text + "]";
}

}  // namespace tenspect
