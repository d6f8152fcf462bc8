#include "tensor/passes/value_walk.hpp"

#include "layout/axis_fusion.hpp"
#include "layout/broadcast.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

ValueWalk::ValueWalk(const Tensor& tensor, Axes axes)
    : view_(tensor.with_layout(without_broadcast(tensor.layout()))),
      copies_(tensor.element_count() / view_.element_count()) {
  if (axes == Axes::Kept) {
    axes_ = axes_by_stride(readable_storage(view_).access_strides(view_.layout()));
    view_ = view_.with_layout(view_.layout().permuted(axes_));
  } else {
    view_ = in_storage_order(view_);
  }
}

void ValueWalk::visit(const Box& box, const Visit& visit) const {
  const std::int64_t count = box.element_count();
  const Scratch elements(static_cast<std::size_t>(count) * unpacked_width(view_.dtype()));
  read_box(view_, box, elements.data());
  visit(box, elements.data());
  finish_work(packed_bytes(view_.dtype(), count));
}

void ValueWalk::visit_all(const Visit& visit, std::size_t max_workers) const {
  const Pass pass = plan_pass(view_);
  parallel_for(
      pass.tiling.size(), [&](std::int64_t number) { this->visit(pass.tiling[number], visit); },
      std::min(pass.max_workers, max_workers));
}

}  // namespace tenspect
