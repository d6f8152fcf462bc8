#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/narrowing.hpp"
#include "commands/diff/rounding.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

Box shared_box(const Shape& shape, const Shape& extent, bool is_at_end) {
  Box box{Index(shape.size()), extent};
  if (is_at_end) {
    std::ranges::transform(shape, extent, box.start.begin(), std::minus());
  }
  return box;
}

bool is_zero_outside(const Tensor& tensor, const Box& shared) {
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    Box slab = whole_box(tensor.shape());
    slab.extent[axis] -= shared.extent[axis];
    slab.start[axis] = shared.start[axis] == 0 ? shared.extent[axis] : 0;
    if (slab.extent[axis] > 0 &&
        statistics(part_of(tensor, slab)).zero_count != slab.element_count()) {
      return false;
    }
  }
  return true;
}

}  // namespace

void compare_shared_part(TensorDiff& pair, const DiffOptions& options) {
  const Tensor& expected = pair.expected->tensor;
  const Tensor& actual = pair.actual->tensor;
  if (expected.rank() != actual.rank() || expected.element_count() == 0 ||
      actual.element_count() == 0) {
    return;
  }
  Shape extent(expected.rank());
  std::ranges::transform(expected.shape(), actual.shape(), extent.begin(), std::ranges::min);
  // Where one axis is longer and another shorter, unequal values more likely mean other axes.
  const bool is_nested = extent == expected.shape() || extent == actual.shape();
  for (const bool is_at_end : {false, true}) {
    const Box in_expected = shared_box(expected.shape(), extent, is_at_end);
    const Box in_actual = shared_box(actual.shape(), extent, is_at_end);
    const TensorDiff part = part_of_pair(pair, in_expected, in_actual, options);
    const Tensor& expected_part = part.expected->tensor;
    const Tensor& actual_part = part.actual->tensor;
    const bool is_alike = agree_on_bulk(expected_part, actual_part);
    const std::int64_t kept = kept_elements(part);
    if (kept == 0 || (!is_alike && (is_at_end || !is_nested))) {
      continue;
    }
    Judgement judgement = judge_values(expected_part, actual_part, options);
    discount_hidden(part, kept, judgement);
    // One value of a transposed matrix is shared, and equal.
    const bool holds = judgement.comparison.passes && (is_alike || judgement.comparison.is_equal) &&
                       (is_nested || kept > 1);
    if (holds || (is_nested && !is_at_end)) {
      pair.shared =
          std::make_shared<SharedPart>(SharedPart{extent, std::move(judgement.comparison)});
      pair.compared_elements = kept;
    }
    if (holds) {
      pair.cause =
          Resized{actual.shape(), is_at_end,
                  is_zero_outside(expected, in_expected) && is_zero_outside(actual, in_actual)};
      return;
    }
  }
}

}  // namespace tenspect
