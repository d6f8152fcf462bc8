#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "layout/tiling.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

/// A chunk that can only be read whole.
struct EncodedChunk {
  /// Writes the elements of the chunk's box to `out`: unpacked, row-major and little-endian.
  std::function<void(std::span<std::byte> out, std::span<std::byte> work)> decode;
  /// The size of `work`.
  std::int64_t work_bytes = 0;
};

/// A tensor, in the shape of the chunk's box, if any part of it can be read by itself.
using ChunkContent = std::variant<Tensor, EncodedChunk>;

/// Boxes that cover a shape without overlapping, and may stick out of it. Safe from any thread.
class ChunkSet {
 public:
  using Visitor = std::function<void(std::int64_t number, const Box& chunk)>;

  ChunkSet() = default;
  ChunkSet(const ChunkSet&) = delete;
  ChunkSet(ChunkSet&&) = delete;
  ChunkSet& operator=(const ChunkSet&) = delete;
  ChunkSet& operator=(ChunkSet&&) = delete;
  virtual ~ChunkSet() = default;

  /// Visits each chunk that has elements of `box`.
  virtual void for_each_in(const Box& box, const Visitor& visit) const = 0;
  [[nodiscard]] virtual ChunkContent open(std::int64_t number) const = 0;
  /// Adds to `plan` what reading `box` would fetch. It may read an index to learn that.
  virtual void prefetch(const Box& box, ReadPlan& plan) const = 0;
  /// The extents of every chunk, if tiles had better follow them.
  [[nodiscard]] virtual std::optional<Shape> grid() const { return std::nullopt; }
  [[nodiscard]] virtual Access access() const { return Access::Random; }
};

/// The row-major elements of `shape`, from its chunks. `dtype` is not packed. A chunk that a read
/// takes only part of stays decoded until the rest has been read: see `ChunkCache`.
[[nodiscard]] std::shared_ptr<const Storage> chunked_storage(
    DType dtype, Shape shape, std::unique_ptr<const ChunkSet> chunks);

}  // namespace tenspect
