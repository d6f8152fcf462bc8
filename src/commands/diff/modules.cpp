#include "commands/diff/modules.hpp"

#include <cmath>
#include <map>
#include <string_view>

#include "base/names.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/name_prefix.hpp"

namespace tenspect {

std::vector<ModuleChange> module_changes(const std::vector<TensorDiff>& pairs, std::int64_t depth) {
  struct Total {
    ModuleChange change;
    bool has_floats = false;
  };
  std::map<std::string_view, Total, decltype(&natural_less)> totals(&natural_less);
  for (const TensorDiff& pair : pairs) {
    if (!pair.comparison || pair.is_number) {
      continue;
    }
    auto& [change, has_floats] = totals[name_prefix(pair.name, depth)];
    ++change.tensors;
    change.changed += pair.comparison->passes ? 0 : 1;
    change.elements += pair.compared_elements;
    change.non_finite_mismatches += pair.comparison->non_finite_mismatches;
    const bool is_float = !is_discrete(pair.expected->tensor);
    if (is_float && !has_floats) {
      has_floats = true;
      change.expected_norm = change.error_norm = 0;
    }
    if (is_float == has_floats) {
      change.expected_norm = std::hypot(change.expected_norm, pair.comparison->expected_norm);
      change.error_norm = std::hypot(change.error_norm, pair.error_norm);
    }
  }
  std::vector<ModuleChange> modules;
  modules.reserve(totals.size());
  for (const auto& [prefix, total] : totals) {
    modules.emplace_back(total.change).prefix = prefix;
  }
  return modules;
}

}  // namespace tenspect
