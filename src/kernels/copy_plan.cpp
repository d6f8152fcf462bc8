#include "kernels/copy_plan.hpp"

#include <array>

#include "layout/axis_fusion.hpp"

namespace tenspect {

std::vector<LoopAxis> plan_loops(const Layout& from, const Layout& to) {
  const std::vector<std::size_t> order = axes_by_stride(to.strides());
  const std::vector<Layout> fused = fuse_axes(std::array{from.permuted(order), to.permuted(order)});
  std::vector<LoopAxis> loops;
  loops.reserve(fused[0].rank());
  for (std::size_t axis = 0; axis < fused[0].rank(); ++axis) {
    loops.push_back({fused[0].shape()[axis], fused[0].strides()[axis], fused[1].strides()[axis]});
  }
  return loops;
}

std::int64_t take_shared_run(std::vector<LoopAxis>& loops) {
  const LoopAxis inner = loops.back();
  if (inner.from_stride != 1 || inner.to_stride != 1) {
    return 1;
  }
  loops.pop_back();
  return inner.extent;
}

}  // namespace tenspect
