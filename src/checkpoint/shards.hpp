#pragma once

#include <string>
#include <vector>

#include "checkpoint/shard_index.hpp"
#include "checkpoint/shard_name.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

// Each throws an `Error` that names a missing shard, one that is a link to elsewhere, or a tensor
// that two shards hold.

/// Also throws if no shard holds a tensor that the index lists.
[[nodiscard]] TensorFile open_indexed_shards(const Store& store, const ShardIndex& index);

/// Every shard of the numbered set that `name` belongs to, as one checkpoint called `path`.
[[nodiscard]] TensorFile open_numbered_shards(const Store& store, const std::string& path,
                                              const ShardName& name);

/// For a file that was named by itself: the first part of a split GGUF is joined by the others,
/// any other shard gets a note, and an ordinary file is returned as it is.
[[nodiscard]] TensorFile with_other_shards(const Store& store, TensorFile file);

}  // namespace tenspect
