#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "report/loss_report.hpp"
#include "report/plan/plan_report.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

// How much of each list the text shows, unless it is asked for every step.
constexpr std::size_t kMostExplainedCopies = 5;
constexpr std::size_t kMostRankedCopies = 20;
constexpr std::size_t kMostPlanRemarks = 5;
/// Short cures share a line.
constexpr std::size_t kWidestCureLine = 96;

/// The copies that one op of the source makes, in all the layers that run it.
struct CopySite {
  /// Of the largest, or of one that is refused.
  const PlanStep* step;
  const Plan::Copy* copy;
  std::int64_t times = 0;
  std::int64_t bytes = 0;
};

/// Refused views first, as run, and then by bytes.
std::vector<CopySite> copy_sites(const Plan& plan) {
  std::vector<CopySite> sites;
  std::map<std::tuple<std::string_view, std::int64_t, std::string_view, bool>, std::size_t> places;
  const Plan::Copy* copy = plan.copies.data();
  for (const PlanStep& step : plan.detail->steps) {
    if (!step.explanation) {
      continue;
    }
    const auto [place, is_new] =
        places.try_emplace({copy->file, copy->line, copy->op, copy->is_refused}, sites.size());
    CopySite& site = is_new ? sites.emplace_back(CopySite{&step, copy}) : sites[place->second];
    if (!copy->is_refused && copy->size_bytes > site.copy->size_bytes) {
      site.step = &step;
      site.copy = copy;
    }
    ++site.times;
    site.bytes += copy->size_bytes;
    ++copy;
  }
  std::stable_sort(sites.begin(), sites.end(), [](const CopySite& left, const CopySite& right) {
    return !right.copy->is_refused && (left.copy->is_refused || left.bytes > right.bytes);
  });
  return sites;
}

class PlanText {
 public:
  PlanText(const PlanReport& report, const TextOutput& out)
      : report_(report),
        plan_(report.plan),
        detail_(*plan_.detail),
        graph_(detail_.graph),
        out_(out),
        sites_(copy_sites(plan_)) {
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
    Table table({{"copied", Align::Right}, {"times", Align::Right}, {"line"}, {"op"}});
    for (std::size_t index = 0; index < shown(sites_.size(), kMostRankedCopies); ++index) {
      const CopySite& site = sites_[index];
      const Plan::Copy& copy = *site.copy;
      table.add_row(
          {copy.is_refused ? out_.style.painted(Tone::Bad, "refused") : bytes_text(site.bytes),
           count_text(site.times),
           !copy.file.empty() ? fmt::format("{}:{}", printable(file_name_of(copy.file)), copy.line)
           : has_lines_       ? std::to_string(copy.line)
                              : "",
           printable(op_text(graph_[site.step->node], kWidestOpInTable))});
    }
    out_.line();
    table.write(out_);
    write_rest(sites_.size(), kMostRankedCopies);
  }

  [[nodiscard]] std::string whole_cure() const {
    const auto& strides = detail_.copy_free_input_strides;
    return strides ? fmt::format("No copy if the input has {}.",
                                 strides_phrase(graph_.rules(), detail_.input->dtype(),
                                                detail_.input->shape(), *strides))
                   : "";
  }

  /// Empty where the table of one short chain says it all.
  [[nodiscard]] std::string heading_of(const CopySite& site, bool has_table) const {
    const Node& node = graph_[site.step->node];
    const std::string subject = prefix_for(node.place) + printable(op_text(node));
    const std::string calls = site.times > 1 ? " in " + count_text(site.times, "call") : "";
    if (site.copy->is_refused) {
      return out_.style.painted(Tone::Bad, fmt::format("{} is refused{}.", subject, calls));
    }
    if (has_table && plan_.copies.size() == 1 && !has_lines_ && !has_files_) {
      return {};
    }
    return out_.style.painted(
        Tone::Strong, fmt::format("{} copies {}{}.", subject, bytes_text(site.bytes), calls));
  }

  void write_copy(const CopySite& site, bool has_table) const {
    const Explanation& explanation = *site.step->explanation;
    const std::string heading = heading_of(site, has_table);
    out_.line();
    if (!heading.empty()) {
      out_.line(heading);
    }
    const auto say = [&](const std::string& text) {
      out_.line((heading.empty() ? "" : "  ") + printable(text));
    };
    const bool sizes_vary = site.bytes / site.times != site.copy->size_bytes;
    if (!has_table || sizes_vary) {
      const Layout& before = graph_[graph_[site.step->node].inputs.front()].layout();
      say(fmt::format("Its {}input is {}, with strides {}.",
                      !sizes_vary             ? ""
                      : site.copy->is_refused ? "first "
                                              : "largest ",
                      list_text(before.shape()), list_text(before.strides())));
    }
    std::for_each(explanation.sentences.begin(), explanation.sentences.end(), say);
    std::string cures;
    for (const std::string& cure : explanation.cures) {
      if (!cures.empty() && cures.size() + cure.size() > kWidestCureLine) {
        say(std::exchange(cures, ""));
      }
      cures += (cures.empty() ? "" : " ") + cure;
    }
    if (!cures.empty()) {
      say(cures);
    }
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
                [](const CopySite& left, const CopySite& right) { return left.step < right.step; });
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
