#include "commands/stack/crossed_rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "io/spill.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// A row in fewer pieces than this is read about as fast as it is copied and read again.
constexpr std::int64_t kLeastCrossedPieces = 8;

bool has_crossed_rows(const ItemBlock& block) {
  const Tensor& values = block.values();
  if (block.size() < 2 || values.element_count() == 0 || !values.handle().is_existing() ||
      is_packed(values.dtype())) {
    return false;
  }
  const std::optional<ChunkGrid> grid = chunk_grid_of(values);
  const Strides strides = values.handle().get()->access_strides(values.layout());
  std::int64_t pieces = 1;
  for (std::size_t axis = 1; axis < values.rank(); ++axis) {
    if (grid && grid->extent[0] > 1) {
      pieces *= (values.shape()[axis] - 1) / grid->extent[axis] + 1;
    } else if (strides[0] != 0 && std::abs(strides[axis]) > std::abs(strides[0])) {
      pieces *= values.shape()[axis];
    }
  }
  return pieces >= kLeastCrossedPieces;
}

Tensor row_major_spill(const Tensor& values) {
  Spill spill(values.size_bytes());
  read_in_order(values, [&](std::span<const std::byte> elements) { spill.append(elements); });
  return {values.dtype(), Layout::contiguous(values.shape()),
          Existing{saved_storage(values.dtype(), std::move(spill).finish())}, values.location(),
          std::make_shared<const Provenance>(values.provenance())};
}

}  // namespace

void uncross_rows(ItemSet& items) {
  for (ItemField& field : items.fields) {
    if (std::ranges::none_of(field.column->blocks(), has_crossed_rows)) {
      continue;
    }
    std::vector<ItemBlock> blocks = field.column->blocks();
    for (ItemBlock& block : blocks) {
      if (has_crossed_rows(block)) {
        const ItemOrigin origin = items.origins->of(block.first_item(), field.name);
        block = block.with_values(
            in_context(origin.file, field.name, [&] { return row_major_spill(block.values()); }));
      }
    }
    field.column = std::make_shared<const ItemColumn>(std::move(blocks));
  }
}

}  // namespace tenspect
