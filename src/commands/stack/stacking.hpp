#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/stack/field_options.hpp"
#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Whether every value of the result will be read, or only its headers and a preview.
enum class ValueUse : std::uint8_t { Glance, All };
enum class ShortBatch : std::uint8_t { Kept, Dropped };

struct StackRequest {
  std::vector<std::string> operands;
  /// The files that listed some of them.
  std::vector<std::string> lists;
  ItemRules items;
  /// All but its location.
  BatchOptions fields;
  std::optional<std::int64_t> batch_size;
  ShortBatch short_batch = ShortBatch::Kept;
  std::optional<std::uint64_t> shuffle_seed;
  std::optional<TensorLocation> location;
  ValueUse value_use = ValueUse::Glance;
};

/// How much of a padded field is padding.
struct PaddingCount {
  std::string name;
  std::int64_t padding_elements = 0;
};

struct StackedBatch {
  /// Empty without an output.
  std::string path;
  std::int64_t item_count = 0;
  /// Lazy. Each field, followed by its mask and lengths; then `index`.
  NamedTensors tensors;
  /// In the order of `tensors`.
  std::vector<PaddingCount> paddings;

  [[nodiscard]] std::int64_t size_bytes() const;
};

struct Stacking {
  /// If there are any, there are no batches.
  std::vector<Mismatch> mismatches;
  /// Settings that resolve all of them, and were tried. It may be empty.
  Hint advice;
  std::vector<StackedBatch> batches;
  Batching batching = Batching::OneBatch;
  /// Those in the batches, and those of a dropped short batch.
  std::int64_t item_count = 0;
  std::int64_t dropped_item_count = 0;
  /// The items that had a field cut, and the elements cut from all fields.
  std::int64_t truncated_item_count = 0;
  std::int64_t truncated_element_count = 0;
  /// By field. They count while the batches are saved.
  CastCounters cast_counters;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;

  [[nodiscard]] std::int64_t size_bytes() const;
};

/// Checks every header and lays out every batch. It writes nothing, but throws the `Error` that
/// writing would, as far as headers tell.
[[nodiscard]] Stacking plan_stacking(StackRequest request);

/// Replaces the older batches together, once all are written.
void save_batches(const Stacking& stacking);

}  // namespace tenspect
