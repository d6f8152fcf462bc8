#include "formats/zarr/zarr_chunks.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kShardEntryBytes = 16;
constexpr Limit kShardIndexLimit{"index size in bytes of a Zarr shard", 64 * kMiB};
/// A pass comes back to each shard of a band, so their indexes are kept. An open file counts as
/// `kOpenShardBytes` more.
constexpr std::int64_t kKeptShardsBytes = 4 * kMiB;
constexpr std::int64_t kOpenShardBytes = kKiB;

ByteRange index_range_of(const ZarrSharding& sharding, const ByteRange& shard) {
  const std::int64_t size_bytes =
      checked_add(checked_multiply(element_count_of(sharding.counts), kShardEntryBytes),
                  sharding.has_checksum ? 4 : 0);
  require_within(kShardIndexLimit, size_bytes);
  if (size_bytes > shard.size_bytes) {
    fail("its shard is cut off: it has {}, and its index alone takes {}",
         count_text(shard.size_bytes, "byte"), count_text(size_bytes));
  }
  return {shard.source,
          shard.offset_bytes + (sharding.is_index_at_end ? shard.size_bytes - size_bytes : 0),
          size_bytes};
}

class ZarrChunks final : public ChunkFinder {
 public:
  ZarrChunks(ZarrFolder folder, ZarrFiling filing)
      : folder_(std::move(folder)), filing_(std::move(filing)) {}

  [[nodiscard]] std::optional<SavedChunk> find(const Index& cell) const override {
    const auto [name, entries] = place_of(cell);
    if (!filing_.is_read_in_parts) {
      const SourcePtr source = folder_.open(name);
      return source ? std::optional(SavedChunk{whole(source)}) : std::nullopt;
    }
    const std::lock_guard lock(mutex_);
    OpenFile& file = open_file(name);
    if (!file.source) {
      return std::nullopt;
    }
    ByteRange bytes = whole(file.source);
    for (std::size_t level = 0; level < entries.size(); ++level) {
      const ByteOrder order = filing_.shardings[level].index_order;
      const char* const entry = &index_of(file, level, bytes)[entries[level] * kShardEntryBytes];
      const auto offset = load<std::int64_t>(entry, order);
      const auto size = load<std::int64_t>(entry + 8, order);
      if (offset == -1 && size == -1) {
        return std::nullopt;
      }
      if (offset < 0 || size < 0 || size > bytes.size_bytes - offset) {
        fail("its shard is damaged: the index puts {} bytes at {}, of {}", size, offset,
             bytes.size_bytes);
      }
      bytes = {bytes.source, bytes.offset_bytes + offset, size};
    }
    return SavedChunk{std::move(bytes)};
  }

  void prefetch(const std::vector<Index>& cells, ReadPlan& plan) const override {
    if (filing_.shardings.empty()) {
      const auto expected_bytes = static_cast<std::int64_t>(filing_.chunk_bytes * 1.01) + kKiB;
      for (const Index& cell : cells) {
        folder_.store->prefetch(folder_.key + place_of(cell).name, expected_bytes, plan);
      }
      return;
    }
    // The shards' sizes side by side, then their indexes, and then the chunks.
    std::set<std::string> names;
    for (const Index& cell : cells) {
      names.insert(place_of(cell).name);
    }
    ReadPlan sizes;
    for (const std::string& name : names) {
      folder_.store->prefetch(folder_.key + name, 1, sizes);
    }
    ReadPlan indexes;
    for (const std::string& name : names) {
      const std::lock_guard lock(mutex_);
      if (const OpenFile& file = open_file(name); file.source && file.indexes.empty()) {
        index_range_of(filing_.shardings[0], whole(file.source)).prefetch(indexes);
      }
    }
    ChunkFinder::prefetch(cells, plan);
  }

 private:
  struct Place {
    std::string name;
    /// In the index of each level.
    std::vector<std::int64_t> entries;
  };

  struct OpenFile {
    SourcePtr source;
    /// By level, and by where that shard starts.
    std::map<std::pair<std::size_t, std::int64_t>, std::string> indexes;
  };

  [[nodiscard]] Place place_of(const Index& stored_cell) const {
    Index cell = stored_cell;
    std::ranges::transform(filing_.axes, cell.begin(),
                           [&](auto axis) { return stored_cell[axis]; });
    Place place{filing_.has_prefix ? "c"
                : cell.empty()     ? "0"
                                   : "",
                std::vector<std::int64_t>(filing_.shardings.size())};
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      for (std::size_t level = place.entries.size(); level-- > 0;) {
        const ZarrSharding& sharding = filing_.shardings[level];
        place.entries[level] += cell[axis] % sharding.counts[axis] * sharding.entry_strides[axis];
        cell[axis] /= sharding.counts[axis];
      }
      place.name.append(place.name.empty() ? 0 : 1, filing_.separator) +=
          std::to_string(cell[axis]);
    }
    return place;
  }

  /// This and the next need the lock.
  OpenFile& open_file(const std::string& name) const {
    if (const auto found = files_.find(name); found != files_.end()) {
      return found->second;
    }
    if (kept_bytes_ > kKeptShardsBytes) {
      files_.clear();
      kept_bytes_ = 0;
    }
    kept_bytes_ += kOpenShardBytes;
    return files_.emplace(name, OpenFile{folder_.open(name)}).first->second;
  }

  const std::string& index_of(OpenFile& file, std::size_t level, const ByteRange& shard) const {
    const ZarrSharding& sharding = filing_.shardings[level];
    std::string& index = file.indexes[{level, shard.offset_bytes}];
    if (index.empty()) {
      const ByteRange range = index_range_of(sharding, shard);
      std::string bytes = range.source->read_string(range.offset_bytes, range.size_bytes);
      if (sharding.has_checksum) {
        checksum_step(Checksum::Crc32c, ChecksumPlace::End)(bytes_of(bytes), {});
      }
      index = std::move(bytes);
      kept_bytes_ += range.size_bytes;
    }
    return index;
  }

  ZarrFolder folder_;
  ZarrFiling filing_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, OpenFile> files_;
  mutable std::int64_t kept_bytes_ = 0;
};

}  // namespace

SourcePtr ZarrFolder::open(const std::string& name) const {
  SourcePtr source = store->open_if_present(key + name);
  if (source && !top.empty() && !store->resolve(key + name).starts_with(resolved_top)) {
    require_beside(*store, top, key + name);
  }
  return source;
}

std::shared_ptr<const ChunkFinder> zarr_chunks(ZarrFolder folder, ZarrFiling filing) {
  return std::make_shared<ZarrChunks>(std::move(folder), std::move(filing));
}

}  // namespace tenspect
