#include "report/diff/cause_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.hpp"

#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// "row", "columns" or "slices along axis 2".
std::string slice_noun(std::size_t axis, const Shape& shape, std::int64_t count) {
  const char* const plural = count == 1 ? "" : "s";
  if (shape.size() > 2) {
    return fmt::format("slice{} along axis {}", plural, axis);
  }
  return fmt::format("{}{}", shape.size() == 1 ? "value" : axis == 0 ? "row" : "column", plural);
}

/// Runs are one item, as in "0..15, 32..47, 16..31, ...", so that the text of an order always
/// reaches the place where it departs.
std::string runs_text(const Index& numbers, bool has_more = false) {
  constexpr std::size_t kItemsShown = 8;
  constexpr std::ptrdiff_t kShortestRun = 3;
  std::vector<std::string> items;
  auto first = numbers.begin();
  while (first != numbers.end() && items.size() < kItemsShown) {
    auto end = first + 1;
    while (end != numbers.end() && *end == end[-1] + 1) {
      ++end;
    }
    const bool is_run = end - first >= kShortestRun;
    items.push_back(is_run ? fmt::format("{}..{}", *first, end[-1]) : std::to_string(*first));
    first = is_run ? end : first + 1;
  }
  return joined(items, ", ") + (first == numbers.end() && !has_more ? "" : ", ...");
}

std::string phrase_for(const AxesPermuted& cause, const Shape& /*shape*/) {
  const bool is_matrix = cause.axes.size() == 2;
  const char* reshaped = cause.differs_in_unit_axes ? ", unit axes aside"
                         : is_matrix ? ", then reshaped: its values in column-major order"
                                     : ", then reshaped";
  const char* plain = is_matrix ? " (transposed)" : "";
  return fmt::format("EXPECTED with its axes permuted to {}{}",
                     list_text(Index(cause.axes.begin(), cause.axes.end())),
                     cause.is_reshaped ? reshaped : plain);
}

std::string phrase_for(const Reshaped& /*cause*/, const Shape& /*shape*/) {
  return "EXPECTED reshaped: the same values in the same order";
}

std::string phrase_for(const Reordered& cause, const Shape& /*shape*/) {
  return fmt::format("EXPECTED with axis {} reordered to [{}]", cause.axis, runs_text(cause.order));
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
  return fmt::format("EXPECTED with a scale for each {}, from {:.6g} to {:.6g}",
                     slice_noun(cause.axis, shape, 1), cause.min_scale, cause.max_scale);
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

std::string phrase_for(const Resized& cause, const Shape& shape) {
  std::vector<std::string> changes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (const std::int64_t more = cause.shape[axis] - shape[axis]; more != 0) {
      changes.push_back(fmt::format("{} {} {}", count_text(std::abs(more)),
                                    more > 0 ? "more" : "fewer",
                                    slice_noun(axis, shape, std::abs(more))));
    }
  }
  return fmt::format("EXPECTED resized: equal on [{}], with {}{}", slice_text(cause, shape),
                     joined(changes, " and "), cause.is_rest_zero ? ", all zero" : "");
}

/// "row 2", "3 columns (0, 5, 6)" or "slice 17 along axis 2".
std::string filled_text(const FilledSlices& filled, const Shape& shape) {
  const std::string indices = runs_text(filled.indices, filled.count > std::ssize(filled.indices));
  std::string noun = slice_noun(filled.axis, shape, filled.count);
  return filled.count == 1 ? noun.insert(std::min(noun.find(' '), noun.size()), " " + indices)
                           : fmt::format("{} {} ({})", count_text(filled.count), noun, indices);
}

/// Where they lie, after their number.
std::string place_text(const GainedNonFinite& gained, const Shape& shape, std::int64_t elements) {
  const std::int64_t count = gained.nan_count + gained.infinity_count;
  if (count == 1 && !shape.empty()) {
    return " at " + list_text(gained.first.index);
  }
  if (count == elements) {
    return count == 1 ? "" : ", which fill the whole tensor";
  }
  std::vector<std::string> parts;
  double unfilled = 1;
  for (const FilledSlices& filled : gained.filled) {
    parts.push_back(filled_text(filled, shape));
    unfilled *= 1 - static_cast<double>(filled.count) / static_cast<double>(shape[filled.axis]);
  }
  if (!parts.empty()) {
    const double held = (1 - unfilled) * static_cast<double>(element_count_of(shape));
    return fmt::format(", which fill {}{}", joined(parts, " and "),
                       static_cast<double>(count) > held + 0.5 ? ", and lie elsewhere too" : "");
  }
  const std::string hull = slice_text(gained.hull, shape);
  if (gained.filled_rows > 0) {
    return fmt::format(", which fill {} along the last axis, in [{}]",
                       count_text(gained.filled_rows, "row"), hull);
  }
  return fmt::format(" in [{}]{}", hull, shape.size() > 1 ? ", which fill no row or column" : "");
}

}  // namespace

std::string gained_text(const TensorDiff& tensor) {
  const GainedNonFinite& gained = *tensor.gained;
  std::vector<std::string> counts;
  if (gained.nan_count > 0) {
    counts.push_back(count_text(gained.nan_count) + " NaN");
  }
  if (gained.infinity_count > 0) {
    counts.push_back(count_text(gained.infinity_count) +
                     (gained.infinity_count == 1 ? " infinity" : " infinities"));
  }
  return "gained " + joined(counts, " and ") +
         place_text(gained, tensor.expected->tensor.shape(), tensor.compared_elements);
}

std::string slice_text(const Resized& resized, const Shape& shape) {
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = std::min(shape[axis], resized.shape[axis]);
    ranges.push_back(shape[axis] == resized.shape[axis] ? ":"
                     : resized.is_at_end                ? fmt::format("-{}:", extent)
                                                        : fmt::format(":{}", extent));
  }
  while (ranges.back() == ":") {
    ranges.pop_back();
  }
  return joined(ranges, ", ");
}

std::string shared_slice_text(const TensorDiff& tensor) {
  return slice_text(
      tensor.cause ? std::get<Resized>(*tensor.cause) : Resized{tensor.actual->tensor.shape()},
      tensor.expected->tensor.shape());
}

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
