#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/shard_index.hpp"
#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

enum class WeightsKind : std::uint8_t { Indexed, Numbered, OneFile };

/// The least is a folder's model.
struct WeightsRank {
  /// Downloads often bring the index of a format whose shards they leave out.
  bool has_no_shards = false;
  std::size_t name = 0;
  std::size_t extension = 0;
  WeightsKind kind = WeightsKind::OneFile;

  // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm on the defaulted comparison.
  friend auto operator<=>(const WeightsRank&, const WeightsRank&) = default;
};

/// One form of a model's weights: a file, or a set of shards.
struct Weights {
  /// The index, a shard, or the only file.
  std::string path;
  /// What it would be called as one file.
  std::string plain_name;
  /// Those of its files that are in the folder, `path` included.
  std::vector<std::string> files;
  WeightsRank rank;
  std::optional<ShardIndex> index;
};

/// What tells that the weights in a folder are a model.
enum class ModelSign : std::uint8_t {
  /// Only a shard index or a split GGUF does.
  None,
  /// The folder is an adapter's, or a part of a model that has no weights at its top, so the names
  /// that loaders look for do.
  UsualNames,
  /// It has a config.json, so any file of weights does.
  Config,
};

/// The forms of the weights among `files`, the preferred first. Empty if they are no model.
[[nodiscard]] std::vector<Weights> find_weights(const Store& store,
                                                const std::vector<std::string>& files,
                                                ModelSign sign, const OpenOptions& options);

/// The metadata of torch.distributed.checkpoint, if `folder` with these `entries` has it.
[[nodiscard]] std::optional<Weights> find_distributed(const Store& store, const std::string& folder,
                                                      const std::vector<StoreEntry>& entries);

[[nodiscard]] TensorFile open_weights(const Store& store, const Weights& weights,
                                      const OpenOptions& options);

/// Such as "model.safetensors", in the order of preference.
[[nodiscard]] std::span<const std::string_view> usual_weight_names();

}  // namespace tenspect
