#include "layout/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace tenspect {
namespace {

constexpr std::int64_t kOverlapSearchSteps = 200'000;

struct OverlapAxis {
  std::int64_t stride = 0;
  std::int64_t last_index = 0;
  /// How far the axes of smaller stride reach together.
  std::int64_t inner_reach = 0;
};

/// Looks for a move along each axis, not all of them zero, that ends where it began.
class RoundTripSearch {
 public:
  explicit RoundTripSearch(std::vector<OverlapAxis> axes) : axes_(std::move(axes)) {}

  Overlap run() {
    // By symmetry, the outermost axis that moves at all moves forwards.
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const OverlapAxis& outer = axes_[axis];
      const std::int64_t most = std::min(outer.last_index, outer.inner_reach / outer.stride);
      for (std::int64_t move = 1; move <= most && steps_left_ > 0; ++move) {
        if (can_cover(axis, move * outer.stride)) {
          return Overlap::Some;
        }
      }
    }
    return steps_left_ > 0 ? Overlap::None : Overlap::Unknown;
  }

 private:
  /// Whether moves along the first `axis_count` axes can add up to `distance`, which is not
  /// negative and is within their reach.
  bool can_cover(std::size_t axis_count, std::int64_t distance) {
    --steps_left_;
    if (distance == 0 || axis_count == 0) {
      return distance == 0;
    }
    const OverlapAxis& outer = axes_[axis_count - 1];
    const std::int64_t nearest = std::min(outer.last_index, distance / outer.stride);
    for (const std::int64_t direction : {-1, 1}) {
      for (std::int64_t move = direction < 0 ? nearest : nearest + 1;
           std::abs(move) <= outer.last_index && steps_left_ > 0; move += direction) {
        std::int64_t rest = 0;
        if (__builtin_sub_overflow(distance, move * outer.stride, &rest) ||
            std::abs(rest) > outer.inner_reach) {
          break;
        }
        if (can_cover(axis_count - 1, std::abs(rest))) {
          return true;
        }
      }
    }
    return false;
  }

  std::vector<OverlapAxis> axes_;
  std::int64_t steps_left_ = kOverlapSearchSteps;
};

}  // namespace

Overlap overlap_of(const Layout& layout) {
  if (layout.element_count() == 0) {
    return Overlap::None;
  }
  if (layout.element_count() > layout.storage_end() - layout.storage_begin()) {
    return Overlap::Some;
  }
  std::vector<OverlapAxis> axes;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape()[axis] > 1) {
      axes.push_back({std::abs(layout.strides()[axis]), layout.shape()[axis] - 1});
    }
  }
  std::sort(axes.begin(), axes.end(),
            [](const auto& left, const auto& right) { return left.stride < right.stride; });
  if (!axes.empty() && axes.front().stride == 0) {
    return Overlap::Some;
  }
  std::int64_t reach = 0;
  for (OverlapAxis& axis : axes) {
    axis.inner_reach = reach;
    reach += axis.stride * axis.last_index;
  }
  return RoundTripSearch(std::move(axes)).run();
}

}  // namespace tenspect
