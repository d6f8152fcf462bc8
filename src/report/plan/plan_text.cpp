#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/text.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "report/plan/plan_report.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kWidestStepCell = 80;

/// The columns that describe a layout; the last two appear only where they say something.
class PlanLayoutColumns {
 public:
  explicit PlanLayoutColumns(const Plan& plan)
      : plan_(plan),
        has_offset_(plan.input.layout().offset() != 0 ||
                    std::any_of(plan.steps.begin(), plan.steps.end(),
                                [](const PlanStep& step) { return step.result.offset() != 0; })) {}

  [[nodiscard]] std::vector<Column> headings() const {
    std::vector<Column> columns{{"step"}, {"shape"}, {"strides"}};
    if (shown_byte_strides(plan_, {})) {
      columns.push_back({"byte strides"});
    }
    if (has_offset_) {
      columns.push_back({"offset", Align::Right});
    }
    return columns;
  }

  [[nodiscard]] std::vector<std::string> cells(std::string_view step, const Layout& layout) const {
    std::vector<std::string> row{printable(excerpt(step, kWidestStepCell)),
                                 list_text(layout.shape()), list_text(layout.strides())};
    if (shown_byte_strides(plan_, {})) {
      const auto bytes = shown_byte_strides(plan_, layout.strides());
      row.push_back(bytes ? list_text(*bytes) : "over 64 bits");
    }
    if (has_offset_) {
      row.push_back(std::to_string(layout.offset()));
    }
    return row;
  }

 private:
  const Plan& plan_;
  bool has_offset_;
};

void write_step_table(const Plan& plan, const TextOutput& out) {
  const PlanLayoutColumns layouts(plan);
  std::vector<Column> columns = layouts.headings();
  columns.insert(columns.end(), {{"action"}, {""}});
  Table table(columns);
  std::vector<std::string> row = layouts.cells("input", plan.input.layout());
  row.resize(columns.size());
  table.add_row(row);
  for (const PlanStep& step : plan.steps) {
    row = layouts.cells(step.op, step.result);
    const Tone copy_tone = step.is_refused ? Tone::Bad : Tone::Warning;
    std::string action =
        out.style.painted(step.explanation ? copy_tone : Tone::Good, name_of(step.action));
    // A short row, so that the size follows "Recompute" and not the widest action.
    if (step.explanation) {
      action += "  " + bytes_text(step.bytes_copied) + (step.is_refused ? "  refused" : "");
    }
    row.push_back(std::move(action));
    table.add_row(row);
  }
  table.write(out);
}

std::string copy_free_sentence(const Plan& plan) {
  if (!plan.copy_free_input_strides) {
    return {};
  }
  const auto bytes = shown_byte_strides(plan, *plan.copy_free_input_strides);
  return fmt::format("No copy if the input has strides {}{}.",
                     list_text(*plan.copy_free_input_strides),
                     bytes ? fmt::format(" ({} in bytes)", list_text(*bytes)) : "");
}

/// `advice` shares the last line.
void write_explanation(const PlanStep& step, const std::string& advice, const TextOutput& out) {
  for (const std::string& sentence : step.explanation->sentences) {
    out.line(printable(sentence));
  }
  std::vector<std::string> ending;
  const std::optional<Shape>& nearest = step.explanation->nearest_view;
  if (nearest && (*nearest != step.result.shape() || !step.explanation->blocking_axes.empty())) {
    ending.push_back(fmt::format("Nearest view: {}.", list_text(*nearest)));
  }
  if (!advice.empty()) {
    ending.push_back(advice);
  }
  if (!ending.empty()) {
    out.line(joined(ending, " "));
  }
}

void write_copies(const Plan& plan, const TextOutput& out) {
  const auto copies = std::count_if(plan.steps.begin(), plan.steps.end(),
                                    [](const PlanStep& step) { return step.explanation; });
  for (const PlanStep& step : plan.steps) {
    if (!step.explanation) {
      continue;
    }
    out.line();
    if (step.is_refused) {
      out.line(out.style.painted(Tone::Bad, printable(step.op) + " is refused:") +
               " no view has that shape. It is planned as a reshape, which copies.");
    } else if (copies > 1) {
      out.line(out.style.painted(Tone::Strong, printable(step.op) + " copies:"));
    }
    write_explanation(step, copies == 1 ? copy_free_sentence(plan) : "", out);
  }
  if (copies > 1) {
    out.line();
    out.line(trimmed(fmt::format("{} steps copy {} in all. {}", copies,
                                 bytes_text(plan.bytes_copied), copy_free_sentence(plan))));
  }
}

void write_plan_outcome(const PlanReport& report, const TextOutput& out) {
  const Plan& plan = report.plan;
  if (report.written) {
    out.line();
    out.line(fmt::format("Wrote {}: {} {}.", printable(report.written->path),
                         name_of(report.written->dtype), list_text(plan.result().shape())));
  } else if (!report.is_ok && !plan.is_refused()) {
    out.line();
    const std::string fault = plan.copies() ? "this copies " + bytes_text(plan.bytes_copied)
                                            : printable(*plan.side_copy) + " copies another tensor";
    out.line(out.style.painted(Tone::Bad, fmt::format("A view is required, and {}.", fault)));
  }
}

}  // namespace

std::optional<Strides> shown_byte_strides(const Plan& plan, const Strides& strides) {
  if (plan.rules != Rules::NumPy || is_packed(plan.input.dtype())) {
    return std::nullopt;
  }
  const std::int64_t most =
      std::numeric_limits<std::int64_t>::max() / element_bytes_of(plan.input.dtype());
  const bool fits = std::all_of(strides.begin(), strides.end(),
                                [&](std::int64_t stride) { return std::abs(stride) <= most; });
  return fits ? std::optional(strides_in_bytes(strides, plan.input.dtype())) : std::nullopt;
}

void write_plan_text(const PlanReport& report, const TextOutput& out) {
  const Plan& plan = report.plan;
  if (!report.name.empty()) {
    const std::string& device = plan.input.provenance().device;
    out.line(fmt::format("{}: {}, {}{}{}", out.style.painted(Tone::Strong, printable(report.name)),
                         plan.input.dtype_name(), name_of(plan.input.location()),
                         device.empty() ? "" : " (" + printable(device) + ")",
                         plan.input.handle().is_not_init() ? ", not_init" : ""));
  }
  write_step_table(plan, out);
  if (!plan.copies()) {
    out.line();
    out.line("Nothing is copied: the result is a view of the input.");
  }
  write_copies(plan, out);
  for (const Warning& warning : plan.warnings) {
    out.line();
    out.line(out.style.painted(Tone::Warning, "Warning: ") + printable(warning.message));
  }
  if (report.drawing) {
    write_plan_drawing(plan, *report.drawing, out);
  }
  write_plan_outcome(report, out);
}

}  // namespace tenspect
