#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/store.hpp"

namespace tenspect {

inline constexpr std::string_view kUnlistedFolderReason =
    "the server does not list this folder, so only a model's usual files were looked for (name the "
    "files, or the index of the shards)";

/// For a folder that `store` cannot list: those of a model's usual files that it has.
[[nodiscard]] std::vector<StoreEntry> usual_entries_in(const Store& store,
                                                       const std::string& folder);

/// Whether `key`, which the store has not said is a folder, has any of those files below it.
[[nodiscard]] bool is_unlisted_model(const Store& store, const std::string& key);

}  // namespace tenspect
