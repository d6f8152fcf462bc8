#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/metadata_merge.hpp"
#include "checkpoint/save_shards.hpp"
#include "tenspect/cast.hpp"
#include "tenspect/file.hpp"
#include "tenspect/selection.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect {

struct ConvertRequest {
  std::vector<std::string> operands;
  OpenOptions open;
  Selection selection;
  std::string output_path;
  /// Their globs see the names from before `renames`.
  std::vector<CastRule> casts;
  std::vector<std::string> renames;
  /// If set, `output_path` is a `sharded_model_path`.
  std::optional<std::int64_t> max_shard_bytes{};
  /// Applies before `casts` and `renames`.
  std::optional<TensorMap> map{};
  /// The file that it came from, which the output must not replace.
  std::vector<std::string> other_inputs{};
};

/// What to `save`.
struct Conversion {
  NamedTensors tensors;
  Metadata metadata;
  /// If shards were asked for: the same tensors, for `save_shards`.
  std::optional<ShardPlan> shards;
  /// By the written names. They count while the tensors are saved.
  CastCounters cast_counters;
  std::vector<MetadataConflict> metadata_conflicts;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
  /// Of all the tensors that have values.
  std::int64_t size_bytes = 0;
};

/// Opens the operands, less an earlier run's output, and merges, maps, casts and renames them
/// lazily. Throws `Error` if two inputs share a name, or if the output could not hold the result or
/// would replace an input with less.
[[nodiscard]] Conversion plan_conversion(const ConvertRequest& request);

}  // namespace tenspect
