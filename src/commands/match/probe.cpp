#include "commands/match/probe.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/match/numbered_name.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect::match {
namespace {

/// A read of 1 KiB costs little more than the system call, and holds whole quantised blocks.
constexpr std::int64_t kPageElements = 256;
/// About 1 MiB for each tensor that a thread has open.
constexpr std::size_t kMostPages = 1024;

}  // namespace

Subject::Subject(std::string name, Tensor tensor, const DiffOptions& options)
    : name_(std::move(name)),
      tensor_(std::move(tensor)),
      flat_(tensor_.reshaped({tensor_.element_count()})),
      layer_(NumberedName(name_).layer()) {
  const Rounding rounding = rounding_of(tensor_);
  // Room for one more rounding, as in a scale or a shift.
  relative_slack_ = 3 * rounding.relative + options.rtol / 2;
  absolute_slack_ = 3 * rounding.absolute + options.atol / 2;
  slack_steps_ = rounding.most_steps > 0.5 ? 1.25 : 0.6;
  if (const std::optional<Tensor> steps = steps_of(tensor_, rounding)) {
    flat_steps_ = steps->reshaped(flat_.shape());
  }
}

Subject Subject::with_layout(Layout layout) const {
  Subject view = *this;
  view.tensor_ = tensor_.with_layout(std::move(layout));
  view.flat_ = view.tensor_.reshaped({view.tensor_.element_count()});
  if (flat_steps_) {
    view.flat_steps_ =
        steps_of(view.tensor_, rounding_of(view.tensor_))->reshaped(view.flat_.shape());
  }
  return view;
}

double Subject::slack_at(double value) const {
  return relative_slack_ * std::abs(value) + absolute_slack_;
}

Reading Probe::at(std::int64_t position) {
  const Subject& subject = *subject_;
  const DType dtype = subject.flat_.dtype();
  const std::size_t width = unpacked_width(dtype);
  const std::int64_t first = position - position % kPageElements;
  auto found = pages_.find(first);
  if (found == pages_.end()) {
    if (pages_.size() == kMostPages) {
      pages_.clear();
    }
    const Box box{{first}, {std::min(kPageElements, subject.count() - first)}};
    const auto count = static_cast<std::size_t>(box.extent[0]);
    Page page{std::vector<std::byte>(count * width),
              std::vector<float>(subject.is_quantised() ? count : 0)};
    in_context(subject.tensor_.provenance().file, subject.name_, [&] {
      read_box(subject.flat_, box, page.elements.data());
      if (subject.flat_steps_) {
        read_box(*subject.flat_steps_, box, std::as_writable_bytes(std::span(page.steps)).data());
      }
    });
    found = pages_.emplace(first, std::move(page)).first;
  }
  const Page& page = found->second;
  const auto place = static_cast<std::size_t>(position - first);
  const double value = real_of(decode_scalar(dtype, &page.elements[place * width]));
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
