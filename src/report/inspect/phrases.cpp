#include "report/inspect/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/picture/scale_labels.hpp"

namespace tenspect {
namespace {

std::string suspicion_text(const Suspicion& suspicion, const Statistics& statistics, DType dtype) {
  const auto counted = [&](std::int64_t count, std::string_view what) {
    return fmt::format("{} {}{} at {}", count_text(count), what, count > 1 ? ", first" : "",
                       list_text(suspicion.first_index.value_or(Index{})));
  };
  switch (suspicion.kind) {
    case SuspicionKind::NaN:
      return counted(statistics.nan_count, "NaN");
    case SuspicionKind::Infinity:
      return counted(statistics.infinity_count, "inf");
    case SuspicionKind::AllZeros:
      return "all zeros";
    case SuspicionKind::Constant:
      return kind_of(dtype) == DTypeKind::Complex ? "constant magnitude" : "constant";
    case SuspicionKind::OverflowsFloat16:
      break;
  }
  return "would overflow float16";
}

}  // namespace

bool is_abridged(const Style& style, const InspectDisplay& display) {
  return style.is_terminal && !display.everything;
}

SummaryFigures summary_figures(const FiniteSummary& summary, int digits) {
  const int placing = digits_to_tell_apart(to_double(summary.min), to_double(summary.max), digits);
  const auto extreme_text = [&](const Scalar& value) {
    const auto* real = std::get_if<double>(&value);
    return real != nullptr ? rounded_text(*real, placing) : scalar_text(DType::Int64, value);
  };
  return {extreme_text(summary.min), extreme_text(summary.max), rounded_text(summary.mean, placing),
          rounded_text(summary.standard_deviation, digits)};
}

std::string leading_name(std::string_view name) {
  const bool needs_quotes = name.empty() || name.starts_with('#') || name.starts_with(' ');
  return needs_quotes ? '"' + printable(name) + '"' : printable(name);
}

std::vector<std::string> suspicion_phrases(const Style& style, const InspectedTensor& inspected) {
  std::vector<std::string> phrases;
  if (const Findings* findings = inspected.findings.get()) {
    for (const Suspicion& suspicion : findings->suspicions) {
      phrases.push_back(style.painted(
          suspicion.first_index ? Tone::Bad : Tone::Warning,
          suspicion_text(suspicion, findings->statistics, inspected.tensor().dtype())));
    }
  }
  return phrases;
}

std::string unused_bytes_text(std::int64_t bytes, bool is_exact) {
  return (is_exact ? "" : "at least ") + bytes_text(bytes);
}

std::string name_list_text(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  const std::size_t shown = std::min(most, names.size());
  for (std::size_t i = 0; i < shown; ++i) {
    text += i == 0 ? "" : i + 1 == names.size() ? " and " : ", ";
    text += printable(names[i]);
  }
  if (shown < names.size()) {
    text +=
        fmt::format(" and {} more", count_text(static_cast<std::int64_t>(names.size() - shown)));
  }
  return text;
}

std::string tensor_label(const Inspection& inspection, const InspectedTensor& inspected) {
  if (inspection.inputs.size() == 1) {
    return leading_name(inspected.name());
  }
  const InspectedInput& input = inspection.inputs[inspected.input];
  return leading_name(input.naming == Naming::FromStem ? input.path
                                                       : input.path + "::" + inspected.name());
}

}  // namespace tenspect
