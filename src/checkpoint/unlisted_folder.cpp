#include "checkpoint/unlisted_folder.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "checkpoint/weights.hpp"
#include "io/opening_plan.hpp"
#include "io/paths.hpp"
#include "runtime/progress.hpp"

namespace tenspect {

std::vector<StoreEntry> usual_entries_in(const Store& store, const std::string& folder) {
  const std::string prefix = as_folder(folder);
  std::vector<std::string> keys{prefix + "config.json", prefix + "adapter_config.json"};
  for (const std::string_view name : usual_weight_names()) {
    keys.push_back(prefix + std::string(name));
    keys.push_back(keys.back() + ".index.json");
  }
  std::ranges::sort(keys, natural_less);
  const ReadPlan reads = plan_opening(store, keys);
  // Only beside a file that has opened does a store take a denial to mean that a file is missing.
  static_cast<void>(std::ranges::any_of(keys, [&](const std::string& key) {
    try {
      return store.open_if_present(key) != nullptr;
    } catch (const Error&) {
      throw_if_cancelled();
      return false;
    }
  }));
  std::vector<StoreEntry> entries;
  for (const std::string& key : keys) {
    if (store.is_file(key)) {
      entries.push_back({key, EntryKind::File});
    }
  }
  return entries;
}

}  // namespace tenspect
