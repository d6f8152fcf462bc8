#include "formats/hdf5/hdf5_chunks.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect::hdf5 {
namespace {

/// The numbers that The HDF Group has registered.
enum FilterId : std::int16_t {
  kDeflate = 1,
  kShuffle = 2,
  kFletcher32 = 3,
  /// Szip, N-bit and scale-offset end the library's own.
  kLastBuiltIn = 6,
  kBzip2 = 307,
  kLzf = 32000,
  kBlosc = 32001,
  kLz4 = 32004,
  kBitshuffle = 32008,
  kZstd = 32015,
};

/// Each request opens the file again, which costs as much as decoding a tenth of this.
constexpr std::int64_t kLeastLibraryReadBytes = kMiB;

/// Null unless we decode it.
ChunkStep step_for(const Filter& filter) {
  const auto parameter = [&](std::size_t position) {
    return static_cast<std::size_t>(
        position < filter.parameters.size() ? filter.parameters[position] : 0);
  };
  switch (filter.id) {
    case kDeflate:
      return decompress_step(Codec::Zlib);
    case kShuffle:
      return unshuffle_step(parameter(0));
    case kFletcher32:
      return checksum_step(Checksum::Fletcher32, ChecksumPlace::End);
    case kBzip2:
      return decompress_step(Codec::Bzip2);
    case kLzf:
      return decompress_step(Codec::Lzf);
    case kBlosc:
      return decompress_step(Codec::Blosc);
    case kLz4:
      return blocked_lz4_step();
    case kZstd:
      return decompress_step(Codec::Zstd);
    case kBitshuffle: {
      // After its version come the width, the block's size and the codec.
      const std::size_t codec = parameter(4);
      if (parameter(2) == 0 || codec == 1 || codec > 3) {
        return nullptr;
      }
      return bitshuffle_step(
          parameter(2), parameter(3),
          codec == 0 ? std::nullopt : std::optional(codec == 2 ? Codec::Lz4Block : Codec::Zstd));
    }
    default:
      return nullptr;
  }
}

/// Reads a large index only when a value is wanted.
class IndexedChunks final : public ChunkFinder {
 public:
  IndexedChunks(Dataset dataset, SourcePtr file, const Shape& chunk)
      : file_(std::move(file)),
        path_(std::move(dataset.path)),
        cells_(Layout::contiguous(cell_counts(dataset.records.shape, chunk))),
        places_(std::move(dataset.places)),
        is_listed_(!places_.empty() || dataset.storing == Storing::Absent) {}

  [[nodiscard]] std::optional<SavedChunk> find(const Index& cell) const override {
    if (const std::lock_guard lock(mutex_); !is_listed_) {
      places_ = list_chunks(*file_, path_);
      is_listed_ = true;
    }
    const std::int64_t number = cells_.position_of(cell);
    const auto place = std::ranges::lower_bound(places_, number, {}, &ChunkPlace::cell);
    if (place == places_.end() || place->cell != number) {
      return std::nullopt;
    }
    file_->require_range(place->offset_bytes, place->size_bytes);
    return SavedChunk{{file_, place->offset_bytes, place->size_bytes},
                      static_cast<std::uint32_t>(place->skipped_filters)};
  }

  [[nodiscard]] Access access() const override { return file_->access(); }

 private:
  SourcePtr file_;
  std::string path_;
  Layout cells_;
  mutable std::mutex mutex_;
  mutable std::vector<ChunkPlace> places_;
  mutable bool is_listed_;
};

/// The records of one box, which the library decodes each time that they are read.
class LibraryBox final : public Source {
 public:
  LibraryBox(SourcePtr file, std::string path, Box box, std::int64_t record_bytes)
      : file_(std::move(file)),
        path_(std::move(path)),
        box_(std::move(box)),
        size_bytes_(checked_multiply(box_.element_count(), record_bytes)) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    memory_source(read_box_of(*file_, path_, box_, size_bytes_))->read(offset_bytes, out);
  }

  SourcePtr file_;
  std::string path_;
  Box box_;
  std::int64_t size_bytes_;
};

class LibraryChunks final : public ChunkFinder {
 public:
  LibraryChunks(const Dataset& dataset, SourcePtr file, Shape chunk)
      : file_(std::move(file)),
        path_(dataset.path),
        chunk_(std::move(chunk)),
        record_bytes_(dataset.records.record_bytes) {}

  [[nodiscard]] std::optional<SavedChunk> find(const Index& cell) const override {
    Box box{cell, chunk_};
    std::ranges::transform(cell, chunk_, box.start.begin(), std::multiplies<>());
    return SavedChunk{
        whole(std::make_shared<LibraryBox>(file_, path_, std::move(box), record_bytes_))};
  }

 private:
  SourcePtr file_;
  std::string path_;
  Shape chunk_;
  std::int64_t record_bytes_;
};

/// Whole chunks, if there are any, that are worth a request together.
Shape library_box_of(const Dataset& dataset) {
  const Shape& shape = dataset.records.shape;
  Shape box = dataset.chunk.empty() ? Shape(shape.size(), 1) : dataset.chunk;
  static_cast<void>(cell_counts(shape, box));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (box[axis] < shape[axis] &&
           element_count_of(box) < kLeastLibraryReadBytes / dataset.records.record_bytes) {
      box[axis] = std::min(2 * box[axis], shape[axis]);
    }
  }
  return box;
}

}  // namespace

ChunkedArray chunked_array_of(Dataset dataset, const SourcePtr& file) {
  ChunkedArray array{dataset.records, dataset.chunk};
  array.fill = dataset.fill;
  array.unreadable_reason = dataset.unreadable_reason;
  if (dataset.storing == Storing::Unreadable) {
    return array;
  }
  const bool needs_library = dataset.storing == Storing::ByLibrary ||
                             std::ranges::any_of(dataset.filters, [](const Filter& filter) {
                               return filter.id > kFletcher32 && filter.id <= kLastBuiltIn;
                             });
  for (const Filter& filter : dataset.filters) {
    const ChunkStep& step = *array.steps.insert(array.steps.begin(), step_for(filter));
    if (needs_library ? filter.id > kLastBuiltIn : !step) {
      array.unreadable_reason =
          fmt::format("the HDF5 filter {}{} is not read{}", filter.id,
                      filter.name.empty() ? "" : " (" + printable(filter.name) + ")",
                      step ? " together with a filter or a type that needs libhdf5" : "");
    }
  }
  if (needs_library) {
    array.chunk = library_box_of(dataset);
    array.steps = {whole_chunk_step()};
    array.finder = std::make_shared<LibraryChunks>(dataset, file, array.chunk);
  } else {
    array.chunk = dataset.storing == Storing::Absent ? dataset.records.shape : dataset.chunk;
    array.finder = std::make_shared<IndexedChunks>(std::move(dataset), file, array.chunk);
  }
  return array;
}

}  // namespace tenspect::hdf5
