#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/chunked/chunked_array.hpp"
#include "io/store.hpp"

namespace tenspect {

/// A folder of a store. Its keys may not lead out of the dataset that it is in.
struct ZarrFolder {
  std::shared_ptr<const Store> store;
  /// With its "/", unless it is empty.
  std::string key;
  /// The dataset's own folder, as it was given and as it resolves.
  std::string top;
  std::string resolved_top;

  /// Null if there is no such file. Throws `Error` if a link takes it out of the dataset.
  [[nodiscard]] SourcePtr open(const std::string& name) const;
};

/// One level of sharding: a file or a byte range holds `counts` inner chunks, and their index.
struct ZarrSharding {
  /// In the order of the tensor's axes.
  Shape counts;
  /// How far apart the entries of neighbouring chunks lie in the index.
  Strides entry_strides;
  bool is_index_at_end = true;
  ByteOrder index_order = ByteOrder::Little;
  bool has_checksum = false;
};

/// How an array's chunks are filed.
struct ZarrFiling {
  /// "c" before the numbers, in version 3's default.
  bool has_prefix = false;
  char separator = '.';
  /// Outermost first.
  std::vector<ZarrSharding> shardings;
  /// As in `ChunkedArray`.
  std::vector<std::size_t> axes;
  /// Of a decoded chunk.
  double chunk_bytes = 0;
  /// Whether a chunk's file is read in many parts.
  bool is_read_in_parts = false;
};

[[nodiscard]] std::shared_ptr<const ChunkFinder> zarr_chunks(ZarrFolder folder, ZarrFiling filing);

}  // namespace tenspect
