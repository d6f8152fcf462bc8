#pragma once

#include <optional>
#include <set>
#include <string>

#include "checkpoint/file_kind.hpp"
#include "io/store.hpp"

namespace tenspect {

/// A folder from `save_to_disk` of Hugging Face's `datasets`. A save removes nothing, so only the
/// state file says which shards are the dataset's.
class SavedDataset {
 public:
  /// Throws `Error` if the state file is invalid, or lists a file that is missing.
  SavedDataset(const Store& store, const std::string& state_path);

  /// Set for the state file, and for a shard of an earlier save.
  [[nodiscard]] std::optional<FileVerdict> verdict_on(const std::string& path) const;

 private:
  std::set<std::string> shard_paths_;
};

}  // namespace tenspect
