#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/container.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// "5GB", "1.5 GiB" or "4096". As in Hugging Face's libraries, a GB is 10^9 bytes and a GiB 2^30.
[[nodiscard]] std::int64_t parse_shard_size(std::string_view text);

/// The file whose shards are written: `path`, or its model.safetensors if it is a folder.
/// Throws `Error` unless that is a name for a safetensors file that is not itself a shard's.
[[nodiscard]] std::string sharded_model_path(const std::string& path);

/// A checkpoint as Hugging Face's loaders expect it.
struct ShardPlan {
  struct Shard {
    std::string path;
    NamedTensors tensors;
    std::int64_t size_bytes = 0;
  };

  std::vector<Shard> shards;
  /// Empty if one file holds everything. That file then has the model's plain name.
  std::string index_path;
  /// The files of an earlier save under that name that no new one replaces. A loader would prefer
  /// a stale plain file to the new index.
  std::vector<std::string> stale_paths;

  /// Each that would be written or removed.
  [[nodiscard]] std::vector<std::string> paths() const;
};

/// Fills shards in order, with at most `max_shard_bytes` of values each, or one larger tensor.
[[nodiscard]] ShardPlan plan_shards(const std::string& model_path, const NamedTensors& tensors,
                                    std::int64_t max_shard_bytes);

/// Streams the shards, each with `metadata`. The older files stay until all the new ones are whole.
void save_shards(const ShardPlan& plan, const Metadata& metadata);

}  // namespace tenspect
