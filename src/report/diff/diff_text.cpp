#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "commands/diff/needs.hpp"
#include "commands/diff/verdicts.hpp"
#include "commands/unread.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/diff/cause_text.hpp"
#include "report/diff/diff_report.hpp"
#include "report/diff/error_table.hpp"
#include "report/diff/match_text.hpp"
#include "report/diff/training_text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

std::string type_and_shape(const NamedTensors::Entry& side) {
  return fmt::format("{} {}", printable(side.tensor.dtype_name()), list_text(side.tensor.shape()));
}

std::string mismatches_text(const Comparison& figures, std::int64_t elements,
                            const Tolerance& tolerance) {
  if (tolerance.max_rel_rmse && figures.non_finite_mismatches == 0) {
    return fmt::format("rel rmse {} is above {}", rounded_up(figures.rel_rmse),
                       *tolerance.max_rel_rmse);
  }
  return fmt::format("{} of {} {}", count_text(figures.mismatches), count_text(elements, "value"),
                     figures.mismatches == 1 ? "differs" : "differ");
}

/// Whether what fails is that values differ. Under `expect_changed` they may be meant to.
bool fails_by_its_values(const TensorDiff& tensor) {
  return tensor.status == DiffStatus::Values && (!tensor.is_expected_to_change || tensor.gained);
}

/// Of a tensor that grew or was cut, and differs besides.
std::string shared_text(const TensorDiff& tensor, const Tolerance& tolerance) {
  const Comparison& figures = tensor.shared->comparison;
  return fmt::format("on [{}], which both have, {}, max abs {:.4g}", shared_slice_text(tensor),
                     figures.passes ? "the values are within the tolerance"
                                    : mismatches_text(figures, tensor.compared_elements, tolerance),
                     figures.max_abs);
}

/// What is wrong with a failing tensor, its cause aside.
std::string finding_text(const TensorDiff& tensor, const Tolerance& tolerance) {
  if (const std::optional<std::string> breach = breach_text(tensor)) {
    return *breach;
  }
  if (!tensor.expected || !tensor.actual) {
    return tensor.expected ? fmt::format("only in EXPECTED, {}", type_and_shape(*tensor.expected))
                           : fmt::format("only in ACTUAL, {}", type_and_shape(*tensor.actual));
  }
  if (is_frozen(tensor)) {
    return tensor.comparison->is_equal ? "did not change"
           : tensor.cause              ? "did not change but for rounding"
                                       : "did not change beyond the tolerance";
  }
  if (!fails_by_its_values(tensor)) {
    return fmt::format("expected {}, found {}", type_and_shape(*tensor.expected),
                       type_and_shape(*tensor.actual));
  }
  return mismatches_text(*tensor.comparison, tensor.compared_elements, tolerance);
}

void write_differing_values(const TextOutput& out, const TensorDiff& tensor) {
  Table table({{"  index"}, {"expected", Align::Right}, {"actual", Align::Right}, {""}});
  const DType expected_dtype = tensor.expected->tensor.dtype();
  const DType actual_dtype = tensor.actual->tensor.dtype();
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
  if (tensor.gained && std::ranges::count(tensor.first_mismatches, tensor.gained->first.index,
                                          &DifferingValue::index) == 0) {
    add_row(tensor.gained->first, false);
  }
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
  std::string title = out.style.painted(Tone::Strong, name_text(tensor));
  if (tensor.expected && tensor.actual && tensor.actual->id != tensor.name) {
    title += fmt::format(" ({} in ACTUAL)", printable(tensor.actual->id));
  }
  std::string finding = finding_text(tensor, tolerance);
  if (breach_text(tensor)) {
    out.line(fmt::format("{}: {}", title, out.style.painted(Tone::Bad, finding)));
    return;
  }
  if (fails_by_its_values(tensor)) {
    const std::string_view dtype = tensor.actual->tensor.dtype_name();
    finding += fmt::format(
        " in {}{}", type_and_shape(*tensor.expected),
        dtype == tensor.expected->tensor.dtype_name() ? "" : " against " + printable(dtype));
  }
  out.line(
      fmt::format("{}: {}", title,
                  out.style.painted(Tone::Bad, tensor.gained ? gained_text(tensor) : finding)));
  if (const std::string candidates = candidates_text(tensor); !candidates.empty()) {
    out.line("  " + candidates);
  }
  if (tensor.gained) {
    out.line("  " + finding);
  }
  if (tensor.conversion && !tensor.conversion->ops.empty()) {
    out.line("  EXPECTED is taken as " + printable(tensor.conversion->ops));
  }
  if (tensor.cause) {
    const std::string phrase = cause_text(*tensor.cause, tensor.expected->tensor.shape());
    out.line("  " + out.style.painted(Tone::Warning, "ACTUAL is " + phrase));
  }
  if (fails_by_its_values(tensor)) {
    write_differing_values(out, tensor);
    write_error_figures(out, *tensor.comparison);
  } else if (tensor.shared && !tensor.cause) {
    out.line("  " + shared_text(tensor, tolerance));
  } else if (tensor.comparison && !tensor.is_expected_to_change) {
    out.line(tensor.comparison->is_equal ? "  the values are equal"
                                         : "  the values are within the tolerance");
  }
}

std::vector<std::string> row_for(const Style& style, const TensorDiff& tensor,
                                 const Tolerance& tolerance) {
  std::string detail = finding_text(tensor, tolerance);
  if (breach_text(tensor)) {
    return {name_text(tensor), style.painted(Tone::Bad, name_of(tensor.status)), detail};
  }
  if (tensor.gained) {
    detail = gained_text(tensor) + "; " + detail;
  }
  if (fails_by_its_values(tensor) && tensor.comparison->max_abs > 0) {
    detail += fmt::format(", max abs {:.4g}", tensor.comparison->max_abs);
  }
  if (tensor.cause) {
    detail += ": " + style.painted(Tone::Warning,
                                   cause_text(*tensor.cause, tensor.expected->tensor.shape()));
  } else if (tensor.shared) {
    detail += ": " + shared_text(tensor, tolerance);
  }
  // Every state differs from one step to the next, so only those that went wrong get a long list.
  if (tensor.owner && tensor.owner->candidates &&
      (tensor.gained || tensor.owner->candidates->size() == 1)) {
    detail += "; " + candidates_text(tensor);
  }
  return {name_text(tensor), style.painted(Tone::Bad, name_of(tensor.status)), detail};
}

/// Such as "3 equal, 1 close (max abs 0.001)".
std::string passing_text(const DiffResult& result) {
  std::int64_t equal = 0;
  std::int64_t close = 0;
  std::int64_t changed = 0;
  double max_abs = 0;
  double rel_rmse = 0;
  for (const TensorDiff& tensor : result.tensors) {
    if (tensor.is_number) {
      continue;
    }
    if (tensor.passes && tensor.status == DiffStatus::Values) {
      ++changed;
    } else if (tensor.passes && tensor.comparison && !tensor.comparison->is_equal) {
      ++close;
      max_abs = std::max(max_abs, tensor.comparison->max_abs);
      rel_rmse = std::max(rel_rmse, tensor.comparison->rel_rmse);
    } else if (tensor.passes && tensor.status != DiffStatus::Extra) {
      ++equal;
    }
  }
  std::vector<std::string> parts;
  if (changed > 0) {
    parts.push_back(count_text(changed) + " changed as expected");
  }
  if (equal > 0) {
    parts.push_back(count_text(equal) +
                    (result.options.structure ? " equal in structure" : " equal"));
  }
  if (close > 0) {
    parts.push_back(fmt::format("{} close (max abs {:.4g}, rel rmse up to {:.4g})",
                                count_text(close), max_abs, rel_rmse));
  }
  return joined(parts, ", ");
}

template <class Counts>
std::int64_t count_pairs(const DiffResult& result, const Counts& counts) {
  return std::count_if(result.tensors.begin(), result.tensors.end(), counts);
}

/// Rounded down, so that a part never reads as "100%", and to two digits, so never as "0%".
std::string percent_text(double share) {
  const double percent = 100 * share;
  return percent < 1 ? fmt::format("{:.2g}%", percent)
                     : fmt::format("{:g}%", std::min(std::floor(10 * percent + 1e-9) / 10,
                                                     share < 1 ? 99.9 : 100));
}

std::string coverage_text(const DiffCoverage& coverage) {
  if (coverage.expected == 1 && coverage.actual == 1) {
    return "";
  }
  if (coverage.expected == coverage.actual) {
    return fmt::format("; {} of the elements compared", percent_text(coverage.expected));
  }
  return fmt::format("; {} of EXPECTED's elements compared, and {} of ACTUAL's",
                     percent_text(coverage.expected), percent_text(coverage.actual));
}

void write_verdict_line(const TextOutput& out, const DiffResult& result) {
  std::vector<std::string> parts;
  const auto add_count = [&](std::int64_t count, std::string_view one, std::string_view many) {
    if (count > 0) {
      parts.push_back(out.style.painted(
          Tone::Bad, fmt::format("{} {}", count_text(count), count == 1 ? one : many)));
    }
  };
  const auto with_status = [&](DiffStatus status) {
    return count_pairs(
        result, [&](const TensorDiff& pair) { return pair.status == status && !pair.passes; });
  };
  const std::int64_t numbers =
      count_pairs(result, [](const TensorDiff& pair) { return pair.is_number; });
  const std::int64_t failing =
      count_pairs(result, [](const TensorDiff& pair) { return !pair.passes && !pair.is_number; });
  const std::int64_t frozen = count_pairs(
      result, [](const TensorDiff& pair) { return is_frozen(pair) && !pair.is_number; });
  const std::int64_t missing = with_status(DiffStatus::Missing);
  const std::int64_t extra = with_status(DiffStatus::Extra);
  add_count(failing - frozen - missing - extra, "differs", "differ");
  add_count(frozen, "frozen", "frozen");
  add_count(missing, "missing", "missing");
  add_count(extra, "extra", "extra");
  add_count(result.unreadable_pairs, "not read", "not read");
  if (const std::string passing = passing_text(result); !passing.empty()) {
    parts.push_back(out.style.painted(Tone::Good, passing));
  }
  const std::int64_t harmless = count_pairs(result, [](const TensorDiff& pair) {
    return pair.status == DiffStatus::Extra && pair.passes;
  });
  std::string line = count_text(
      std::ssize(result.tensors) - numbers - harmless + result.unreadable_pairs, "tensor");
  line += (parts.empty() ? "" : ": ") + joined(parts, ", ") + skipped_count_text(result.skipped);
  if (harmless > 0) {
    line += fmt::format("; {} only in ACTUAL", count_text(harmless));
  }
  if (result.numbers_compared > 0) {
    parts.clear();
    const auto count_numbers = [&](bool passes, bool frozen_ones) {
      return count_pairs(result, [&](const TensorDiff& pair) {
        return pair.is_number && pair.passes == passes && is_frozen(pair) == frozen_ones;
      });
    };
    add_count(count_numbers(false, false), "differs", "differ");
    add_count(count_numbers(false, true), "frozen", "frozen");
    if (const std::int64_t changed = count_numbers(true, false); changed > 0) {
      parts.push_back(count_text(changed) + " changed as expected");
    }
    line += fmt::format("; {}: {}", count_text(result.numbers_compared, "number"),
                        parts.empty() ? "none differs" : joined(parts, ", "));
  }
  out.line(line + coverage_text(result.coverage));
}

void write_next_steps(const TextOutput& out, const DiffResult& result) {
  write_frozen_modules(out, result);
  if (result.lacks_coverage()) {
    out.line(out.style.painted(
        Tone::Bad,
        fmt::format("Too little was compared: {} of EXPECTED's elements, below {}",
                    percent_text(result.coverage.expected),
                    out.style.word_setting(
                        {"min_coverage", fmt::format("{}", *result.options.min_coverage)}))));
  }
  const std::int64_t hopeless = count_pairs(result, [](const TensorDiff& pair) {
    return pair.comparison && pair.comparison->non_finite_mismatches > 0;
  });
  if (hopeless > 0) {
    out.line(fmt::format("No tolerance would pass {}, in which a difference is not finite",
                         count_text(hopeless, "tensor")));
  }
  if (const std::optional<RenameTrial>& trial = result.failed_rename) {
    out.line(fmt::format("Names differ by a prefix. The rule {} pairs {} more, {}",
                         shell_word(trial->rule), count_text(trial->paired),
                         trial->failing > 0
                             ? "but " + count_text(trial->failing) + " would still fail"
                         : result.lacks_coverage() ? "but too little would be compared"
                                                   : "but not all was read"));
  }
  if (result.advice) {
    Hint advice{"The tensors would pass with", result.advice->settings()};
    for (std::size_t i = 0; i < advice.settings.size(); ++i) {
      advice.pattern += " {}";
    }
    out.line((result.advice->rename ? "Names differ by a prefix. " : "") +
             advice.text(out.style.word_setting));
  }
}

}  // namespace

void write_diff_text(const TextOutput& out, const DiffResult& result) {
  const Tolerance tolerance = result.options.tolerance();
  if (result.run) {
    write_error_table(out, result, [&](const TensorDiff& pair) {
      return row_for(out.style, pair, tolerance).back();
    });
  }
  if (result.rules) {
    write_matching(out, result);
  }
  const bool has_modules = !result.modules.empty();
  if (has_modules) {
    write_module_table(out, result);
  }
  std::vector<const TensorDiff*> failing;
  for (const TensorDiff& tensor : result.tensors) {
    // The modules' rows stand for plain changes, unless none was expected there.
    const bool is_in_module = has_modules && result.options.expect_changed.empty() &&
                              tensor.status == DiffStatus::Values && !tensor.is_number &&
                              !tensor.gained && !tensor.cause && !breach_text(tensor);
    if (!tensor.passes && !result.run && !is_in_module) {
      failing.push_back(&tensor);
    }
  }
  std::stable_partition(failing.begin(), failing.end(), [&](const TensorDiff* tensor) {
    return leads_report(*tensor, result.options);
  });
  Table others({{""}, {""}, {""}});
  for (const TensorDiff* tensor : failing) {
    if (tensor == failing.front()) {
      write_leading_tensor(out, *tensor, tolerance);
      out.line();
    } else {
      others.add_row(row_for(out.style, *tensor, tolerance));
    }
  }
  if (failing.size() > 1) {
    others.write(out);
    out.line();
  }
  write_verdict_line(out, result);
  write_next_steps(out, result);
}

std::string DiffResult::text() const {
  return report_text([&](const TextOutput& out) { write_diff_text(out, *this); }, errors, notes);
}

std::ostream& operator<<(std::ostream& stream, const DiffResult& result) {
  return stream << result.text();
}

}  // namespace tenspect
