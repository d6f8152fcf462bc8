#include "tensor/storage/saved_storage.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/dequantise.hpp"
#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/strided_reading.hpp"

namespace tenspect {
namespace {

/// A plan would fetch a gap this short in any case, and spanning it keeps the ranges few.
constexpr std::int64_t kAnnouncedGapBytes = 64 * kKiB;

void flip_float_signs(std::span<std::byte> bytes, std::size_t first_byte, std::size_t step_bytes) {
  for (std::size_t at = first_byte; at < bytes.size(); at += step_bytes) {
    bytes[at] ^= std::byte{0x80};
  }
}

void negate_integers(std::span<std::byte> bytes, std::size_t width_bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += width_bytes) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], width_bytes);
    bits = 0 - bits;
    std::memcpy(&bytes[at], &bits, width_bytes);
  }
}

class SavedStorage final : public Storage {
 public:
  SavedStorage(DType dtype, ByteRange bytes, Encoding encoding)
      : bytes_(std::move(bytes)), dtype_(dtype), encoding_(encoding) {}

  [[nodiscard]] std::int64_t element_count() const override {
    const DTypeInfo& info = info_of(dtype_);
    return checked_multiply(bytes_.size_bytes / info.block_bytes, info.block_elements);
  }
  [[nodiscard]] std::size_t width_bytes() const override { return unpacked_width(dtype_); }

  void gather(const Layout& view, std::byte* out) const override {
    const auto read = [this](std::int64_t first, std::int64_t count, std::byte* run) {
      gather_run(first, count, run);
    };
    gather_runs(read, access(), width_bytes(), view, out);
  }

  void gather_run(std::int64_t first, std::int64_t count, std::byte* out) const override {
    is_packed(dtype_) ? read_packed(first, count, out) : read_plain(first, count, out);
  }

  void prefetch(const Layout& view, ReadPlan& plan) const override {
    const DTypeInfo& info = info_of(dtype_);
    const std::int64_t gap = kAnnouncedGapBytes / info.block_bytes * info.block_elements;
    for_each_span(view, gap, [&](std::int64_t first, std::int64_t count) {
      const std::int64_t block = first / info.block_elements;
      const std::int64_t end = divide_rounding_up(first + count, info.block_elements);
      bytes_.prefetch(block * info.block_bytes, (end - block) * info.block_bytes, plan);
    });
  }

  [[nodiscard]] Access access() const override { return bytes_.source->access(); }
  [[nodiscard]] const ByteRange* saved_bytes() const override {
    return access() == Access::Device ? nullptr : &bytes_;
  }

  void read_blocks(std::int64_t first, std::span<std::byte> out) const override {
    const std::int64_t block_bytes = info_of(dtype_).block_bytes;
    bytes_.source->read(bytes_.offset_bytes + first * block_bytes, out);
    if (kind_of(dtype_) == DTypeKind::Quantised && encoding_.byte_order == ByteOrder::Big) {
      swap_block_bytes(dtype_, out.data(), out.size() / block_bytes);
    }
  }

 private:
  void read_plain(std::int64_t first, std::int64_t count, std::byte* out) const {
    const std::int64_t width = info_of(dtype_).block_bytes;
    const std::span bytes(out, static_cast<std::size_t>(count * width));
    bytes_.source->read(bytes_.offset_bytes + first * width, bytes);
    const auto part_width = [this] { return unpacked_width(part_dtype(dtype_)); };
    if (encoding_.byte_order == ByteOrder::Big) {
      swap_bytes(bytes, part_width());
    }
    if (encoding_.negated) {
      is_integer(dtype_) ? negate_integers(bytes, part_width())
                         : flip_float_signs(bytes, part_width() - 1, part_width());
    }
    if (encoding_.conjugated && kind_of(dtype_) == DTypeKind::Complex) {
      flip_float_signs(bytes, 2 * part_width() - 1, 2 * part_width());
    }
  }

  void read_packed(std::int64_t first, std::int64_t count, std::byte* out) const {
    // A file's blocks are decoded while they are in the second-level cache.
    const std::int64_t step_elements = access() == Access::Device ? kDeviceCopyBytes : 64 * kKiB;
    const std::int64_t block_elements = info_of(dtype_).block_elements;
    const auto width = static_cast<std::int64_t>(unpacked_width(dtype_));
    while (count > 0) {
      const std::int64_t skipped = first % block_elements;
      const std::int64_t taken = std::min(count, step_elements - skipped);
      const std::int64_t blocks = divide_rounding_up(skipped + taken, block_elements);
      if (blocks * block_elements == taken && reinterpret_cast<std::uintptr_t>(out) % width == 0) {
        unpack_blocks(first / block_elements, blocks, out);
      } else {
        const Scratch elements(static_cast<std::size_t>(blocks * block_elements * width));
        unpack_blocks(first / block_elements, blocks, elements.data());
        std::memcpy(out, elements.data() + skipped * width,
                    static_cast<std::size_t>(taken * width));
      }
      first += taken;
      count -= taken;
      out += taken * width;
    }
  }

  void unpack_blocks(std::int64_t first, std::int64_t count, std::byte* out) const {
    const Scratch packed(static_cast<std::size_t>(count * info_of(dtype_).block_bytes));
    read_blocks(first, packed.bytes());
    if (kind_of(dtype_) != DTypeKind::Quantised) {
      unpack_bits(dtype_, packed.bytes(), out);
      return;
    }
    dequantise(dtype_, packed.data(), static_cast<std::size_t>(count),
               reinterpret_cast<float*>(out));
  }

  ByteRange bytes_;
  DType dtype_;
  Encoding encoding_;
};

class UnreadableStorage final : public Storage {
 public:
  UnreadableStorage(std::string reason, ByteRange bytes)
      : reason_(std::move(reason)), bytes_(std::move(bytes)) {}

  /// Any layout may be planned over it, since none is ever read.
  [[nodiscard]] std::int64_t element_count() const override {
    return std::numeric_limits<std::int64_t>::max();
  }
  [[nodiscard]] std::size_t width_bytes() const override { return 0; }
  void gather(const Layout& /*view*/, std::byte* /*out*/) const override { fail("{}", reason_); }
  [[nodiscard]] const ByteRange* saved_bytes() const override {
    return bytes_.source ? &bytes_ : nullptr;
  }
  [[nodiscard]] std::string unreadable_reason() const override { return reason_; }

 private:
  std::string reason_;
  ByteRange bytes_;
};

/// Empty if values of `dtype` can be decoded.
std::string missing_decoder(DType dtype, const Encoding& encoding) {
  if (dtype == DType::Opaque) {
    return "its type has no numeric values";
  }
  if (kind_of(dtype) == DTypeKind::Quantised) {
    return can_dequantise(dtype) ? "" : fmt::format("{} blocks are not decoded", name_of(dtype));
  }
  if (is_packed(dtype) && info_of(dtype).block_bytes > 1) {
    return fmt::format("the bit order of packed {} is not specified", name_of(dtype));
  }
  if (encoding.negated && !is_integer(dtype) && unpacked_width(dtype) == 1) {
    return fmt::format("a negated view of {} is not decoded", name_of(dtype));
  }
  return {};
}

}  // namespace

std::shared_ptr<const Storage> saved_storage(DType dtype, ByteRange bytes, Encoding encoding) {
  if (std::string reason = missing_decoder(dtype, encoding); !reason.empty()) {
    return unreadable_storage(std::move(reason), std::move(bytes));
  }
  return std::make_shared<SavedStorage>(dtype, std::move(bytes), encoding);
}

std::shared_ptr<const Storage> unreadable_storage(std::string reason, ByteRange bytes) {
  return std::make_shared<UnreadableStorage>(std::move(reason), std::move(bytes));
}

}  // namespace tenspect
