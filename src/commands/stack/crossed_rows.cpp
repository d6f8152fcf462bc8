#include "commands/stack/crossed_rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "io/spill.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// A row in fewer pieces than this is read about as fast as it is copied and read again.
constexpr std::int64_t kLeastCrossedPieces = 8;

/// A system call for a row up to this size takes ten times as long as copying it.
constexpr std::int64_t kLongestShortRowBytes = 256;
/// Half of the 64 MiB in which a command is to run.
constexpr std::int64_t kHeldRowsBytes = 32 * kMiB;

bool can_copy_rows(const ItemBlock& block) {
  const Tensor& values = block.values();
  return block.size() > 1 && values.element_count() > 0 && values.handle().is_existing() &&
         !is_packed(values.dtype());
}

bool has_crossed_rows(const Tensor& values) {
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

ByteRange spilled_values(const Tensor& values) {
  Spill spill(values.size_bytes());
  read_in_order(values, [&](std::span<const std::byte> elements) { spill.append(elements); });
  return std::move(spill).finish();
}

ByteRange held_values(const Tensor& values) {
  std::string bytes(values.size_bytes(), '\0');
  values.copy_to(std::as_writable_bytes(std::span(bytes)));
  return whole(memory_source(std::move(bytes)));
}

/// A row-major copy of the block's values, unless its rows are best read where they lie.
std::optional<ByteRange> copy_of_rows(const ItemBlock& block, std::int64_t& room_bytes) {
  const Tensor& values = block.values();
  const bool are_short = values.size_bytes() / std::ssize(block) <= kLongestShortRowBytes;
  if (are_short && values.size_bytes() <= room_bytes) {
    room_bytes -= values.size_bytes();
    return held_values(values);
  }
  const bool is_plain = values.layout().is_contiguous() && saved_bytes_of(values) != nullptr;
  return (are_short && !is_plain) || has_crossed_rows(values)
             ? std::optional(spilled_values(values))
             : std::nullopt;
}

}  // namespace

void uncross_rows(ItemSet& items) {
  std::int64_t room_bytes = kHeldRowsBytes;
  for (ItemField& field : items.fields) {
    if (std::ranges::none_of(field.column->blocks(), can_copy_rows)) {
      continue;
    }
    std::vector<ItemBlock> blocks = field.column->blocks();
    for (ItemBlock& block : blocks) {
      if (!can_copy_rows(block)) {
        continue;
      }
      const Tensor& values = block.values();
      const ItemOrigin origin = items.origins->of(block.first_item(), field.name);
      if (std::optional<ByteRange> copy = in_context(
              origin.file, field.name, [&] { return copy_of_rows(block, room_bytes); })) {
        block = block.with_values({values.dtype(), Layout::contiguous(values.shape()),
                                   Existing{saved_storage(values.dtype(), std::move(*copy))},
                                   values.location(),
                                   std::make_shared<const Provenance>(values.provenance())});
      }
    }
    field.column = std::make_shared<const ItemColumn>(std::move(blocks));
  }
}

}  // namespace tenspect
