#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/arrow/arrow_schema.hpp"
#include "io/codecs/codec.hpp"

namespace tenspect {

/// Bounds what one file may be decoded to. Safe from any thread.
class DecodingBudget : public std::enable_shared_from_this<DecodingBudget> {
 public:
  explicit DecodingBudget(std::int64_t file_bytes) : file_bytes_(file_bytes) {}

  // These throw `Error` past the limit.
  void require_room(std::int64_t size_bytes) const;
  void spend(std::int64_t size_bytes);

 private:
  std::int64_t file_bytes_;
  std::atomic<std::int64_t> spent_bytes_ = 0;
};

struct ArrowDictionary {
  std::vector<bool> is_null;
  bool has_null = false;
  /// Unpacked numbers, or all the text with where each string ends.
  std::string bytes;
  std::vector<std::size_t> ends;
};

/// One field's part of a record batch.
struct ArrowArray {
  const ArrowField* field = nullptr;
  std::int64_t length = 0;
  std::int64_t null_count = 0;
  /// As they are stored.
  std::vector<ByteRange> buffers;
  std::optional<Codec> codec;
  std::vector<ArrowArray> children;
  /// Set if the array is indices into it.
  std::shared_ptr<const ArrowDictionary> dictionary;
};

/// Reads an array's entries, best in rising order, and checks each against its buffers.
class ArrayCursor {
 public:
  ArrayCursor(const ArrowArray& array, DecodingBudget& budget);

  [[nodiscard]] const ArrowField& field() const noexcept { return *array_->field; }
  [[nodiscard]] bool has_nulls() const noexcept { return array_->null_count != 0; }
  [[nodiscard]] bool is_null(std::int64_t entry);
  /// Where an entry of a list or a struct starts in its child; its length gives the last one's end.
  [[nodiscard]] std::int64_t start_of(std::int64_t entry);

  /// Of text. Nothing for a null.
  [[nodiscard]] std::optional<std::string> text_at(std::int64_t entry);
  /// All the numbers, as a vector. A null is NaN, so integers and bools with one are float64;
  /// nothing if that would round one.
  [[nodiscard]] std::optional<Tensor> numbers();
  /// Their bytes in the dtype that `numbers` gives, decoded now.
  [[nodiscard]] std::optional<ByteRange> decoded(DType dtype);
  /// Adds all the numbers or the text.
  void append_to(ArrowDictionary& dictionary);

 private:
  /// A decompressed buffer, and a window on it.
  struct Window {
    ByteRange range;
    std::int64_t offset_bytes = 0;
    std::string bytes;
  };

  /// Whether the numbers are their buffer, once that is decompressed.
  [[nodiscard]] bool is_as_stored() const;
  [[nodiscard]] const ByteRange& buffer(std::size_t number);
  /// Valid until the next call for that buffer.
  [[nodiscard]] const char* bytes_at(std::size_t number, std::int64_t offset_bytes,
                                     std::int64_t size_bytes);
  [[nodiscard]] bool bit_at(std::size_t number, std::int64_t entry);
  /// From the buffer of offsets or of indices.
  [[nodiscard]] std::int64_t integer_at(std::int64_t entry, DType dtype);
  [[nodiscard]] std::size_t dictionary_entry_at(std::int64_t entry);
  /// Writes it unpacked, or returns false for a null.
  [[nodiscard]] bool read_number(std::int64_t entry, std::byte* element);

  const ArrowArray* array_;
  DecodingBudget* budget_;
  std::vector<Window> windows_;
};

}  // namespace tenspect
