#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/diff/cause_text.hpp"
#include "report/diff/diff_report.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// In four digits, rounded upwards, so that it passes when it is typed as a tolerance.
std::string tolerance_text(double least) {
  if (least > 1.79e308) {
    return fmt::format("{}", least);  // Rounding up could overflow.
  }
  std::string text = fmt::format("{:.4g}", least);
  for (double value = least; to_double(parse_scalar(text)) < least;) {
    value = std::nextafter(value * (1 + 2e-5), 2 * value);
    text = fmt::format("{:.4g}", value);
  }
  return text;
}

std::string type_and_shape(const NamedTensors::Entry& side) {
  return fmt::format("{} {}", printable(side.tensor.dtype_name()), list_text(side.tensor.shape()));
}

/// What is wrong with a failing tensor, its cause aside.
std::string finding_text(const TensorDiff& tensor, const Tolerance& tolerance) {
  const TensorPair& pair = tensor.pair;
  if (!pair.expected || !pair.actual) {
    return pair.expected ? fmt::format("only in EXPECTED, {}", type_and_shape(*pair.expected))
                         : fmt::format("only in ACTUAL, {}", type_and_shape(*pair.actual));
  }
  if (tensor.status != DiffStatus::Values) {
    return fmt::format("expected {}, found {}", type_and_shape(*pair.expected),
                       type_and_shape(*pair.actual));
  }
  const Comparison& figures = *tensor.comparison;
  if (tolerance.max_rel_rmse && figures.non_finite_mismatches == 0) {
    return fmt::format("rel rmse {} is above {}", tolerance_text(figures.rel_rmse),
                       *tolerance.max_rel_rmse);
  }
  return fmt::format("{} of {} {}", count_text(figures.mismatches),
                     count_text(pair.expected->tensor.element_count(), "value"),
                     figures.mismatches == 1 ? "differs" : "differ");
}

void write_differing_values(const TextOutput& out, const TensorDiff& tensor) {
  Table table({{"  index"}, {"expected", Align::Right}, {"actual", Align::Right}, {""}});
  const DType expected_dtype = tensor.pair.expected->tensor.dtype();
  const DType actual_dtype = tensor.pair.actual->tensor.dtype();
  const auto add_row = [&](const DifferingValue& value, bool is_largest) {
    std::string expected = scalar_text(expected_dtype, value.expected);
    std::string actual = scalar_text(actual_dtype, value.actual);
    // The fewest digits of two dtypes can look alike for different numbers.
    if (expected_dtype != actual_dtype && std::holds_alternative<double>(value.expected) &&
        std::holds_alternative<double>(value.actual)) {
      const bool has_float64 = expected_dtype == DType::Float64 || actual_dtype == DType::Float64;
      expected = scalar_text(has_float64 ? DType::Float64 : DType::Float32, value.expected);
      actual = scalar_text(has_float64 ? DType::Float64 : DType::Float32, value.actual);
    }
    table.add_row({"  " + list_text(value.index), expected, actual,
                   is_largest ? out.style.painted(Tone::Faint, "largest difference") : ""});
  };
  bool has_shown_largest = false;
  for (const DifferingValue& value : tensor.first_mismatches) {
    const bool is_largest = tensor.largest && tensor.largest->index == value.index;
    has_shown_largest |= is_largest;
    add_row(value, is_largest);
  }
  if (tensor.largest && !has_shown_largest) {
    add_row(*tensor.largest, true);
  }
  table.write(out);
}

void write_error_figures(const TextOutput& out, const Comparison& figures) {
  if (figures.max_abs > 0) {
    out.line(fmt::format("  max abs {:.4g}, max rel {:.4g}, rmse {:.4g}, rel rmse {:.4g}{}",
                         figures.max_abs, figures.max_rel, figures.rmse, figures.rel_rmse,
                         figures.cosine ? fmt::format(", cosine {:.6g}", *figures.cosine) : ""));
  }
  if (figures.non_finite_mismatches > 0) {
    out.line(fmt::format("  a NaN or an infinity differs in {}",
                         count_text(figures.non_finite_mismatches, "place")));
  }
}

void write_leading_tensor(const TextOutput& out, const TensorDiff& tensor,
                          const Tolerance& tolerance) {
  const TensorPair& pair = tensor.pair;
  std::string title = out.style.painted(Tone::Strong, printable(pair.name));
  if (pair.expected && pair.actual && pair.actual->id != pair.name) {
    title += fmt::format(" ({} in ACTUAL)", printable(pair.actual->id));
  }
  std::string finding = finding_text(tensor, tolerance);
  if (tensor.status == DiffStatus::Values) {
    const std::string_view dtype = pair.actual->tensor.dtype_name();
    finding += fmt::format(
        " in {}{}", type_and_shape(*pair.expected),
        dtype == pair.expected->tensor.dtype_name() ? "" : " against " + printable(dtype));
  }
  out.line(fmt::format("{}: {}", title, out.style.painted(Tone::Bad, finding)));
  if (tensor.cause) {
    const std::string phrase = cause_text(*tensor.cause, pair.expected->tensor.shape());
    out.line("  " + out.style.painted(Tone::Warning, "ACTUAL is " + phrase));
  }
  if (tensor.status == DiffStatus::Values) {
    write_differing_values(out, tensor);
    write_error_figures(out, *tensor.comparison);
  } else if (tensor.comparison) {
    out.line(tensor.comparison->is_equal ? "  the values are equal"
                                         : "  the values are within the tolerance");
  }
}

std::vector<std::string> row_for(const Style& style, const TensorDiff& tensor,
                                 const Tolerance& tolerance) {
  std::string detail = finding_text(tensor, tolerance);
  if (tensor.status == DiffStatus::Values && tensor.comparison->max_abs > 0) {
    detail += fmt::format(", max abs {:.4g}", tensor.comparison->max_abs);
  }
  if (tensor.cause) {
    detail += ": " + style.painted(Tone::Warning,
                                   cause_text(*tensor.cause, tensor.pair.expected->tensor.shape()));
  }
  return {printable(tensor.pair.name), style.painted(Tone::Bad, name_of(tensor.status)), detail};
}

/// Such as "3 equal, 1 close (max abs 0.001)".
std::string passing_text(const DiffResult& result, const DiffOptions& options) {
  std::int64_t equal = 0;
  std::int64_t close = 0;
  double max_abs = 0;
  double rel_rmse = 0;
  for (const TensorDiff& tensor : result.tensors) {
    if (tensor.passes && tensor.comparison && !tensor.comparison->is_equal) {
      ++close;
      max_abs = std::max(max_abs, tensor.comparison->max_abs);
      rel_rmse = std::max(rel_rmse, tensor.comparison->rel_rmse);
    } else if (tensor.passes) {
      ++equal;
    }
  }
  std::vector<std::string> parts;
  if (equal > 0) {
    parts.push_back(count_text(equal) +
                    (options.depth == DiffDepth::Structure ? " equal in structure" : " equal"));
  }
  if (close > 0) {
    parts.push_back(fmt::format("{} close (max abs {:.4g}, rel rmse up to {:.4g})",
                                count_text(close), max_abs, rel_rmse));
  }
  return joined(parts, ", ");
}

std::int64_t count_with_status(const DiffResult& result, DiffStatus status) {
  return std::count_if(result.tensors.begin(), result.tensors.end(),
                       [&](const TensorDiff& tensor) { return tensor.status == status; });
}

void write_diff_summary(const TextOutput& out, const DiffResult& result, const DiffOptions& options,
                        std::int64_t failing) {
  std::vector<std::string> parts;
  const auto add_count = [&](std::int64_t count, std::string_view what) {
    if (count > 0) {
      parts.push_back(out.style.painted(Tone::Bad, fmt::format("{} {}", count_text(count), what)));
    }
  };
  const std::int64_t missing = count_with_status(result, DiffStatus::Missing);
  const std::int64_t extra = count_with_status(result, DiffStatus::Extra);
  const std::int64_t differing = failing - missing - extra;
  add_count(differing, differing == 1 ? "differs" : "differ");
  add_count(missing, "missing");
  add_count(extra, "extra");
  add_count(std::ssize(result.errors), "not read");
  if (const std::string passing = passing_text(result, options); !passing.empty()) {
    parts.push_back(out.style.painted(Tone::Good, passing));
  }
  out.line(fmt::format("{}: {}",
                       count_text(std::ssize(result.tensors) + std::ssize(result.errors), "tensor"),
                       joined(parts, ", ")));
}

/// The smallest tolerance that all compared values pass, as far as any tolerance can help.
void write_passing_tolerance(const TextOutput& out, const DiffResult& result,
                             const Tolerance& tolerance) {
  std::int64_t hopeless = 0;
  double atol = 0;
  double rel_rmse = 0;
  for (const TensorDiff& tensor : result.tensors) {
    if (tensor.comparison && tensor.comparison->min_atol) {
      atol = std::max(atol, *tensor.comparison->min_atol);
      rel_rmse = std::max(rel_rmse, tensor.comparison->rel_rmse);
    } else if (tensor.status == DiffStatus::Values) {
      ++hopeless;
    }
  }
  if (hopeless > 0) {
    out.line(fmt::format("No tolerance would pass {}, in which a difference is not finite",
                         count_text(hopeless, "tensor")));
  }
  if (hopeless == count_with_status(result, DiffStatus::Values)) {
    return;
  }
  std::string flags = "--atol " + tolerance_text(atol);
  if (tolerance.rtol > 0) {
    flags += fmt::format(" --rtol {}", tolerance.rtol);
  }
  if (tolerance.max_rel_rmse && std::isfinite(rel_rmse)) {
    flags = fmt::format("--max-rel-rmse {}, or instead {}", tolerance_text(rel_rmse), flags);
  }
  out.line(fmt::format("The {}values would pass with {}", hopeless > 0 ? "other " : "", flags));
}

}  // namespace

void write_diff_text(const TextOutput& out, const DiffResult& result, const DiffOptions& options) {
  Table others({{""}, {""}, {""}});
  std::int64_t failing = 0;
  bool fails_by_dtype = false;
  for (const TensorDiff& tensor : result.tensors) {
    if (tensor.passes) {
      continue;
    }
    fails_by_dtype |=
        tensor.status >= DiffStatus::Values && options.dtypes == DTypeRule::MustMatch &&
        tensor.pair.expected->tensor.dtype_name() != tensor.pair.actual->tensor.dtype_name();
    if (failing++ == 0) {
      write_leading_tensor(out, tensor, options.tolerance);
      out.line();
    } else {
      others.add_row(row_for(out.style, tensor, options.tolerance));
    }
  }
  if (failing > 1) {
    others.write(out);
    out.line();
  }
  write_diff_summary(out, result, options, failing);
  write_passing_tolerance(out, result, options.tolerance);
  if (result.suggested_rename) {
    out.line(fmt::format("Names differ by a prefix: add --rename '{}'", *result.suggested_rename));
  }
  if (fails_by_dtype) {
    out.line("To let dtypes differ, add --ignore-dtype");
  }
}

}  // namespace tenspect
