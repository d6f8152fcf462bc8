#include "report/diff/cause_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.hpp"

#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::string phrase_for(const AxesPermuted& cause, const Shape& /*shape*/) {
  const bool is_matrix = cause.axes.size() == 2;
  const char* reshaped =
      is_matrix ? ", then reshaped: its values in column-major order" : ", then reshaped";
  const char* plain = is_matrix ? " (transposed)" : "";
  return fmt::format("EXPECTED with its axes permuted to {}{}",
                     list_text(Index(cause.axes.begin(), cause.axes.end())),
                     cause.is_reshaped ? reshaped : plain);
}

std::string phrase_for(const Reshaped& /*cause*/, const Shape& /*shape*/) {
  return "EXPECTED reshaped: the same values in the same order";
}

/// Runs that stay together are one item, as in "[0..15, 32..47, 16..31, ...]", so that the text
/// always reaches the place where the order departs.
std::string phrase_for(const Reordered& cause, const Shape& /*shape*/) {
  constexpr std::size_t kItemsShown = 8;
  constexpr std::ptrdiff_t kShortestRun = 3;
  std::vector<std::string> items;
  auto first = cause.order.begin();
  while (first != cause.order.end() && items.size() < kItemsShown) {
    auto end = first + 1;
    while (end != cause.order.end() && *end == end[-1] + 1) {
      ++end;
    }
    const bool is_run = end - first >= kShortestRun;
    items.push_back(is_run ? fmt::format("{}..{}", *first, end[-1]) : std::to_string(*first));
    first = is_run ? end : first + 1;
  }
  return fmt::format("EXPECTED with axis {} reordered to [{}{}]", cause.axis, joined(items, ", "),
                     first == cause.order.end() ? "" : ", ...");
}

/// With its error where the digits alone would claim too much: "0.229", but "4020 (±20)".
std::string estimate_text(double value, double error) {
  std::string text = fmt::format("{:.9g}", value);
  const std::size_t end = std::min(text.find('e'), text.size());
  const std::size_t decimals = end - std::min(text.find('.'), end - 1) - 1;
  const auto exponent = end < text.size() ? to_integer(text.substr(end + 1)).value_or(0) : 0;
  const double last_digit =
      std::pow(10.0, static_cast<double>(exponent) - static_cast<double>(decimals));
  if (error <= last_digit / 2) {
    return text;
  }
  const double unit = std::pow(10.0, std::floor(std::log10(error)));
  return fmt::format("{} (±{:g})", text, std::ceil(error / unit) * unit);
}

/// " * 3" or " / 255", whichever is shorter.
std::string scale_text(double scale, double error) {
  return fmt::formatted_size("{:.9g}", 1 / scale) < fmt::formatted_size("{:.9g}", scale)
             ? " / " + estimate_text(1 / scale, error / scale / scale)
             : " * " + estimate_text(scale, error);
}

std::string phrase_for(const Affine& cause, const Shape& /*shape*/) {
  if (cause.scale == 0) {
    return estimate_text(cause.shift, cause.shift_error) + " everywhere";
  }
  std::string text = "EXPECTED";
  if (cause.scale != 1) {
    text += scale_text(cause.scale, cause.scale_error);
  }
  if (cause.shift != 0) {
    text += fmt::format(" {} {}", cause.shift < 0 ? '-' : '+',
                        estimate_text(std::abs(cause.shift), cause.shift_error));
  }
  return text;
}

std::string phrase_for(const SlicesScaled& cause, const Shape& shape) {
  const std::string slice = shape.size() != 2 ? fmt::format("slice along axis {}", cause.axis)
                            : cause.axis == 0 ? "row"
                                              : "column";
  return fmt::format("EXPECTED with a scale for each {}, from {:.6g} to {:.6g}", slice,
                     cause.min_scale, cause.max_scale);
}

std::string phrase_for(const FillChanged& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED but for the fill value, {:.7g} in place of {:.7g}", cause.actual,
                     cause.expected);
}

std::string phrase_for(const Rounded& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED rounded to {}", name_of(cause.dtype));
}

std::string phrase_for(const NewNonFinite& /*cause*/, const Shape& /*shape*/) {
  return "EXPECTED but for new NaNs or infinities";
}

std::string phrase_for(const Region& cause, const Shape& shape) {
  return fmt::format("EXPECTED but for the region [{}]", slice_text(cause, shape));
}

std::string phrase_for(const Renamed& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED renamed to {}", printable(cause.name));
}

}  // namespace

std::string slice_text(const Region& region, const Shape& shape) {
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t start = region.start[axis];
    ranges.push_back(region.extent[axis] == shape[axis]
                         ? ":"
                         : fmt::format("{}:{}", start, start + region.extent[axis]));
  }
  return joined(ranges, ", ");
}

std::string cause_text(const Cause& cause, const Shape& shape) {
  return std::visit([&](const auto& kind) { return phrase_for(kind, shape); }, cause);
}

}  // namespace tenspect
