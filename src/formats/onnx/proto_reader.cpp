#include "formats/onnx/proto_reader.hpp"

#include <algorithm>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {

void ProtoReader::fail_past_end(std::int64_t position_bytes, ProtoSpan span) const {
  if (span.end_bytes == source_->size_bytes()) {
    fail("the file is cut off: it has {}, and needs at least {} (download or save it again)",
         count_text(span.end_bytes, "byte"), count_text(position_bytes));
  }
  fail("the file is damaged: a field runs to byte {}, past the end of its message at {}",
       count_text(position_bytes), count_text(span.end_bytes));
}

std::string_view ProtoReader::start_of(ProtoSpan span, std::int64_t size_bytes) {
  size_bytes = std::min(size_bytes, span.size_bytes());
  if (span.begin_bytes < buffered_.begin_bytes ||
      span.begin_bytes + size_bytes > buffered_.end_bytes) {
    const std::int64_t ahead = std::min(8 * kKiB, source_->size_bytes() - span.begin_bytes);
    buffer_ = source_->read_string(span.begin_bytes, std::max(size_bytes, ahead));
    buffered_ = {span.begin_bytes, span.begin_bytes + std::ssize(buffer_)};
  }
  return {buffer_.data() + (span.begin_bytes - buffered_.begin_bytes),
          static_cast<std::size_t>(size_bytes)};
}

std::uint64_t ProtoReader::take_number(ProtoSpan& packed, WireType type) {
  constexpr std::int64_t kLongestVarintBytes = 10;
  const std::string_view bytes = start_of(packed, kLongestVarintBytes);
  if (type != WireType::Varint) {
    packed.begin_bytes += type == WireType::Fixed32 ? 4 : 8;
    if (packed.size_bytes() < 0) {
      fail_past_end(packed.begin_bytes, packed);
    }
    return type == WireType::Fixed32 ? load<std::uint32_t>(bytes.data())
                                     : load<std::uint64_t>(bytes.data());
  }
  std::uint64_t bits = 0;
  for (std::int64_t i = 0; i < std::ssize(bytes); ++i) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes[i]);
    bits |= (byte & 0x7fU) << (7 * i);
    if (byte < 0x80) {
      packed.begin_bytes += i + 1;
      return bits;
    }
  }
  if (std::ssize(bytes) < kLongestVarintBytes) {
    fail_past_end(packed.end_bytes + 1, packed);
  }
  fail("the file is damaged or is not ONNX: the number at byte {} is too long",
       count_text(packed.begin_bytes));
}

std::optional<ProtoField> ProtoReader::take_field_head(ProtoSpan& message) {
  if (message.size_bytes() <= 0) {
    return std::nullopt;
  }
  const std::int64_t start_bytes = message.begin_bytes;
  const std::uint64_t tag = take_number(message, WireType::Varint);
  ProtoField field;
  field.number = static_cast<std::uint32_t>(tag >> 3U);
  field.type = static_cast<WireType>(tag & 7U);
  if (field.number == 0 || tag >> 32U != 0 ||
      (field.type > WireType::Delimited && field.type != WireType::Fixed32)) {
    fail("the file is damaged or is not ONNX: byte {} starts no Protocol Buffers field",
         count_text(start_bytes));
  }
  if (field.type == WireType::Delimited) {
    const std::int64_t size_bytes = checked_signed(take_number(message, WireType::Varint));
    field.span.begin_bytes = message.begin_bytes;
    message.begin_bytes = checked_add(message.begin_bytes, size_bytes);
  } else {
    field.span.begin_bytes = message.begin_bytes;
    field.bits = take_number(message, field.type);
  }
  field.span.end_bytes = message.begin_bytes;
  return field;
}

std::optional<ProtoField> ProtoReader::take_field(ProtoSpan& message) {
  std::optional<ProtoField> field = take_field_head(message);
  if (message.size_bytes() < 0) {
    fail_past_end(message.begin_bytes, message);
  }
  return field;
}

std::string ProtoReader::text(ProtoSpan span, const Limit& limit) {
  require_within(limit, span.size_bytes());
  return std::string(start_of(span, span.size_bytes()));
}

ProtoSpan ProtoReader::find_field(ProtoSpan message, std::uint32_t number) {
  while (const auto field = take_field(message)) {
    if (field->is_delimited(number)) {
      return field->span;
    }
  }
  return message;
}

bool RepeatedNumbers::find_next_run(ProtoReader& reader) {
  while (const std::optional<ProtoField> field = reader.take_field(message_)) {
    const bool holds_numbers =
        field->is(field_.number, field_.type) || field->is_delimited(field_.number);
    if (holds_numbers && field->span.size_bytes() > 0) {
      run_ = field->span;
      return true;
    }
  }
  return false;
}

}  // namespace tenspect
