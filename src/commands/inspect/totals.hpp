#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "commands/inspect/inspection.hpp"
#include "commands/inspect/ordering.hpp"

namespace tenspect {

using TensorList = std::span<const InspectedTensor* const>;

[[nodiscard]] std::vector<const InspectedTensor*> all_tensors_of(const Inspection& inspection);

struct Totals {
  /// The dtype or name prefix that the tensors have in common, if any.
  std::string label;
  std::int64_t tensor_count = 0;
  std::int64_t element_count = 0;
  /// Those of `element_count` in tensors that repeat another exactly, as tied weights do.
  std::int64_t repeated_element_count = 0;
  /// The tensors' sizes, but never more for a storage than it holds.
  std::int64_t size_bytes = 0;
  /// Each storage once and whole.
  std::int64_t storage_bytes = 0;
  /// Whether some dtype packs its elements in blocks.
  bool is_quantised = false;

  /// For one or more elements.
  [[nodiscard]] double bits_per_element() const;
};

// Each throws `Error` if a sum does not fit 63 bits.

[[nodiscard]] Totals totals_of(TensorList tensors);
/// The largest first.
[[nodiscard]] std::vector<Totals> totals_by_dtype(TensorList tensors);
/// By the first `depth` parts of the names, which end at dots and slashes. They come in order of
/// first appearance, or the largest first if `order` is by size or by elements.
[[nodiscard]] std::vector<Totals> totals_by_prefix(TensorList tensors, std::int64_t depth,
                                                   SortKey order);

/// The statistics of the tensors' values taken together. They have findings, and one dtype.
[[nodiscard]] Statistics combined_statistics(TensorList tensors);

}  // namespace tenspect
