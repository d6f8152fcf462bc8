#include "commands/map/apply_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/map/map_file.hpp"
#include "commands/map/name_pattern.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::string rule_label(std::size_t rule) { return fmt::format("rule {}", rule + 1); }

class UseFinder {
 public:
  explicit UseFinder(const std::vector<std::string>& names)
      : names_(&names), is_named_(names.size()) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      positions_.emplace(names[i], i);
    }
  }

  /// The positions of the names that no rule has named so far.
  [[nodiscard]] std::vector<std::size_t> unnamed() const {
    std::vector<std::size_t> left;
    for (std::size_t i = 0; i < is_named_.size(); ++i) {
      if (!is_named_[i]) {
        left.push_back(i);
      }
    }
    return left;
  }

  /// `candidates` are in rising order.
  void add_uses(std::size_t number, const MapRule& rule, const std::vector<std::size_t>& candidates,
                PlaceholderReach reach) {
    const std::vector<NamePattern> from(rule.from.begin(), rule.from.end());
    const NamePattern to(rule.to.value_or(""));
    std::vector<Placeholders> found;
    const auto is_candidate = [&](const NamePattern& pattern) {
      const auto position = positions_.find(pattern.fill({}));
      return position != positions_.end() &&
             std::binary_search(candidates.begin(), candidates.end(), position->second);
    };
    if (from.front().is_literal()) {
      found.resize(std::any_of(from.begin(), from.end(), is_candidate) ? 1 : 0);
    } else {
      // The last name too, so that a list that lacks its first is noticed.
      for (const std::size_t candidate : candidates) {
        for (const NamePattern* pattern : {&from.front(), &from.back()}) {
          if (std::optional<Placeholders> values = pattern->match((*names_)[candidate], reach)) {
            found.push_back(*std::move(values));
            break;
          }
        }
      }
      std::sort(found.begin(), found.end());
      found.erase(std::unique(found.begin(), found.end()), found.end());
    }
    for (const Placeholders& values : found) {
      RuleUse use{number, {}, rule.to ? std::optional(to.fill(values)) : std::nullopt};
      for (const NamePattern& pattern : from) {
        const auto position = positions_.find(pattern.fill(values));
        if (position == positions_.end()) {
          fail(ErrorKind::NotFound, "there is no tensor '{}', but there are others of its list",
               excerpt(pattern.fill(values), 200));
        }
        use.from.push_back(position->second);
        is_named_[position->second] = true;
      }
      uses_.push_back(std::move(use));
    }
  }

  [[nodiscard]] std::vector<RuleUse> finish() {
    for (const std::size_t i : unnamed()) {
      uses_.push_back({std::nullopt, {i}, (*names_)[i]});
    }
    std::stable_sort(uses_.begin(), uses_.end(), [](const RuleUse& left, const RuleUse& right) {
      return left.from.front() < right.from.front();
    });
    return std::move(uses_);
  }

 private:
  const std::vector<std::string>* names_;
  std::unordered_map<std::string_view, std::size_t> positions_;
  std::vector<bool> is_named_;
  std::vector<RuleUse> uses_;
};

/// A family's tensors share one plan.
class OpsCache {
 public:
  const TensorOps& plan(const MapRule& rule, const std::vector<Tensor>& inputs) {
    std::string key = fmt::format("{} {}", rule.takes_list(), rule.ops);
    for (const Tensor& input : inputs) {
      key += fmt::format("\n{}{}", name_of(input.dtype()), list_text(input.shape()));
    }
    return plans_.try_emplace(std::move(key), rule, inputs).first->second;
  }

 private:
  std::map<std::string, TensorOps> plans_;
};

}  // namespace

std::vector<RuleUse> uses_of(const TensorMap& map, const std::vector<std::string>& names) {
  UseFinder finder(names);
  for (const PlaceholderReach reach :
       {PlaceholderReach::WithinPart, PlaceholderReach::AcrossDots}) {
    for (const bool has_partner : {true, false}) {
      const std::vector<std::size_t> candidates = finder.unnamed();
      for (std::size_t i = 0; i < map.rules.size() && (!candidates.empty() || has_partner); ++i) {
        const MapRule& rule = map.rules[i];
        in_context({}, rule_label(i), [&] {
          if (has_partner && reach == PlaceholderReach::WithinPart) {
            require_valid(rule);
          }
          if (!rule.from.empty() && rule.to.has_value() == has_partner && !candidates.empty()) {
            finder.add_uses(i, rule, candidates, reach);
          }
        });
      }
    }
  }
  return finder.finish();
}

std::vector<bool> made_from_nothing(const TensorMap& map, const std::vector<std::string>& names) {
  TensorMap reversed;
  for (const MapRule& rule : map.rules) {
    if (rule.from.empty() && rule.to) {
      reversed.rules.push_back({{*rule.to}, std::nullopt});
    }
  }
  std::vector<bool> is_named(names.size());
  for (const RuleUse& use : uses_of(reversed, names)) {
    is_named[use.from.front()] = use.rule.has_value();
  }
  return is_named;
}

std::vector<MappedTensor> map_tensors(const TensorMap& map, const NamedTensors& tensors) {
  const std::vector<NamedTensors::Entry> entries(tensors.begin(), tensors.end());
  OpsCache cache;
  std::vector<MappedTensor> results;
  for (RuleUse& use : uses_of(map, tensors.ids())) {
    MappedTensor& result = results.emplace_back(MappedTensor{std::move(use)});
    std::vector<Tensor> inputs;
    for (const std::size_t source : result.use.from) {
      result.sources.push_back(entries[source]);
      inputs.push_back(entries[source].tensor);
    }
    if (!result.use.to) {
      continue;
    }
    if (!result.use.rule || map.rules[*result.use.rule].ops.empty()) {
      result.tensor = inputs.front();
      continue;
    }
    try {
      result.ops = cache.plan(map.rules[*result.use.rule], inputs);
      result.tensor = result.ops->run(inputs);
    } catch (const Error& error) {
      throw with_context(
          with_message(error, rule_label(*result.use.rule) + " of the map: " + error.message()), {},
          result.sources.front().id);
    }
  }
  return results;
}

std::optional<std::string> unused_rules_note(const TensorMap& map,
                                             const std::vector<MappedTensor>& mapped) {
  std::vector<bool> is_idle;
  for (const MapRule& rule : map.rules) {
    is_idle.push_back(rule.to && !rule.from.empty());
  }
  for (const MappedTensor& tensor : mapped) {
    if (tensor.use.rule) {
      is_idle[*tensor.use.rule] = false;
    }
  }
  const auto first = std::find(is_idle.begin(), is_idle.end(), true);
  if (first == is_idle.end()) {
    return std::nullopt;
  }
  return fmt::format(
      "no tensor is named by {} of the map, such as that from '{}'",
      count_text(std::count(first, is_idle.end(), true), "rule"),
      excerpt(map.rules[static_cast<std::size_t>(first - is_idle.begin())].from.front(), 200));
}

NamedTensors results_of(const std::vector<MappedTensor>& mapped) {
  NamedTensors results;
  for (const MappedTensor& result : mapped) {
    if (!result.tensor) {
      continue;
    }
    if (results.get(*result.use.to) != nullptr) {
      fail("the map gives two tensors the name '{}', one of them '{}'",
           excerpt(*result.use.to, 200), excerpt(result.sources.front().id, 200));
    }
    results.register_tensor(*result.use.to, *result.tensor);
  }
  return results;
}

NamedTensors apply_map(const TensorMap& map, const NamedTensors& tensors) {
  return results_of(map_tensors(map, tensors));
}

}  // namespace tenspect
