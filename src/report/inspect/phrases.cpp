#include "report/inspect/phrases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "core/scalar_text.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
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

/// Of the word at `start`, together with the numbers after it.
std::size_t end_of_phrase(const std::string& text, std::size_t start) {
  std::size_t end = text.find(' ', start + 1);
  while (end != std::string::npos && text[end - 1] != ',' &&
         std::string_view("-0123456789").find(text[end + 1]) != std::string_view::npos) {
    end = text.find(' ', end + 1);
  }
  return std::min(end, text.size());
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

void write_wrapped(const TextOutput& out, const std::string& text, std::size_t indent) {
  std::string line;
  std::size_t width = 0;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = end_of_phrase(text, start);
    std::string_view word = std::string_view(text).substr(start, end - start);
    if (out.style.is_terminal && width > indent &&
        width + display_width(word) > out.style.columns) {
      out.line(line);
      line.assign(indent, ' ');
      width = indent;
      word.remove_prefix(1);
    }
    line += word;
    width += display_width(word);
    start = end;
  }
  out.line(line);
}

TextOutput as_commentary(const TextOutput& out) {
  if (out.style.is_terminal) {
    return out;
  }
  const auto is_line_begun = std::make_shared<bool>(false);
  return {out.style, [&out, is_line_begun](std::string_view text) {
            while (!text.empty()) {
              const std::string_view piece =
                  text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
              text.remove_prefix(piece.size());
              if (*is_line_begun || piece != "\n") {
                out.write(*is_line_begun ? "" : "# ");
                out.write(piece);
                *is_line_begun = !piece.ends_with('\n');
              }
            }
          }};
}

}  // namespace tenspect
