#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/stack/field_options.hpp"
#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Whether every value of the result will be read, or only its headers and a preview.
enum class ValueUse : std::uint8_t { Glance, All };
enum class ShortBatch : std::uint8_t { Kept, Dropped };
/// Which items share a batch.
enum class Grouping : std::uint8_t { InOrder, ByLength };
/// Whether a padded field comes with its mask and its lengths.
enum class Masks : std::uint8_t { Written, Omitted };

struct StackRequest {
  std::vector<std::string> operands;
  /// The files that listed some of them.
  std::vector<std::string> lists;
  ItemRules items;
  /// All but its location.
  BatchOptions fields;
  std::optional<std::int64_t> batch_size;
  ShortBatch short_batch = ShortBatch::Kept;
  Grouping grouping = Grouping::InOrder;
  std::optional<std::uint64_t> shuffle_seed;
  Masks masks = Masks::Written;
  /// Each is "REGEX=NEW". All other rules see the names from before them.
  std::vector<std::string> renames;
  std::optional<TensorLocation> location;
  ValueUse value_use = ValueUse::Glance;
};

/// How much of some padded tensors is padding. In float64, since only the ratio is reported.
struct PaddingShare {
  double padding_elements = 0;
  double elements = 0;

  [[nodiscard]] double share() const { return elements > 0 ? padding_elements / elements : 0; }
};

struct StackedBatch {
  /// Empty without an output.
  std::string path;
  std::int64_t item_count = 0;
  /// Lazy. Each field, followed by its mask and lengths; then `index`.
  NamedTensors tensors;
  /// For each of `tensors`; empty for one that is not a padded field.
  std::vector<std::optional<PaddingShare>> paddings;
  /// The items that had a field cut, and the elements cut from all fields.
  std::int64_t truncated_item_count = 0;
  std::int64_t truncated_element_count = 0;

  [[nodiscard]] std::int64_t size_bytes() const;
};

struct Stacking {
  /// If there are any, there are no batches.
  std::vector<Mismatch> mismatches;
  /// Settings that resolve all of them, and were tried. It may be empty.
  Hint advice;
  std::size_t batch_count = 0;
  /// Lays a batch out, on any thread. They are not kept, as each takes a few kilobytes.
  std::function<StackedBatch(std::size_t number)> batch;
  Batching batching = Batching::OneBatch;
  /// Those in the batches, and those of a dropped short batch.
  std::int64_t item_count = 0;
  std::int64_t dropped_item_count = 0;
  /// These four are over all batches. The padding is empty if no field is padded.
  std::int64_t size_bytes = 0;
  std::optional<PaddingShare> padding;
  std::int64_t truncated_item_count = 0;
  std::int64_t truncated_element_count = 0;
  std::int64_t largest_batch_bytes = 0;
  /// By tensor. They count while the batches are saved.
  CastCounters cast_counters;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
};

/// Checks every header and lays out every batch. It writes nothing, but throws the `Error` that
/// writing would, as far as headers tell.
[[nodiscard]] Stacking plan_stacking(StackRequest request);

/// Replaces the older batches together, once all are written.
void save_batches(const Stacking& stacking);

}  // namespace tenspect
