#include "report/plan/trace_report.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "base/checked.hpp"
#include "base/text.hpp"
#include "report/plan/copy_report.hpp"

namespace tenspect {
namespace {

struct TraceTotals {
  explicit TraceTotals(const std::vector<CopySite>& sites) {
    for (const CopySite& site : sites) {
      (site.example->is_refused ? refusals : copies) += site.times;
      bytes = checked_add(bytes, site.example->is_refused ? 0 : site.bytes);
    }
  }

  std::int64_t copies = 0;
  std::int64_t refusals = 0;
  std::int64_t bytes = 0;
};

}  // namespace

void write_trace_text(const TraceReport& report, const TextOutput& out) {
  const std::vector<CopySite> sites = report.trace.sites();
  const TraceTotals totals(sites);
  out.line(fmt::format(
      "{}{}.",
      totals.copies == 0
          ? "Nothing is copied"
          : fmt::format("{} {} {} in all", count_text(totals.copies, "op"),
                        totals.copies == 1 ? "copies" : "copy", bytes_text(totals.bytes)),
      totals.refusals == 0 ? ""
                           : fmt::format(", and {} {} refused", count_text(totals.refusals, "view"),
                                         totals.refusals == 1 ? "is" : "are")));
  if (sites.size() > 1) {
    write_copy_ranking(sites, true, out);
  }
  for (const CopySite& site : sites) {
    const std::string& file = site.example->file;
    const std::string prefix = fmt::format(
        "{}:{}: ",
        printable(file.substr(file.starts_with(report.folder) ? report.folder.size() : 0)),
        site.example->line);
    write_copy_site(site, copy_heading(site, prefix, out.style), InputLayout::Shown, out);
  }
  for (const std::string& note : report.notes) {
    out.line();
    out.line(fmt::format("Not traced: {}.", printable(note)));
  }
}

void write_trace_json(const TraceReport& report, JsonWriter& json) {
  const std::vector<CopySite> sites = report.trace.sites();
  const TraceTotals totals(sites);
  json.begin_object().key("ok").boolean(totals.refusals == 0);
  json.key("bytes_copied").integer(totals.bytes);
  json.key("copy_count").integer(totals.copies + totals.refusals);
  json.key("copies").begin_array();
  for (const auto& copy : report.trace.copies()) {
    write_copy_keys(*copy, json.begin_object());
    json.end_object();
  }
  json.end_array().key("sites").begin_array();
  for (const CopySite& site : sites) {
    Plan::Copy folded = static_cast<const Plan::Copy&>(*site.example);
    folded.size_bytes = site.bytes;
    write_copy_keys(folded, json.begin_object());
    json.key("times").integer(site.times).end_object();
  }
  json.end_array().key("notes").begin_array();
  for (const std::string& note : report.notes) {
    json.string(note);
  }
  json.end_array().end_object();
}

}  // namespace tenspect
