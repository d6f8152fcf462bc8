#include "report/parts/diff_parts.hpp"

#include <algorithm>
#include <map>

#include "base/names.hpp"
#include "report/diff/diff_report.hpp"
#include "report/parts/json_access.hpp"

namespace tenspect {
namespace {

void write_side_tally(JsonWriter& json, const SideTally& side) {
  json.begin_object().key("compared").number(static_cast<double>(side.compared_elements));
  json.key("elements").number(static_cast<double>(side.elements)).end_object();
}

void add_side_tally(const JsonTree& saved, SideTally& side) {
  side.compared_elements += number_at(saved, "compared");
  side.elements = number_at(saved, "elements");
}

void write_window(JsonWriter& json, const ToleranceWindow& window) {
  json.begin_object().key("least").number(window.least);
  json.key("most").number(window.most).end_object();
}

void add_window(const JsonTree& saved, ToleranceWindow& window) {
  window.least = std::max(window.least, number_at(saved, "least"));
  window.most = std::min(window.most, number_at(saved, "most"));
}

void add_tally(const JsonTree& part, DiffTally& tally) {
  add_side_tally(member_at(part, "expected"), tally.expected);
  add_side_tally(member_at(part, "actual"), tally.actual);
  Needs& needs = tally.needs;
  add_side_tally(member_at(part, "covered"), needs.covered);
  needs.is_hopeless |= boolean_at(part, "is_hopeless");
  needs.ignore_dtype |= boolean_at(part, "ignore_dtype");
  needs.has_failing_values |= boolean_at(part, "has_failing_values");
  needs.rounding_explains &= boolean_at(part, "rounding_explains");
  add_window(member_at(part, "atol"), needs.atol);
  add_window(member_at(part, "max_rel_rmse"), needs.max_rel_rmse);
  if (const JsonTree* rename = find_member(part, "rename")) {
    needs.rename = rename->text;
  }
}

/// Each module lies in one part.
void write_all_modules(JsonWriter& json, std::span<const JsonTree* const> reports) {
  std::map<std::string_view, const JsonTree*, decltype(&natural_less)> modules(&natural_less);
  for (const JsonTree* report : reports) {
    for (const JsonTree& module : member_at(*report, "prefixes").children) {
      modules.emplace(member_at(module, "prefix").text, &module);
    }
  }
  json.key("prefixes").begin_array();
  for (const auto& [prefix, module] : modules) {
    write_tree(json, *module);
  }
  json.end_array();
}

}  // namespace

void write_diff_part_keys(JsonWriter& json, const DiffTally& tally, const DiffOptions& options) {
  write_side_tally(json.key("expected"), tally.expected);
  write_side_tally(json.key("actual"), tally.actual);
  const Needs& needs = tally.needs;
  write_side_tally(json.key("covered"), needs.covered);
  json.key("is_hopeless").boolean(needs.is_hopeless);
  json.key("ignore_dtype").boolean(needs.ignore_dtype);
  json.key("has_failing_values").boolean(needs.has_failing_values);
  json.key("rounding_explains").boolean(needs.rounding_explains);
  write_window(json.key("atol"), needs.atol);
  write_window(json.key("max_rel_rmse"), needs.max_rel_rmse);
  if (needs.rename) {
    json.key("rename").string(*needs.rename);
  }
  json.key("rtol").number(options.rtol).key("has_map").boolean(options.map.has_value());
  if (options.min_coverage) {
    json.key("whole").begin_object().key("min_coverage").number(*options.min_coverage).end_object();
  }
}

bool merge_diff_keys(std::span<const JsonTree* const> reports, JsonTree& whole) {
  DiffTally tally;
  for (const JsonTree* report : reports) {
    add_tally(member_at(*report, "part"), tally);
  }
  DiffOptions options{.rtol = number_at(*reports.front(), "part.rtol")};
  if (boolean_at(*reports.front(), "part.has_map")) {
    options.map.emplace();
  }
  if (const JsonTree* least = find_member(whole, "min_coverage")) {
    options.min_coverage = number_of(*least);
  }
  set_members(whole, [&](JsonWriter& json) {
    write_coverage_key(json, {tally.expected.coverage(), tally.actual.coverage()});
    if (find_member(*reports.front(), "prefixes") != nullptr) {
      write_all_modules(json, reports);
    }
    write_advice_keys(json, advice_for(tally.needs, options));
  });
  return tally.expected.coverage() >= options.min_coverage.value_or(0);
}

}  // namespace tenspect
