#include "report/parts/collect.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/wide.hpp"
#include "commands/name_prefix.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/store.hpp"
#include "report/parts/diff_parts.hpp"
#include "report/parts/json_access.hpp"

namespace tenspect {
namespace {

struct SavedPart {
  std::string path;
  JsonTree report;

  [[nodiscard]] const std::string& about(std::string_view key) const {
    return in_context(path, {}, [&]() -> const std::string& {
      return member_at(member_at(report, "part"), key).text;
    });
  }
  /// A run that fails at the door, as on a missing file, reports only its errors.
  [[nodiscard]] bool stopped_early() const { return find_member(report, "part") == nullptr; }
};

SavedPart read_part(const std::string& path) {
  return in_context(path, {}, [&] {
    const SourcePtr source = as_utf8(store_for(path).open(path));
    if (source->size_bytes() == 0) {
      fail("the file is empty, so that part did not finish");
    }
    require_within(kHeaderLimit, source->size_bytes());
    SavedPart part{path, parse_json_tree(TextFile(*source).text(), "the part's report")};
    if (part.stopped_early() && find_member(part.report, "errors") == nullptr) {
      fail(ErrorKind::BadInput, Hint{"run each part with {} {}", {{"part", "I/N"}, {"json", ""}}},
           "this is not the report of a part");
    }
    return part;
  });
}

/// Puts them in order.
void require_whole_run(std::vector<SavedPart>& parts) {
  const SavedPart& first = parts.front();
  const std::int64_t count = to_integer(first.about("count")).value_or(0);
  std::map<std::int64_t, SavedPart*> by_index;
  for (SavedPart& part : parts) {
    const std::int64_t index = to_integer(part.about("index")).value_or(-1);
    if (part.about("count") != first.about("count") || index < 0 || index >= count) {
      fail("{} is part {}/{}, from another run than {}, which has {}", part.path,
           excerpt(part.about("index")), excerpt(part.about("count")), first.path,
           count_text(count, "part"));
    }
    if (part.about("run") != first.about("run")) {
      fail("{} is from another run than {}: their commands, inputs or versions of tenspect differ",
           part.path, first.path);
    }
    if (const auto [other, is_new] = by_index.emplace(index, &part); !is_new) {
      fail("part {}/{} is repeated, in {} and {}", index, count, other->second->path, part.path);
    }
  }
  std::vector<SavedPart> ordered;
  for (const auto& [index, part] : by_index) {
    if (index == std::ssize(ordered)) {
      ordered.push_back(std::move(*part));
    }
  }
  if (const std::int64_t missing = count - std::ssize(parts); missing > 0) {
    fail(ErrorKind::NotFound, "part {}/{} is missing{}", ordered.size(), count,
         missing > 1 ? fmt::format(", and {} more", count_text(missing - 1)) : "");
  }
  parts = std::move(ordered);
}

/// The entries of every part's list `key`, each once: by the ranks at the path `ranks_path`, and
/// then in the order of the parts.
std::vector<JsonTree> union_of(std::span<const SavedPart> parts, std::string_view key,
                               std::optional<std::string_view> ranks_path = std::nullopt) {
  std::multimap<double, const JsonTree*> by_rank;
  std::set<std::string> in_earlier_parts;
  for (const SavedPart& part : parts) {
    const JsonTree* const list = find_member(part.report, key);
    const JsonTree* const ranks = ranks_path ? find_member(part.report, *ranks_path) : nullptr;
    std::set<std::string> in_part;
    for (std::size_t i = 0; list != nullptr && i < list->children.size(); ++i) {
      const bool is_ranked = ranks != nullptr && i < ranks->children.size();
      if (!in_earlier_parts.contains(*in_part.insert(text_of(list->children[i])).first)) {
        by_rank.emplace(is_ranked ? number_of(ranks->children[i]) : HUGE_VAL, &list->children[i]);
      }
    }
    in_earlier_parts.merge(in_part);
  }
  std::vector<JsonTree> entries;
  entries.reserve(by_rank.size());
  for (const auto& [rank, entry] : by_rank) {
    entries.push_back(*entry);
  }
  return entries;
}

/// Takes the entries of every part's list `key`, each to its place.
std::vector<JsonTree> interleaved(std::span<SavedPart> parts, std::string_view key) {
  std::multimap<std::pair<Wide, double>, JsonTree*> by_place;
  for (SavedPart& part : parts) {
    const std::vector<JsonTree>& places = member_at(part.report, "part.places").children;
    const auto list = std::ranges::find(part.report.children, key, &JsonTree::key);
    if (list == part.report.children.end() || list->children.size() != places.size() ||
        std::ranges::any_of(places, [](const JsonTree& at) { return at.children.size() != 2; })) {
      throw Error("the report was changed: its entries do not match their places", part.path);
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Wide score = std::strtold(places[i].children[1].text.c_str(), nullptr);
      by_place.emplace(std::pair(-score, number_of(places[i].children[0])), &list->children[i]);
    }
  }
  std::vector<JsonTree> entries;
  entries.reserve(by_place.size());
  for (const auto& [place, entry] : by_place) {
    entries.push_back(std::move(*entry));
  }
  return entries;
}

std::int64_t sum_of(std::span<const SavedPart> parts, const std::string& path) {
  std::int64_t sum = 0;
  for (const SavedPart& part : parts) {
    if (const JsonTree* count = find_member(part.report, path)) {
      sum = checked_add(sum, to_integer(count->text).value_or(0));
    }
  }
  return sum;
}

/// Under a sort by a statistic the prefixes stand as their first tensors do, which no part knows.
void order_prefixes(std::int64_t depth, JsonTree& whole) {
  std::map<std::string_view, std::size_t> ranks;
  for (const JsonTree& tensor : member_at(whole, "tensors").children) {
    ranks.emplace(name_prefix(member_at(tensor, "name").text, depth), ranks.size());
  }
  for (JsonTree& member : whole.children) {
    if (member.key == "prefixes") {
      std::ranges::stable_sort(member.children, {}, [&](const JsonTree& group) {
        const auto found = ranks.find(member_at(group, "prefix").text);
        return found != ranks.end() ? found->second : ranks.size();
      });
    }
  }
}

/// A key that has no rule here is the same in every part.
JsonTree merged_keys(std::span<SavedPart> parts) {
  JsonTree whole{JsonTree::Kind::Object};
  for (const JsonTree& member : parts.front().report.children) {
    const std::string& key = member.key;
    if (key == "tensors" || key == "failures") {
      whole.children.push_back({JsonTree::Kind::List, key, {}, interleaved(parts, key)});
    } else if (key == "checked" || key == "numbers_compared") {
      whole.children.push_back({member.kind, key, std::to_string(sum_of(parts, key))});
    } else if (key == "transfer") {
      for (JsonTree& count : whole.children.emplace_back(member).children) {
        count.text = std::to_string(sum_of(parts, "transfer." + count.key));
      }
    } else if (!matches_one_of("ok part errors skipped notes", key)) {
      whole.children.push_back(member);
    }
  }
  if (const JsonTree* known = find_member(parts.front().report, "part.whole")) {
    set_members(whole, [&](JsonWriter& json) {
      for (const JsonTree& member : known->children) {
        write_tree(json.key(member.key), member);
      }
    });
  }
  if (const JsonTree* depth = find_member(parts.front().report, "part.sorted_depth")) {
    order_prefixes(to_integer(depth->text).value_or(1), whole);
  }
  return whole;
}

void add_messages(std::span<const SavedPart> parts, Collected& whole) {
  for (const JsonTree& error : union_of(parts, "errors", "part.error_ranks")) {
    whole.errors.emplace_back(member_at(error, "message").text, member_at(error, "file").text,
                              member_at(error, "name").text);
  }
  for (const JsonTree& each : union_of(parts, "skipped")) {
    whole.skipped.push_back(
        {.path = member_at(each, "path").text,
         .name = member_at(each, "name").text,
         .reason = member_at(each, "reason").text,
         .content = boolean_at(each, "numbers") ? SkippedContent::Numbers : SkippedContent::Other});
  }
  for (const JsonTree& note : union_of(parts, "notes")) {
    whole.notes.push_back(note.text);
  }
}

}  // namespace

Collected collect_parts(std::span<const std::string> paths) {
  std::vector<SavedPart> parts;
  std::ranges::transform(paths, std::back_inserter(parts), read_part);
  Collected whole;
  if (std::ranges::any_of(parts, &SavedPart::stopped_early)) {
    std::erase_if(parts, [](const SavedPart& part) { return !part.stopped_early(); });
    add_messages(parts, whole);
    if (whole.errors.empty()) {
      throw Error("this is not the report of a part", parts.front().path);
    }
    return whole;
  }
  require_whole_run(parts);
  whole.command = parts.front().about("command");
  whole.keys = merged_keys(parts);
  const bool withholds_pass = boolean_at(parts.front().report, "part.withholds_pass");
  whole.passes = std::all_of(parts.begin() + (withholds_pass ? 1 : 0), parts.end(),
                             [](const SavedPart& part) { return boolean_at(part.report, "ok"); });
  if (whole.command == "diff") {
    std::vector<const JsonTree*> reports;
    std::ranges::transform(parts, std::back_inserter(reports),
                           [](const SavedPart& part) { return &part.report; });
    whole.passes = merge_diff_keys(reports, whole.keys) && whole.passes;
  }
  if (withholds_pass && !whole.passes) {
    std::erase_if(parts.front().report.children,
                  [](const JsonTree& member) { return member.key == "errors"; });
  }
  add_messages(parts, whole);
  whole.passes = whole.passes && whole.errors.empty();
  return whole;
}

}  // namespace tenspect
