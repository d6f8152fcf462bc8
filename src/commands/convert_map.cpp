#include "commands/convert_map.hpp"

#include <algorithm>
#include <string_view>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

void note_names(std::vector<std::string>& notes, std::string_view what,
                const std::vector<std::string>& names) {
  constexpr std::size_t kLongestName = 200;
  if (!names.empty()) {
    notes.push_back(fmt::format("{} {}: {}{}", what, count_text(std::ssize(names), "tensor"),
                                excerpt(names.front(), kLongestName),
                                names.size() > 1 ? ", ..." : ""));
  }
}

}  // namespace

Selection selection_before(const std::optional<TensorMap>& map, const Selection& selection) {
  return map ? Selection{{}, selection.exclude} : selection;
}

std::vector<MappedTensor> mapped_selection(const std::optional<TensorMap>& map,
                                           const NamedTensors& tensors, const Selection& selection,
                                           std::vector<std::string>& notes) {
  if (!map) {
    return map_tensors({}, tensors);
  }
  std::vector<MappedTensor> results = map_tensors(*map, tensors);
  std::vector<std::string> names = tensors.ids();
  for (const MappedTensor& result : results) {
    if (result.use.to) {
      names.push_back(*result.use.to);
    }
  }
  selection.require_matches(names);
  if (const auto note = unused_rules_note(*map, results); note && selection.exclude.empty()) {
    notes.push_back(*note);
  }

  const Selection only{selection.only, {}};
  const Selection exclude{{}, selection.exclude};
  std::erase_if(results, [&](const MappedTensor& result) {
    const std::string& name = result.use.to ? *result.use.to : result.sources.front().id;
    const auto is_picked = [&](const NamedTensors::Entry& source) { return only.keeps(source.id); };
    return !exclude.keeps(name) ||
           (!only.keeps(name) && std::ranges::none_of(result.sources, is_picked));
  });

  std::vector<std::string> dropped;
  std::vector<std::string> unnamed;
  std::vector<std::string> unmade;
  for (const MappedTensor& result : results) {
    if (!result.use.to || !result.use.rule) {
      (result.use.to ? unnamed : dropped).push_back(result.sources.front().id);
    }
  }
  for (const MapRule& rule : map->rules) {
    if (rule.from.empty() && rule.to && selection.keeps(*rule.to)) {
      unmade.push_back(*rule.to);
    }
  }
  note_names(notes, "the map leaves out", dropped);
  note_names(notes, "no rule of the map names or changes", unnamed);
  note_names(notes, "the map has no source for, and so does not write,", unmade);

  std::erase_if(results, [](const MappedTensor& result) { return !result.tensor; });
  if (results.empty()) {
    fail(ErrorKind::NotFound, "the map leaves no tensor to convert");
  }
  return results;
}

}  // namespace tenspect
