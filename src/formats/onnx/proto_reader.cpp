#include "formats/onnx/proto_reader.hpp"

#include <algorithm>
#include <array>
#include <protozero/varint.hpp>

#include "core/checked.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace tenspect {

void ProtoReader::fail_past_end(std::int64_t position_bytes, ProtoSpan span) const {
  if (span.end_bytes == source()->size_bytes()) {
    fail("the file is cut off: it has {}, and needs at least {} (download or save it again)",
         count_text(span.end_bytes, "byte"), count_text(position_bytes));
  }
  fail("the file is damaged: a field runs to byte {}, past the end of its message at {}",
       count_text(position_bytes), count_text(span.end_bytes));
}

std::uint64_t ProtoReader::take_number(ProtoSpan& packed, WireType type) {
  reader_.seek(packed.begin_bytes);
  if (type != WireType::Varint) {
    packed.begin_bytes += type == WireType::Fixed32 ? 4 : 8;
    if (packed.size_bytes() < 0) {
      fail_past_end(packed.begin_bytes, packed);
    }
    return type == WireType::Fixed32 ? reader_.read_number<std::uint32_t>()
                                     : reader_.read_number<std::uint64_t>();
  }
  std::array<char, protozero::max_varint_length> window{};
  const std::int64_t size = std::min<std::int64_t>(window.size(), packed.size_bytes());
  reader_.read(std::as_writable_bytes(std::span(window).first(size)));
  try {
    const char* position = window.data();
    const std::uint64_t bits = protozero::decode_varint(&position, window.data() + size);
    packed.begin_bytes += position - window.data();
    return bits;
  } catch (const protozero::end_of_buffer_exception&) {
    fail_past_end(packed.end_bytes + 1, packed);
  } catch (const protozero::exception&) {
    fail("the file is damaged or is not ONNX: the number at byte {} is too long",
         count_text(packed.begin_bytes));
  }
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
  reader_.seek(span.begin_bytes);
  return reader_.read_string(span.size_bytes());
}

std::optional<std::uint64_t> RepeatedNumbers::next(ProtoReader& reader) {
  while (packed_.size_bytes() == 0) {
    const std::optional<ProtoField> field = reader.take_field(message_);
    if (!field) {
      return std::nullopt;
    }
    if (field->is(field_.number, field_.type)) {
      return field->bits;
    }
    if (field->is_delimited(field_.number)) {
      packed_ = field->span;
    }
  }
  return reader.take_number(packed_, field_.type);
}

}  // namespace tenspect
