#pragma once

#include <optional>
#include <vector>

#include "formats/chunked/chunk_steps.hpp"
#include "formats/numpy/numpy_type.hpp"
#include "formats/zarr/zarr_json.hpp"

namespace tenspect {

/// The step that undoes a codec from bytes to bytes; empty if it is not one that is read.
/// `width_bytes` is that of the elements in those bytes.
[[nodiscard]] std::optional<ChunkStep> zarr_byte_step(const ZarrExtension& codec,
                                                      std::int64_t width_bytes);

/// One of numcodecs' filters from numbers to numbers.
struct ZarrFilter {
  NumpyType encoded;
  /// In the order of decoding.
  std::vector<ChunkStep> steps;
  /// Whether an element's value depends on its place.
  bool follows_order = false;
};

/// Empty if `codec` is not such a filter.
[[nodiscard]] std::optional<ZarrFilter> zarr_filter(const ZarrExtension& codec,
                                                    const NumpyType& given);

}  // namespace tenspect
