#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format.hpp"

namespace tenspect {

/// The `weight_map` of a file such as model.safetensors.index.json.
struct ShardIndex {
  struct Entry {
    std::string tensor;
    /// As the index spells it.
    std::string shard;
  };

  std::string path;
  std::vector<Entry> entries;
  /// Keras' entries name groups of them instead.
  bool names_tensors = true;

  /// Each once, in natural order. Throws `Error` if one leads out of the index's folder.
  [[nodiscard]] std::vector<std::string> shard_paths() const;
};

/// "*.index.json", and variants such as "*.index.fp16.json".
[[nodiscard]] bool has_shard_index_name(std::string_view path);

/// Empty for any other file, JSON included. Throws `Error` on a damaged index.
[[nodiscard]] std::optional<ShardIndex> read_shard_index(const Input& input);

}  // namespace tenspect
