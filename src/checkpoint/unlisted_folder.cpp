#include "checkpoint/unlisted_folder.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "checkpoint/weights.hpp"
#include "formats/format.hpp"
#include "io/opening_plan.hpp"
#include "io/paths.hpp"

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
  std::vector<StoreEntry> entries;
  for (const std::string& key : keys) {
    if (store.is_file(key)) {
      entries.push_back({key, EntryKind::File});
    }
  }
  if (entries.empty()) {
    // If every file was denied, this throws that.
    static_cast<void>(store.open_if_present(keys.front()));
  }
  return entries;
}

bool is_unlisted_model(const Store& store, const std::string& key) {
  return reader_for_extension(extension_of(key)) == nullptr && !store.can_list(key) &&
         !usual_entries_in(store, key).empty();
}

}  // namespace tenspect
