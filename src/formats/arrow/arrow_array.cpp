#include "formats/arrow/arrow_array.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <mutex>
#include <utility>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/spill.hpp"
#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/progress.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// A column of masks or of padding compresses several hundred times.
constexpr std::int64_t kArrowDecodedFactor = 1024;
constexpr Limit kArrowDecodedLimit{"decoded Arrow bytes, beyond 1,024 times the file's size", kGiB};
constexpr Limit kArrowDictionaryLimit{"bytes of an Arrow dictionary", kGiB};

/// Long enough for a read to cost more in copying than in its system call.
constexpr std::int64_t kArrowWindowBytes = 64 * kKiB;

// The buffers of an array.
constexpr std::size_t kValidityBuffer = 0;
/// Values, offsets, indices or views.
constexpr std::size_t kEntryBuffer = 1;
constexpr std::size_t kFirstTextBuffer = 2;

/// A compressed buffer starts with its full size, or with -1 if it was left as it is.
ByteRange decompressed_buffer(Codec codec, ByteRange stored, DecodingBudget& budget) {
  constexpr std::int64_t kPrefixBytes = sizeof(std::int64_t);
  if (stored.size_bytes == 0) {
    return stored;
  }
  const std::string prefix = stored.source->read_string(stored.offset_bytes, kPrefixBytes);
  const auto size_bytes = load<std::int64_t>(prefix.data());
  if (stored.size_bytes < kPrefixBytes || size_bytes < -1) {
    fail("the file is damaged: a compressed buffer has no valid size");
  }
  stored.offset_bytes += kPrefixBytes;
  stored.size_bytes = size_bytes == 0 ? 0 : stored.size_bytes - kPrefixBytes;
  if (size_bytes <= 0) {
    return stored;
  }
  budget.spend(size_bytes);
  Spill spill(size_bytes);
  decompress_in_pieces(codec, std::move(stored),
                       [&](std::span<const std::byte> piece) { spill.append(piece); });
  return std::move(spill).finish();
}

void require_in_buffer(const ByteRange& buffer, std::int64_t offset_bytes,
                       std::int64_t size_bytes) {
  if (offset_bytes < 0 || size_bytes < 0 || size_bytes > buffer.size_bytes - offset_bytes) {
    fail("the file is damaged: {} at byte {} do not fit a buffer of {}",
         count_text(size_bytes, "byte"), offset_bytes, count_text(buffer.size_bytes));
  }
}

/// An array's numbers, decoded by the first read: a listing, or a run that leaves the column out,
/// then does not pay for them.
class DeferredNumbers final : public Source {
 public:
  /// `dtype` holds every value.
  DeferredNumbers(const ArrowArray& array, DType dtype, std::shared_ptr<DecodingBudget> budget)
      : field_(*array.field), array_(array), dtype_(dtype), budget_(std::move(budget)) {
    array_.field = &field_;
  }

  [[nodiscard]] std::int64_t size_bytes() const override {
    return packed_bytes(dtype_, array_.length);
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    {
      const std::scoped_lock lock(mutex_);
      if (!decoded_.source) {
        decoded_ = ArrayCursor(array_, *budget_).decoded(dtype_).value();
      }
    }
    decoded_.source->read(decoded_.offset_bytes + offset_bytes, out);
  }

  ArrowField field_;
  ArrowArray array_;
  DType dtype_;
  std::shared_ptr<DecodingBudget> budget_;
  mutable std::mutex mutex_;
  mutable ByteRange decoded_;
};

}  // namespace

void DecodingBudget::require_room(std::int64_t size_bytes) const {
  require_within(kArrowDecodedLimit,
                 size_bytes - checked_multiply(kArrowDecodedFactor, file_bytes_));
}

void DecodingBudget::spend(std::int64_t size_bytes) {
  require_room(size_bytes);  // So that the sum cannot overflow.
  require_room(spent_bytes_ += size_bytes);
}

ArrayCursor::ArrayCursor(const ArrowArray& array, DecodingBudget& budget)
    : array_(&array), budget_(&budget), windows_(array.buffers.size()) {}

const ByteRange& ArrayCursor::buffer(std::size_t number) {
  if (number >= windows_.size()) {
    fail("the file is damaged: there is no buffer {}", number);
  }
  ByteRange& range = windows_[number].range;
  if (!range.source) {
    const ByteRange& stored = array_->buffers[number];
    range = array_->codec ? decompressed_buffer(*array_->codec, stored, *budget_) : stored;
  }
  return range;
}

const char* ArrayCursor::bytes_at(std::size_t number, std::int64_t offset_bytes,
                                  std::int64_t size_bytes) {
  const ByteRange& range = buffer(number);
  require_in_buffer(range, offset_bytes, size_bytes);
  Window& window = windows_[number];
  if (offset_bytes < window.offset_bytes ||
      offset_bytes + size_bytes > window.offset_bytes + std::ssize(window.bytes)) {
    throw_if_cancelled();
    window.offset_bytes = offset_bytes;
    window.bytes = range.source->read_string(
        range.offset_bytes + offset_bytes,
        std::clamp(kArrowWindowBytes, size_bytes, range.size_bytes - offset_bytes));
  }
  return window.bytes.data() + (offset_bytes - window.offset_bytes);
}

bool ArrayCursor::bit_at(std::size_t number, std::int64_t entry) {
  return (load<std::uint8_t>(bytes_at(number, entry / 8, 1)) >> (entry % 8) & 1) != 0;
}

bool ArrayCursor::is_null(std::int64_t entry) {
  return field().kind == ArrowKind::Null || (has_nulls() && !bit_at(kValidityBuffer, entry));
}

std::int64_t ArrayCursor::integer_at(std::int64_t entry, DType dtype) {
  const auto width = static_cast<std::int64_t>(unpacked_width(dtype));
  std::int64_t value = 0;
  std::memcpy(&value, bytes_at(kEntryBuffer, checked_multiply(entry, width), width), width);
  const bool is_negative = kind_of(dtype) == DTypeKind::Signed && (value >> (8 * width - 1)) != 0;
  if (is_negative || value < 0) {
    fail("the file is damaged: an offset or an index is negative");
  }
  return value;
}

std::int64_t ArrayCursor::start_of(std::int64_t entry) {
  const std::int64_t start = field().kind == ArrowKind::List ? integer_at(entry, field().dtype)
                             : field().kind == ArrowKind::FixedList
                                 ? checked_multiply(entry, field().list_size)
                                 : entry;
  if (field().kind != ArrowKind::Struct && start > array_->children.front().length) {
    fail("the file is damaged: a list reaches value {} of {}", start,
         array_->children.front().length);
  }
  return start;
}

std::size_t ArrayCursor::dictionary_entry_at(std::int64_t entry) {
  const std::int64_t index = integer_at(entry, field().index_dtype);
  if (index >= std::ssize(array_->dictionary->is_null)) {
    fail("the file is damaged: index {} is outside a dictionary of {}", index,
         count_text(std::ssize(array_->dictionary->is_null), "value"));
  }
  return static_cast<std::size_t>(index);
}

std::optional<std::string> ArrayCursor::text_at(std::int64_t entry) {
  if (is_null(entry)) {
    return std::nullopt;
  }
  if (const ArrowDictionary* const dictionary = array_->dictionary.get()) {
    const std::size_t index = dictionary_entry_at(entry);
    const std::size_t start = index == 0 ? 0 : dictionary->ends[index - 1];
    return dictionary->is_null[index]
               ? std::nullopt
               : std::optional(dictionary->bytes.substr(start, dictionary->ends[index] - start));
  }
  if (field().kind == ArrowKind::Text) {
    const std::int64_t start = integer_at(entry, field().dtype);
    const std::int64_t size = integer_at(entry + 1, field().dtype) - start;
    const char* const text = bytes_at(kFirstTextBuffer, start, size);
    return std::string(text, size);
  }
  // A view is a size and then up to 12 bytes, or a size, a prefix, a buffer and an offset.
  const char* const view = bytes_at(kEntryBuffer, checked_multiply(entry, 16), 16);
  const auto size = load<std::uint32_t>(view);
  return std::string(size <= 12 ? view + 4
                                : bytes_at(kFirstTextBuffer + load<std::uint32_t>(view + 8),
                                           load<std::uint32_t>(view + 12), size),
                     size);
}

bool ArrayCursor::read_number(std::int64_t entry, std::byte* element) {
  const auto width = static_cast<std::int64_t>(unpacked_width(field().dtype));
  if (is_null(entry)) {
    return false;
  }
  if (const ArrowDictionary* const dictionary = array_->dictionary.get()) {
    const std::size_t index = dictionary_entry_at(entry);
    std::memcpy(element, &dictionary->bytes[index * width], width);
    return !dictionary->is_null[index];
  }
  if (field().dtype == DType::Bool) {
    store(element, bit_at(kEntryBuffer, entry));
  } else {
    std::memcpy(element, bytes_at(kEntryBuffer, entry * width, width), width);
  }
  return true;
}

std::optional<Tensor> ArrayCursor::numbers() {
  const std::int64_t count = array_->length;
  const DType stored = field().dtype;
  const ArrowDictionary* const dictionary = array_->dictionary.get();
  bool needs_nan = has_nulls();
  if (dictionary != nullptr && dictionary->has_null) {
    for (std::int64_t entry = 0; !needs_nan && entry < count; ++entry) {
      needs_nan = dictionary->is_null[dictionary_entry_at(entry)];
    }
  }
  const DType dtype = needs_nan && !is_real_float(stored) ? DType::Float64 : stored;
  if (is_as_stored()) {
    // Decompressing pays for itself, but a listing must not state a length that it could not hold.
    budget_->require_room(array_->codec ? packed_bytes(dtype, count) : 0);
  } else {
    budget_->spend(packed_bytes(dtype, count));
  }
  // Only the values tell whether float64 holds them.
  const bool may_round = dtype != stored && unpacked_width(stored) == sizeof(double);
  std::optional<ByteRange> bytes =
      may_round || (!array_->codec && is_as_stored())
          ? decoded(dtype)
          : whole(std::make_shared<DeferredNumbers>(*array_, dtype, budget_->shared_from_this()));
  if (!bytes) {
    return std::nullopt;
  }
  return Tensor(dtype, Layout::contiguous({count}),
                Existing{saved_storage(dtype, std::move(*bytes))});
}

bool ArrayCursor::is_as_stored() const {
  return !has_nulls() && !array_->dictionary && field().dtype != DType::Bool;
}

std::optional<ByteRange> ArrayCursor::decoded(DType dtype) {
  const std::int64_t count = array_->length;
  const DType stored = field().dtype;
  const std::int64_t entry_bytes = array_->dictionary ? packed_bytes(field().index_dtype, count)
                                   : stored == DType::Bool ? divide_rounding_up(count, 8)
                                                           : packed_bytes(stored, count);
  require_in_buffer(buffer(kEntryBuffer), 0, entry_bytes);
  if (is_as_stored()) {
    return buffer(kEntryBuffer);
  }
  const std::size_t stored_width = unpacked_width(stored);
  const std::size_t width = unpacked_width(dtype);
  Spill spill(packed_bytes(dtype, count));
  std::vector<std::byte> piece;
  std::vector<std::byte> widened;
  std::vector<std::size_t> nulls;
  for (std::int64_t first = 0; first < count; first += kArrowWindowBytes, nulls.clear()) {
    const auto size = static_cast<std::size_t>(std::min(kArrowWindowBytes, count - first));
    piece.assign(size * stored_width, std::byte{0});
    for (std::size_t i = 0; i < size; ++i) {
      if (!read_number(first + static_cast<std::int64_t>(i), &piece[i * stored_width])) {
        nulls.push_back(i);
      }
    }
    if (dtype != stored) {
      widened.resize(size * width);
      if (cast_elements(stored, piece.data(), dtype, widened.data(), size).changed_integers > 0) {
        return std::nullopt;
      }
      piece.swap(widened);
    }
    for (const std::size_t i : nulls) {
      encode_scalar(dtype, std::numeric_limits<double>::quiet_NaN(), &piece[i * width]);
    }
    spill.append(piece);
  }
  return std::move(spill).finish();
}

void ArrayCursor::append_to(ArrowDictionary& dictionary) {
  const bool is_number = field().kind == ArrowKind::Number;
  for (std::int64_t entry = 0; entry < array_->length; ++entry) {
    std::array<std::byte, sizeof(double)> element{};
    const std::optional<std::string> text = is_number ? std::nullopt : text_at(entry);
    dictionary.is_null.push_back(is_number ? !read_number(entry, element.data()) : !text);
    dictionary.has_null |= dictionary.is_null.back();
    if (is_number) {
      dictionary.bytes += text_of(std::span(element).first(unpacked_width(field().dtype)));
    } else {
      dictionary.bytes += text.value_or("");
      dictionary.ends.push_back(dictionary.bytes.size());
    }
    require_within(kArrowDictionaryLimit,
                   std::ssize(dictionary.bytes) + 8 * std::ssize(dictionary.ends));
  }
}

}  // namespace tenspect
