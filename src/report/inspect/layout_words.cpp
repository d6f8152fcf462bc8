#include "report/inspect/layout_words.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/text.hpp"
#include "commands/repeats.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/overlap.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

using AxisList = std::vector<std::int64_t>;

std::string axis_list_words(const AxisList& axes) {
  return axes.size() == 1 ? "axis " + std::to_string(axes.front()) : "axes " + list_text(axes);
}

/// `order` has the axes that move through storage, the slowest first.
std::string axis_order_words(AxisList order, std::size_t rank) {
  if (std::is_sorted(order.begin(), order.end())) {
    return "row-major";
  }
  const bool has_channels_last = (rank == 4 || rank == 5) && order.back() == 1 &&
                                 std::is_sorted(order.begin(), order.end() - 1);
  if (has_channels_last) {
    return "channels-last";
  }
  if (std::is_sorted(order.rbegin(), order.rend())) {
    return "column-major";
  }
  return "axes stored in the order " + list_text(order);
}

/// Whether some position between the lowest and the highest is never read.
bool leaves_gaps(const Layout& layout, const AxisList& order) {
  std::int64_t reach = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::int64_t stride = std::abs(layout.strides()[*axis]);
    if (stride > reach) {
      return true;
    }
    reach += (layout.shape()[*axis] - 1) * stride;
  }
  return false;
}

}  // namespace

std::string layout_words(const Layout& layout) {
  if (layout.is_contiguous()) {
    return "row-major";
  }
  AxisList order;
  AxisList broadcast;
  AxisList reversed;
  for (const std::size_t axis : axes_by_stride(layout.strides())) {
    const std::int64_t stride = layout.strides()[axis];
    if (layout.shape()[axis] == 1) {
      continue;
    }
    (stride == 0 ? broadcast : order).push_back(static_cast<std::int64_t>(axis));
    if (stride < 0) {
      reversed.push_back(static_cast<std::int64_t>(axis));
    }
  }
  std::sort(reversed.begin(), reversed.end());

  std::vector<std::string> words;
  // One axis has no order, and "row-major" would suggest that it is contiguous.
  if (order.size() > 1) {
    words.push_back(axis_order_words(order, layout.rank()));
  }
  if (!broadcast.empty()) {
    words.push_back("broadcast along " + axis_list_words(broadcast));
  }
  if (!reversed.empty()) {
    words.push_back("reversed along " + axis_list_words(reversed));
  }
  if (leaves_gaps(layout, order)) {
    words.emplace_back("with gaps");
  }
  if (const Overlap overlap = overlap_of(without_broadcast(layout)); overlap != Overlap::None) {
    words.emplace_back(overlap == Overlap::Some ? "with overlap" : "perhaps with overlap");
  }
  return joined(words, ", ");
}

}  // namespace tenspect
