#include "checkpoint/metadata_merge.hpp"

#include <string_view>
#include <unordered_map>

#include "base/json_writer.hpp"

namespace tenspect {
namespace {

/// Values are compared as JSON, where a NaN equals a NaN.
std::string metadata_json(const MetadataValue& value) {
  std::string text;
  JsonWriter([&](std::string_view piece) { text += piece; }).metadata(value);
  return text;
}

}  // namespace

MergedMetadata merge_metadata(std::span<const FileInfo> files) {
  struct FirstUse {
    const FileInfo* file;
    const MetadataValue* value;
    bool has_conflict = false;
  };
  MergedMetadata merged;
  std::unordered_map<std::string_view, FirstUse> first_uses;
  for (const FileInfo& file : files) {
    for (const MetadataEntry& entry : file.metadata) {
      const auto [position, is_new] =
          first_uses.try_emplace(entry.key, FirstUse{&file, &entry.value});
      FirstUse& first = position->second;
      // Each part of a split GGUF has its own number.
      const bool is_part_number = file.format == "gguf" && entry.key == "split.no";
      if (is_new) {
        merged.entries.push_back(entry);
      } else if (!first.has_conflict && !is_part_number &&
                 metadata_json(*first.value) != metadata_json(entry.value)) {
        first.has_conflict = true;
        merged.conflicts.push_back({entry.key, first.file->path, file.path});
      }
    }
  }
  return merged;
}

const MetadataEntry* first_entry_not_in(const Metadata& entries, const Metadata& others) {
  std::unordered_map<std::string_view, const MetadataValue*> values;
  for (const MetadataEntry& entry : others) {
    values.emplace(entry.key, &entry.value);
  }
  for (const MetadataEntry& entry : entries) {
    const auto found = values.find(entry.key);
    if (found == values.end() || metadata_json(*found->second) != metadata_json(entry.value)) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace tenspect
