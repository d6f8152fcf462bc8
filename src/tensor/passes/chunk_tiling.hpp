#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

/// Empty unless the tensor has elements, and they lie in chunks that are decoded whole.
[[nodiscard]] std::optional<ChunkGrid> chunk_grid_of(const Tensor& tensor);

/// A pass in tiles of whole chunks over tensors of one shape, if any of them has a grid. Tiles grow
/// from the last axis on until they `suffice`, or reach their limit. It announces no reads.
[[nodiscard]] std::optional<Pass> plan_chunk_pass(
    std::span<const Tensor* const> tensors, const std::function<bool(const Tiling&)>& suffice = {});

/// As `row_major_tiling`, but cut between chunks where a box is as deep as one.
[[nodiscard]] Tiling row_major_bands(const Shape& shape, const ChunkGrid& grid,
                                     std::int64_t max_elements);

}  // namespace tenspect
