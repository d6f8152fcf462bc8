#include "commands/match/probe.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/match/numbered_name.hpp"
#include "kernels/decode.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect::match {
namespace {

/// A read of 1 KiB costs little more than the system call, and holds whole quantised blocks.
constexpr std::int64_t kPageElements = 256;
/// About 1 MiB for each tensor that a thread has open.
constexpr std::size_t kMostPages = 1024;

/// A box of neighbours in the storage, within a chunk if it has those.
Shape page_of(const Tensor& tensor) {
  const std::optional<ChunkGrid> grid = chunk_grid_of(tensor);
  const std::vector<std::size_t> axes =
      axes_by_stride(readable_storage(tensor).access_strides(tensor.layout()));
  Shape page(tensor.rank());
  std::int64_t room = kPageElements;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const std::int64_t extent = tensor.shape()[*axis];
    const std::int64_t span = std::min({room, extent, grid ? grid->extent[*axis] : extent});
    page[*axis] = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(span)));
    room /= page[*axis];
  }
  return page;
}

}  // namespace

Subject::Subject(std::string name, Tensor tensor, const DiffOptions& options)
    : name_(std::move(name)),
      tensor_(std::move(tensor)),
      page_(page_of(tensor_)),
      layer_(NumberedName(name_).layer()) {
  const Rounding rounding = rounding_of(tensor_);
  steps_ = steps_of(tensor_, rounding);
  // Room for one more rounding, as in a scale or a shift.
  relative_slack_ = 3 * rounding.relative + options.rtol / 2;
  absolute_slack_ = 3 * rounding.absolute + options.atol / 2;
  slack_steps_ = rounding.most_steps > 0.5 ? 1.25 : 0.6;
}

Subject Subject::with_layout(const Layout& layout) const {
  Subject view = *this;
  view.tensor_ = tensor_.with_layout(layout);
  view.page_ = page_of(view.tensor_);
  if (steps_) {
    view.steps_ = steps_->with_layout(layout);
  }
  return view;
}

double Subject::slack_at(double value) const {
  return relative_slack_ * std::abs(value) + absolute_slack_;
}

const Probe::Page& Probe::page_from(std::int64_t first) {
  if (const auto found = pages_.find(first); found != pages_.end()) {
    return found->second;
  }
  if (pages_.size() == kMostPages) {
    pages_.clear();
  }
  const Subject& subject = *subject_;
  Box box{unravel(first, subject.shape()), subject.page_};
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    box.extent[axis] = std::min(box.extent[axis], subject.shape()[axis] - box.start[axis]);
  }
  const auto count = static_cast<std::size_t>(box.element_count());
  Page page{std::vector<std::byte>(count * unpacked_width(subject.tensor_.dtype())),
            std::vector<float>(subject.steps_ ? count : 0)};
  in_context(subject.tensor_.provenance().file, subject.name_, [&] {
    read_box(subject.tensor_, box, page.elements.data());
    if (subject.steps_) {
      read_box(*subject.steps_, box, std::as_writable_bytes(std::span(page.steps)).data());
    }
  });
  return pages_.emplace(first, std::move(page)).first->second;
}

Reading Probe::at(std::int64_t position) {
  ++readings_;
  const Subject& subject = *subject_;
  const Shape& shape = subject.shape();
  std::int64_t first = position;
  std::int64_t place = 0;
  std::int64_t stride = 1;
  std::int64_t page_stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t outer = axis == 0 ? 0 : position / shape[axis];
    const std::int64_t index = position - outer * shape[axis];
    const std::int64_t inside = index & (subject.page_[axis] - 1);
    first -= inside * stride;
    place += inside * page_stride;
    stride *= shape[axis];
    page_stride *= std::min(subject.page_[axis], shape[axis] - index + inside);
    position = outer;
  }
  const Page& page = page_from(first);
  const DType dtype = subject.tensor_.dtype();
  const double value = real_of(decode_scalar(dtype, &page.elements[place * unpacked_width(dtype)]));
  return {value, subject.slack_at(value) +
                     (page.steps.empty() ? 0 : subject.slack_steps_ * page.steps[place])};
}

bool Line::leads(const Reading& from, const Reading& to) const {
  const double predicted = scale * from.value + shift;
  if (!std::isfinite(predicted) || !std::isfinite(to.value)) {
    return predicted == to.value || (std::isnan(predicted) && std::isnan(to.value));
  }
  // A sum is rounded in the dtype of either side.
  const double sum_slack =
      shift == 0 || from.value == 0
          ? 0
          : std::min(from.slack / std::abs(from.value), 0x1p-7) * std::abs(shift);
  return std::abs(to.value - predicted) <=
         std::abs(scale) * from.slack + to.slack + sum_slack + noise;
}

}  // namespace tenspect::match
