#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

/// A key to which two files give different values.
struct MetadataConflict {
  std::string key;
  std::string kept_file;
  std::string dropped_file;
};

struct MergedMetadata {
  Metadata entries;
  /// One for each such key.
  std::vector<MetadataConflict> conflicts;
};

/// Where several files have a key, the first one's value is kept.
[[nodiscard]] MergedMetadata merge_metadata(std::span<const FileInfo> files);

/// The first of `entries` that `others` lacks, or holds with another value; null if there is none.
[[nodiscard]] const MetadataEntry* first_entry_not_in(const Metadata& entries,
                                                      const Metadata& others);

}  // namespace tenspect
