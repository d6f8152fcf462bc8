#include "tensor/storage/packed_codes.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/computed_storage.hpp"

namespace tenspect {
namespace {

class PackedCodes final : public ComputedStorage {
 public:
  PackedCodes(Tensor words, const CodePacking& packing, Shape shape)
      : ComputedStorage(DType::UInt8, std::move(shape)),
        words_(std::move(words)),
        packing_(packing),
        word_bytes_(static_cast<std::int64_t>(unpacked_width(words_.dtype()))) {}

  [[nodiscard]] Access access() const override {
    return words_.handle().is_existing() ? words_.handle().get()->access() : Access::Random;
  }
  [[nodiscard]] std::string unreadable_reason() const override {
    return words_.unreadable_reason();
  }

 private:
  /// The words with the codes of `box`.
  [[nodiscard]] Box words_box(const Box& box) const {
    const std::size_t axis = packing_.axis;
    const bool is_along_rows = axis + 1 == shape().size();
    // Along a row, codes are unpacked in whole octets.
    const std::int64_t first = box.start[axis] - (is_along_rows ? box.start[axis] % 8 : 0);
    const std::int64_t end = box.start[axis] + box.extent[axis];
    Box held = box;
    held.start[axis] = first * packing_.bits / 8 / word_bytes_;
    held.extent[axis] = words_for_codes(end, packing_.bits, words_.dtype()) - held.start[axis];
    return held;
  }

  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    prefetch_box(words_, words_box(box), plan);
  }

  void fill(const Box& box, std::byte* out) const override {
    const bool is_along_rows = packing_.axis + 1 == shape().size();
    const Box held = words_box(box);
    const auto size_bytes = static_cast<std::size_t>(held.element_count() * word_bytes_);
    const Scratch words(size_bytes + 2 * kOctetSlackBytes);
    read_box(words_, held, words.data());
    std::memset(words.data() + size_bytes, 0, 2 * kOctetSlackBytes);
    is_along_rows ? unpack_rows(box, held, words.data(), out)
                  : unpack_columns(box, held, words.as<std::uint32_t>().data(), out);
  }

  void unpack_rows(const Box& box, const Box& held, const std::byte* words, std::byte* out) const {
    const std::int64_t count = box.extent.back();
    const std::int64_t lead = box.start.back() % 8;
    const auto octets = static_cast<std::size_t>(divide_rounding_up(lead + count, 8));
    const bool is_whole = lead == 0 && count % 8 == 0;
    const Scratch row(is_whole ? 0 : octets * 8);
    const std::int64_t skipped_bytes =
        box.start.back() / 8 * packing_.bits - held.start.back() * word_bytes_;
    for (std::int64_t i = 0, rows = box.element_count() / count; i < rows; ++i) {
      unpack_octets(packing_.bits, packing_.order,
                    words + i * held.extent.back() * word_bytes_ + skipped_bytes, octets,
                    is_whole ? out + i * count : row.data());
      if (!is_whole) {
        std::memcpy(out + i * count, row.data() + lead, static_cast<std::size_t>(count));
      }
    }
  }

  void unpack_columns(const Box& box, const Box& held, const std::uint32_t* words,
                      std::byte* out) const {
    const std::size_t axis = packing_.axis;
    const std::int64_t columns =
        std::accumulate(box.extent.begin() + static_cast<std::ptrdiff_t>(axis) + 1,
                        box.extent.end(), std::int64_t{1}, std::multiplies());
    for (std::int64_t i = 0, rows = box.element_count() / columns; i < rows; ++i) {
      const std::int64_t bit = (box.start[axis] + i % box.extent[axis]) * packing_.bits;
      const std::int64_t word_row =
          i / box.extent[axis] * held.extent[axis] + bit / 32 - held.start[axis];
      const std::uint32_t* const low = words + word_row * columns;
      const auto shift = static_cast<int>(bit % 32);
      extract_codes(
          packing_.bits, shift, low, shift + packing_.bits > 32 ? low + columns : low,
          {reinterpret_cast<std::uint8_t*>(out) + i * columns, static_cast<std::size_t>(columns)});
    }
  }

  [[nodiscard]] Strides fill_strides() const override {
    return Layout::contiguous(shape()).strides();
  }

  Tensor words_;
  CodePacking packing_;
  std::int64_t word_bytes_;
};

}  // namespace

std::int64_t words_for_codes(std::int64_t count, int bits, DType dtype) {
  return divide_rounding_up(checked_multiply(count, bits),
                            8 * static_cast<std::int64_t>(unpacked_width(dtype)));
}

Tensor unpacked_codes(const Tensor& words, const CodePacking& packing) {
  const DType dtype = words.dtype();
  if (dtype == DType::Opaque || is_packed(dtype) || packing.axis >= words.rank() ||
      (packing.axis + 1 < words.rank() && unpacked_width(dtype) != 4)) {
    fail("{} {} cannot hold packed codes", words.dtype_name(), list_text(words.shape()));
  }
  const std::int64_t needed = words_for_codes(packing.count, packing.bits, dtype);
  if (words.shape()[packing.axis] != needed) {
    fail("{} of {} bits take {} of {} along axis {}, but the shape is {}",
         count_text(packing.count, "code"), packing.bits, count_text(needed, "word"),
         name_of(dtype), packing.axis, list_text(words.shape()));
  }
  Shape shape = words.shape();
  shape[packing.axis] = packing.count;
  const std::shared_ptr<const Storage> storage =
      std::make_shared<PackedCodes>(words, packing, shape);
  return {DType::UInt8, Layout::contiguous(std::move(shape)), Existing{storage}};
}

}  // namespace tenspect
