#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "io/source.hpp"

namespace tenspect {

enum class WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

/// Where a message, a string or packed numbers lie in the source.
struct ProtoSpan {
  std::int64_t begin_bytes = 0;
  std::int64_t end_bytes = 0;

  [[nodiscard]] std::int64_t size_bytes() const { return end_bytes - begin_bytes; }
};

struct ProtoField {
  std::uint32_t number = 0;
  WireType type = WireType::Varint;
  /// The bits of a varint or a fixed-width number.
  std::uint64_t bits = 0;
  /// The value's bytes, without tag and length.
  ProtoSpan span;

  [[nodiscard]] bool is(std::uint32_t wanted_number, WireType wanted_type) const {
    return number == wanted_number && type == wanted_type;
  }
  /// A message, a string or packed numbers.
  [[nodiscard]] bool is_delimited(std::uint32_t wanted_number) const {
    return is(wanted_number, WireType::Delimited);
  }
};

/// Reads Protocol Buffers from a source of any size, one field's head at a time. The bodies stay
/// unread until they are asked for. Throws `Error` on damaged input.
class ProtoReader {
 public:
  explicit ProtoReader(SourcePtr source) : source_(std::move(source)) {}

  [[nodiscard]] const SourcePtr& source() const { return source_; }
  [[nodiscard]] ProtoSpan everything() const { return {0, source_->size_bytes()}; }

  /// Takes the first field off `message`; empty when there is none left.
  [[nodiscard]] std::optional<ProtoField> take_field(ProtoSpan& message);
  /// As `take_field`, but a body may reach past the end of `message`.
  [[nodiscard]] std::optional<ProtoField> take_field_head(ProtoSpan& message);
  /// Takes the first number off `packed`, which is not empty, and returns its bits.
  [[nodiscard]] std::uint64_t take_number(ProtoSpan& packed, WireType type);

  [[nodiscard]] std::string text(ProtoSpan span, const Limit& limit = kNameLimit);
  /// The first string, or the first message, of `message` that has this number; else empty.
  [[nodiscard]] ProtoSpan find_field(ProtoSpan message, std::uint32_t number);
  [[nodiscard]] std::string text_field(ProtoSpan message, std::uint32_t number) {
    return text(find_field(message, number));
  }

 private:
  [[noreturn]] void fail_past_end(std::int64_t position_bytes, ProtoSpan span) const;
  /// The first `size_bytes` of `span`, or all of a shorter one. Valid until the next call.
  [[nodiscard]] std::string_view start_of(ProtoSpan span, std::int64_t size_bytes);

  SourcePtr source_;
  std::string buffer_;
  ProtoSpan buffered_;
};

/// The field that holds a list of numbers, and how each is written.
struct NumberField {
  std::uint32_t number = 0;
  WireType type = WireType::Varint;
};

/// Steps through a repeated number field, which writers may pack, split up or list one by one.
/// A copy continues from the same place.
class RepeatedNumbers {
 public:
  RepeatedNumbers(ProtoSpan message, NumberField field) : message_(message), field_(field) {}

  [[nodiscard]] bool has_more(ProtoReader& reader) {
    return run_.size_bytes() > 0 || find_next_run(reader);
  }
  /// The bits of the next number, once `has_more` has said that there is one.
  [[nodiscard]] std::uint64_t take(ProtoReader& reader) {
    return reader.take_number(run_, field_.type);
  }

 private:
  [[nodiscard]] bool find_next_run(ProtoReader& reader);

  ProtoSpan message_;
  /// What is left of one occurrence of the field.
  ProtoSpan run_;
  NumberField field_;
};

}  // namespace tenspect
