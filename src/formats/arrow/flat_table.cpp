#include "formats/arrow/flat_table.hpp"

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <utility>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

void require_verified(bool is_verified) {
  if (!is_verified) {
    fail("the file is damaged: its metadata is not a valid FlatBuffer");
  }
}

const flatbuffers::Table& as_flat_table(const std::uint8_t* table) {
  return *reinterpret_cast<const flatbuffers::Table*>(table);
}

flatbuffers::voffset_t slot_of(int field) {
  return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
}

std::vector<std::uint8_t> flat_bytes_of(const ByteRange& range) {
  require_within(kHeaderLimit, range.size_bytes);
  range.source->require_range(range.offset_bytes, range.size_bytes);
  std::vector<std::uint8_t> bytes(range.size_bytes);
  range.source->read(range.offset_bytes, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

struct FlatTable::Buffer {
  explicit Buffer(const ByteRange& range) : bytes(flat_bytes_of(range)) {}

  /// Where the offset at `place` leads.
  const std::uint8_t* follow(const std::uint8_t* place) const {
    const std::size_t offset = verifier.VerifyOffset(place - bytes.data());
    require_verified(offset != 0);
    return place + offset;
  }

  std::vector<std::uint8_t> bytes;
  flatbuffers::Verifier verifier{bytes.data(), bytes.size()};
  /// Many offsets may lead to one vector, so a small buffer could otherwise yield any amount.
  std::int64_t allowance_bytes = 16 * std::ssize(bytes);
};

FlatTable::FlatTable(const ByteRange& bytes) : buffer_(std::make_shared<Buffer>(bytes)) {
  *this = {buffer_, buffer_->follow(buffer_->bytes.data())};
}

FlatTable::FlatTable(std::shared_ptr<Buffer> buffer, const std::uint8_t* table)
    : buffer_(std::move(buffer)), table_(table) {
  require_verified(table == nullptr ||
                   (buffer_->verifier.VerifyTableStart(table) && buffer_->verifier.EndTable()));
}

template <class Integer>
Integer FlatTable::integer(int field) const {
  if (table_ == nullptr) {
    return 0;
  }
  const flatbuffers::Table& table = as_flat_table(table_);
  require_verified(table.VerifyField<Integer>(buffer_->verifier, slot_of(field), sizeof(Integer)));
  return table.GetField<Integer>(slot_of(field), 0);
}

template std::uint8_t FlatTable::integer(int) const;
template std::int16_t FlatTable::integer(int) const;
template std::int32_t FlatTable::integer(int) const;
template std::int64_t FlatTable::integer(int) const;

const std::uint8_t* FlatTable::target_of(int field) const {
  const std::size_t offset =
      table_ == nullptr ? 0 : as_flat_table(table_).GetOptionalFieldOffset(slot_of(field));
  return offset == 0 ? nullptr : buffer_->follow(table_ + offset);
}

std::span<const std::uint8_t> FlatTable::elements_of(int field, std::size_t width_bytes) const {
  const std::uint8_t* const vector = target_of(field);
  if (vector == nullptr) {
    return {};
  }
  require_verified(buffer_->verifier.VerifyVectorOrString(vector, width_bytes));
  const std::span elements(vector + sizeof(std::uint32_t),
                           load<std::uint32_t>(vector) * width_bytes);
  require_verified((buffer_->allowance_bytes -= std::ssize(elements)) >= 0);
  return elements;
}

std::string FlatTable::string(int field) const {
  return std::string(text_of(std::as_bytes(elements_of(field, 1))));
}

FlatTable FlatTable::table(int field) const { return {buffer_, target_of(field)}; }

std::vector<FlatTable> FlatTable::tables(int field) const {
  const std::span<const std::uint8_t> offsets = elements_of(field, sizeof(std::uint32_t));
  std::vector<FlatTable> tables;
  for (std::size_t at = 0; at < offsets.size(); at += sizeof(std::uint32_t)) {
    tables.push_back({buffer_, buffer_->follow(&offsets[at])});
  }
  return tables;
}

std::vector<std::int64_t> FlatTable::words(int field, std::size_t words) const {
  const std::span<const std::uint8_t> bytes = elements_of(field, words * sizeof(std::int64_t));
  std::vector<std::int64_t> values;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::int64_t)) {
    values.push_back(load<std::int64_t>(&bytes[at]));
  }
  return values;
}

}  // namespace tenspect
