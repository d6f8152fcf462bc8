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
  ItemRules items;
  FieldRules fields;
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
  std::vector<StackedBatch> batches;
  Batching batching = Batching::OneBatch;
  /// Those in the batches, and those of a dropped short batch.
  std::int64_t item_count = 0;
  std::int64_t dropped_item_count = 0;
  std::vector<std::string> notes;

  [[nodiscard]] std::int64_t size_bytes() const;
};

/// Checks every header and lays out every batch. It writes nothing, but throws the `Error` that
/// writing would, as far as headers tell.
[[nodiscard]] Stacking plan_stacking(StackRequest request, FileCounter& counter);

}  // namespace tenspect
