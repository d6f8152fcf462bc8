#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "report/loss_report.hpp"
#include "report/plan/copy_report.hpp"
#include "report/plan/plan_report.hpp"

namespace tenspect {
namespace {

// How much of each list the text shows, unless it is asked for every step.
constexpr std::size_t kMostExplainedCopies = 5;
constexpr std::size_t kMostRankedCopies = 20;
constexpr std::size_t kMostPlanRemarks = 5;

class PlanText {
 public:
  PlanText(const PlanReport& report, const TextOutput& out)
      : report_(report),
        plan_(report.plan),
        detail_(*plan_.detail),
        graph_(detail_.graph),
        out_(out),
        sites_(detail_.copy_sites.ranked()) {
    for (const PlanStep& step : detail_.steps) {
      const Place& place = graph_[step.node].place;
      has_files_ = has_files_ || place.file;
      has_lines_ = has_lines_ || (!place.file && place.line > 1);
    }
  }

  void write() const {
    write_heading();
    const bool has_table = write_step_table(detail_, report_.extent, out_);
    if (!has_table) {
      write_overview();
    }
    write_copies(has_table);
    write_warnings();
    write_remarks(Tone::Strong, "Assumed:", plan_.assumed);
    write_remarks(Tone::Warning, "Not planned:", plan_.unknowns);
    if (report_.drawing) {
      write_plan_drawing(*report_.drawing, out_);
    }
    write_outcome();
  }

 private:
  [[nodiscard]] std::size_t shown(std::size_t count, std::size_t most) const {
    return report_.extent == PlanExtent::EveryStep ? count : std::min(count, most);
  }
  [[nodiscard]] std::string all_setting() const { return out_.style.word_setting({"all", ""}); }
  void write_rest(std::size_t count, std::size_t most) const {
    if (shown(count, most) < count) {
      out_.line(fmt::format("... and {} more; {} shows them.", count - most, all_setting()));
    }
  }

  /// "model.py:14: ", "line 2: ", or nothing in a program of one line.
  [[nodiscard]] std::string prefix_for(const Place& place) const {
    if (place.file) {
      return fmt::format("{}:{}: ", printable(detail_.files.as_given(*place.file)), place.line);
    }
    return has_lines_ ? fmt::format("line {}: ", place.line) : "";
  }

  void write_heading() const {
    if (report_.name.empty()) {
      return;
    }
    const Tensor& input = *detail_.input;
    const std::string& device = input.provenance().device;
    out_.line(fmt::format("{}: {}, {}{}{}",
                          out_.style.painted(Tone::Strong, printable(report_.name)),
                          input.dtype_name(), name_of(input.location()),
                          device.empty() ? "" : " (" + printable(device) + ")",
                          input.handle().is_not_init() ? ", not_init" : ""));
  }

  /// In place of a table of steps that is too long.
  void write_overview() const {
    const auto computing = std::count_if(
        detail_.steps.begin(), detail_.steps.end(),
        [&](const PlanStep& step) { return graph_[step.node].action == Action::Compute; });
    const std::int64_t copying = std::ssize(plan_.copies);
    out_.line(fmt::format("{}: {}, {} and {} {}. {} lists them.",
                          count_text(std::ssize(detail_.steps), "op"),
                          count_text(computing, "computation"),
                          count_text(std::ssize(detail_.steps) - computing - copying, "view"),
                          count_text(copying), copying == 1 ? "copy" : "copies", all_setting()));
    for (std::size_t index = 0; index < shown(plan_.results.size(), kMostPlanRemarks); ++index) {
      const auto& result = plan_.results[index];
      out_.line(!result ? "Result: unknown."
                        : fmt::format("Result: {} {}, strides {}.", name_of(result->dtype),
                                      list_text(result->layout.shape()),
                                      list_text(result->layout.strides())));
    }
    write_rest(plan_.results.size(), kMostPlanRemarks);
    if (sites_.size() < 2) {
      return;
    }
    write_copy_ranking(std::span(sites_).first(shown(sites_.size(), kMostRankedCopies)), has_lines_,
                       out_);
    write_rest(sites_.size(), kMostRankedCopies);
  }

  [[nodiscard]] std::string whole_cure() const {
    const auto& strides = detail_.copy_free_input_strides;
    return strides ? fmt::format("No copy if the input has {}.",
                                 strides_phrase(graph_.rules(), detail_.input->dtype(),
                                                detail_.input->shape(), *strides))
                   : "";
  }

  void write_copy(const CopySite& site, bool has_table) const {
    // The table of one short chain says all that a heading would.
    const bool is_plain = has_table && plan_.copies.size() == 1 && !has_lines_ && !has_files_ &&
                          !site.example->is_refused;
    const std::string prefix = prefix_for(graph_[site.example->node].place);
    write_copy_site(site, is_plain ? "" : copy_heading(site, prefix, out_.style),
                    has_table ? InputLayout::ShownElsewhere : InputLayout::Shown, out_);
  }

  void write_copies(bool has_table) const {
    if (sites_.empty()) {
      const bool is_view =
          detail_.action != Action::Compute && Lineage::is_given(graph_[detail_.start]);
      out_.line();
      out_.line(!plan_.is_complete() ? "Nothing that was planned is copied."
                : is_view            ? "Nothing is copied: the result is a view of the input."
                                     : "Nothing is copied.");
      return;
    }
    const std::size_t count = shown(sites_.size(), kMostExplainedCopies);
    std::vector<CopySite> explained(sites_.begin(),
                                    sites_.begin() + static_cast<std::ptrdiff_t>(count));
    if (has_table) {
      std::sort(explained.begin(), explained.end(),
                [](const CopySite& left, const CopySite& right) {
                  return left.example->node < right.example->node;
                });
    }
    for (const CopySite& site : explained) {
      write_copy(site, has_table);
    }
    if (plan_.copies.size() > 1) {
      out_.line();
      out_.line(trimmed(fmt::format(
          "{} steps copy {} in all. {}{}", count_text(std::ssize(plan_.copies)),
          bytes_text(detail_.bytes_copied),
          count < sites_.size() ? all_setting() + " explains the smaller ones too. " : "",
          whole_cure())));
    }
  }

  void write_warnings() const {
    std::vector<std::string> lines;
    std::set<std::string> seen;
    for (const Warning& warning : detail_.warnings) {
      const Node& node = graph_[warning.node];
      const std::string prefix = prefix_for(node.place);
      if (seen.insert(fmt::format("{}{}{}", prefix, name_of(warning.kind), node.step.text))
              .second) {
        lines.push_back(prefix + printable(warning.message));
      }
    }
    for (std::size_t index = 0; index < shown(lines.size(), kMostPlanRemarks); ++index) {
      out_.line();
      out_.line(out_.style.painted(Tone::Warning, "Warning: ") + lines[index]);
    }
    write_rest(lines.size(), kMostPlanRemarks);
  }

  void write_remarks(Tone tone, std::string_view label,
                     const std::vector<Plan::Remark>& remarks) const {
    for (std::size_t index = 0; index < shown(remarks.size(), kMostPlanRemarks); ++index) {
      Plan::Remark remark = remarks[index];
      remark.line = has_lines_ || remark.line > 1 || !remark.file.empty() ? remark.line : 0;
      if (index == 0) {
        out_.line();
      }
      out_.line(fmt::format("{} {}.", out_.style.painted(tone, label),
                            printable(remark_text(remark, out_.style.word_setting))));
    }
    write_rest(remarks.size(), kMostPlanRemarks);
  }

  void write_outcome() const {
    if (report_.written) {
      out_.line();
      out_.line(fmt::format("Wrote {}: {} {}.", printable(report_.written->path),
                            name_of(report_.written->dtype),
                            list_text(graph_[detail_.outcome].shape())));
      write_cast_losses_text(out_, report_.written->counters);
    } else if (!report_.is_ok && !plan_.is_refused()) {
      out_.line();
      out_.line(out_.style.painted(
          Tone::Bad,
          fmt::format("A view is required, and {}.",
                      sites_.empty() ? "what was not planned may copy"
                                     : "this copies " + bytes_text(detail_.bytes_copied))));
    }
  }

  const PlanReport& report_;
  const Plan& plan_;
  const Plan::Detail& detail_;
  const Graph& graph_;
  const TextOutput& out_;
  std::vector<CopySite> sites_;
  bool has_files_ = false;
  /// Whether the code that is in no file has more than one line.
  bool has_lines_ = false;
};

}  // namespace

std::string remark_text(const Plan::Remark& remark, SettingWording wording) {
  const std::string place = !remark.file.empty() ? fmt::format("{}:{}: ", remark.file, remark.line)
                            : remark.line != 0   ? fmt::format("line {}: ", remark.line)
                                                 : "";
  return place + Error(ErrorKind::BadUsage, remark.message, remark.hint).message_and_hint(wording);
}

void write_plan_text(const PlanReport& report, const TextOutput& out) {
  PlanText(report, out).write();
}

std::string to_text(const Plan& plan) {
  std::string text;
  write_plan_text({plan, "", !plan.is_refused()},
                  {Style{}, [&](std::string_view piece) { text += piece; }});
  return text;
}

}  // namespace tenspect
