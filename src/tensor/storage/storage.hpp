#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/source.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A copy from a device has a fixed cost of about 10 µs, in which PCIe moves 256 KiB. At this size
/// that is 6% of the copy.
inline constexpr std::int64_t kDeviceCopyBytes = std::int64_t{4} << 20;

/// How far values may lie from those that they were rounded from: `relative * |x| + absolute`, and
/// for quantised values some steps more.
struct Rounding {
  double relative = 0;
  double absolute = 0;
  /// Float32, numbered as the values are: the distance between the codes around each. May be null.
  std::shared_ptr<const Storage> steps;
  /// Rounding to nearest is off by half a step. A quantiser that clips, or that searches for its
  /// scales, is held to this largest error and this root mean square, in steps.
  double most_steps = 0.5;
  double rms_steps = 0.5;
  /// Whether it always searches. If not, errors past one step pass only where a search shows.
  bool is_searched = false;
};

/// Where the chunks that are decoded whole begin along each axis of a view: at `n * extent -
/// phase`.
struct ChunkGrid {
  Shape extent;
  Index phase;
};

/// A numbered run of elements that a `Layout` indexes. Immutable, and safe from any thread.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage(Storage&&) = delete;
  Storage& operator=(const Storage&) = delete;
  Storage& operator=(Storage&&) = delete;
  virtual ~Storage() = default;

  [[nodiscard]] virtual std::int64_t element_count() const = 0;
  /// Of each element that `gather` writes; 0 if it writes none.
  [[nodiscard]] virtual std::size_t width_bytes() const = 0;

  /// Writes the elements that `view` picks to `out`: unpacked, row-major and with no gaps.
  /// `view` is not empty and lies inside the storage.
  virtual void gather(const Layout& view, std::byte* out) const = 0;
  /// The same for `count` neighbours, without the cost of making a `Layout` where it is overridden.
  virtual void gather_run(std::int64_t first, std::int64_t count, std::byte* out) const {
    gather({{count}, {1}, first}, out);
  }

  /// Adds to `plan` what `gather` would read of remote files, and reads nothing itself. A storage
  /// that reads from another forwards it.
  virtual void prefetch(const Layout& /*view*/, ReadPlan& /*plan*/) const {}

  /// Strides that tell how far apart the elements of `view` really lie, to plan tiles by.
  [[nodiscard]] virtual Strides access_strides(const Layout& view) const { return view.strides(); }
  /// Set if reading any element decodes a whole chunk, so that tiles should follow the grid.
  [[nodiscard]] virtual std::optional<ChunkGrid> chunk_grid(const Layout& /*view*/) const {
    return std::nullopt;
  }
  [[nodiscard]] virtual Access access() const { return Access::Random; }

  /// The saved bytes whose start is position 0; null if the elements are computed, or lie
  /// on a device.
  /// Tensors share a storage when their ranges have the same source, offset and size.
  [[nodiscard]] virtual const ByteRange* saved_bytes() const { return nullptr; }

  /// Fills `out` with the blocks of a quantised dtype from block `first` on, little-endian.
  /// Throws `Error` if the elements are computed.
  virtual void read_blocks(std::int64_t first, std::span<std::byte> out) const;

  /// Set if the tensor's dtype does not tell how coarse the values are, as after dequantisation.
  [[nodiscard]] virtual std::optional<Rounding> rounding() const { return std::nullopt; }

  /// Why `gather` would fail, as a phrase such as "strings have no numeric values"; else empty.
  [[nodiscard]] virtual std::string unreadable_reason() const { return {}; }
};

/// Throws `Error` if `tensor` has an `unreadable_reason`.
[[nodiscard]] const Storage& readable_storage(const Tensor& tensor);

/// Null for a `NotInit` tensor and for computed elements.
[[nodiscard]] const ByteRange* saved_bytes_of(const Tensor& tensor);

}  // namespace tenspect
