#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/unread.hpp"
#include "report/parts/collect.hpp"
#include "report/parts/json_access.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// The paths, in an entry of the command's list, that make the table's columns.
std::string_view collected_columns(std::string_view command) {
  if (command == "inspect") {
    return "name dtype shape bytes stats.min stats.max stats.mean stats.std stats.nan stats.inf "
           "quantiles per_axis.outliers per_axis.dead";
  }
  return command == "check"
             ? "file name rule message"
             : "name parameter status expected_to_change gained.nan gained.inf mismatches "
               "max_abs rel_rmse cause.kind";
}

std::string collected_cell(const JsonTree* value) {
  if (value == nullptr || value->kind == JsonTree::Kind::Null ||
      (value->kind == JsonTree::Kind::List && value->children.empty())) {
    return {};
  }
  if (value->kind == JsonTree::Kind::Number && !to_integer(value->text)) {
    return fmt::format("{:.4g}", number_of(*value));
  }
  return printable(value->kind == JsonTree::Kind::String ? value->text : text_of(*value));
}

void write_collected_table(const TextOutput& out, std::span<const JsonTree* const> entries,
                           std::vector<std::string_view> paths) {
  std::erase_if(paths, [&](std::string_view path) {
    return std::ranges::all_of(entries, [&](const JsonTree* entry) {
      return collected_cell(find_member(*entry, path)).empty();
    });
  });
  std::vector<Column> columns;
  for (std::string_view path : paths) {
    path = path.starts_with("stats.") ? path.substr(path.find('.') + 1) : path;
    columns.push_back({std::string(path.substr(0, path.find(".kind")))});
  }
  Table table(std::move(columns));
  for (const JsonTree* entry : entries) {
    std::vector<std::string> cells;
    cells.reserve(paths.size());
    for (const std::string_view path : paths) {
      cells.push_back(collected_cell(find_member(*entry, path)));
    }
    table.add_row(std::move(cells));
  }
  table.write(out);
}

void write_collected_prefixes(const TextOutput& out, const JsonTree& prefixes) {
  std::vector<const JsonTree*> groups;
  for (const JsonTree& group : prefixes.children) {
    groups.push_back(&group);
  }
  write_collected_table(out, groups, words_of("prefix tensors elements bytes changed rel_change"));
  out.line();
}

void write_collected_advice(const TextOutput& out, const JsonTree& advice) {
  Hint hint{"The tensors would pass with", {}};
  for (const JsonTree& setting : advice.children) {
    const bool is_switch = setting.kind == JsonTree::Kind::Boolean;
    hint.settings.push_back({setting.key, is_switch ? "" : setting.text});
    hint.pattern += " {}";
  }
  if (!hint.settings.empty()) {
    out.line(printable(hint.text(out.style.word_setting)));
  }
}

}  // namespace

void write_collected_text(const TextOutput& out, const Collected& whole) {
  const bool is_check = whole.command == "check";
  const JsonTree& list = member_at(whole.keys, is_check ? "failures" : "tensors");
  std::vector<const JsonTree*> shown;
  for (const JsonTree& entry : list.children) {
    if (find_member(entry, "ok") == nullptr || !boolean_at(entry, "ok")) {
      shown.push_back(&entry);
    }
  }
  if (const JsonTree* prefixes = find_member(whole.keys, "prefixes")) {
    write_collected_prefixes(out, *prefixes);
  }
  write_collected_table(out, shown, words_of(collected_columns(whole.command)));

  std::vector<std::string> problems;
  if (whole.command != "inspect" && !shown.empty()) {
    problems.push_back(count_text(std::ssize(shown), "failure"));
  }
  if (const JsonTree* least = find_member(whole.keys, "min_coverage")) {
    if (const double share = number_at(whole.keys, "coverage.expected");
        share < number_of(*least)) {
      problems.push_back(fmt::format("a coverage of {:.4g}, under {}", share, number_of(*least)));
    }
  }
  if (!whole.errors.empty()) {
    problems.push_back(count_text(std::ssize(whole.errors), "error"));
  }
  const std::int64_t count = is_check
                                 ? to_integer(member_at(whole.keys, "checked").text).value_or(0)
                                 : std::ssize(list.children);
  out.line(fmt::format("{} of {}: {}{}", printable(whole.command), count_text(count, "tensor"),
                       whole.passes ? out.style.painted(Tone::Good, "ok")
                                    : out.style.painted(Tone::Bad, joined(problems, ", ")),
                       skipped_count_text(whole.skipped)));
  if (const JsonTree* advice = find_member(whole.keys, "advice")) {
    write_collected_advice(out, *advice);
  }
}

}  // namespace tenspect
