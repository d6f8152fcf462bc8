#include "report/diff/cause_text.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::string phrase_for(const AxesPermuted& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED with its axes permuted to {}{}",
                     list_text(Index(cause.axes.begin(), cause.axes.end())),
                     cause.axes.size() == 2 ? " (transposed)" : "");
}

std::string phrase_for(const Reshaped& /*cause*/, const Shape& /*shape*/) {
  return "EXPECTED reshaped: the same values in the same order";
}

std::string phrase_for(const Reordered& cause, const Shape& shape) {
  std::string sources = list_text(cause.first_sources);
  if (std::ssize(cause.first_sources) < shape[cause.axis]) {
    sources.insert(sources.size() - 1, ", ...");
  }
  return fmt::format("EXPECTED with axis {} reordered to {}", cause.axis, sources);
}

std::string phrase_for(const Affine& cause, const Shape& /*shape*/) {
  if (cause.scale == 0) {
    return fmt::format("{:.9g} everywhere", cause.shift);
  }
  std::string text = "EXPECTED";
  const std::string factor = fmt::format("{:.9g}", cause.scale);
  const std::string divisor = fmt::format("{:.9g}", 1 / cause.scale);
  if (cause.scale != 1) {
    text += divisor.size() < factor.size() ? " / " + divisor : " * " + factor;
  }
  if (cause.shift != 0) {
    text += fmt::format(" {} {:.9g}", cause.shift < 0 ? '-' : '+', std::abs(cause.shift));
  }
  return text;
}

std::string phrase_for(const Rounded& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED rounded to {}", name_of(cause.dtype));
}

std::string phrase_for(const NewNonFinite& /*cause*/, const Shape& /*shape*/) {
  return "EXPECTED but for new NaNs or infinities";
}

std::string phrase_for(const Region& cause, const Shape& shape) {
  return fmt::format("EXPECTED but for the region [{}]", slice_text(cause.box, shape));
}

std::string phrase_for(const Renamed& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED renamed to {}", printable(cause.name));
}

}  // namespace

std::string slice_text(const Box& box, const Shape& shape) {
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t start = box.start[axis];
    ranges.push_back(box.extent[axis] == shape[axis]
                         ? ":"
                         : fmt::format("{}:{}", start, start + box.extent[axis]));
  }
  return joined(ranges, ", ");
}

std::string cause_text(const Cause& cause, const Shape& shape) {
  return std::visit([&](const auto& kind) { return phrase_for(kind, shape); }, cause);
}

}  // namespace tenspect
