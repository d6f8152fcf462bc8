#pragma once

#include <memory>
#include <vector>

#include "layout/tiling.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

/// A box of a tensor, as a file of `torch.save`'s inside a larger one.
struct SavedShard {
  Box box;
  ByteRange bytes;
  /// By zstd.
  bool is_compressed = false;
};

/// The shard's own file. Throws `Error` if it inflates to far more than `values_bytes`.
[[nodiscard]] SourcePtr content_of(const SavedShard& shard, std::int64_t values_bytes);

/// Whether each element of `shape` is in exactly one of the shards.
[[nodiscard]] bool tile_exactly(const std::vector<SavedShard>& shards, const Shape& shape);

/// The whole tensor, from shards that `tile_exactly`. Each is parsed when it is first read.
[[nodiscard]] std::shared_ptr<const Storage> sharded_storage(DType dtype, Shape shape,
                                                             std::vector<SavedShard> shards);

}  // namespace tenspect
