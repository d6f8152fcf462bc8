#include "formats/token_reader.hpp"

#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

/// Looking ahead at each level of a deep record would otherwise pass over one value many times.
constexpr Limit kSkippedLimit{"values and text bytes passed over in a Burn file", 32'000'000};

template <class T>
PackedToken scalar_token(T value) {
  return {PackedTokenKind::Value, {std::move(value)}};
}

PackedToken unsigned_token(std::uint64_t value) {
  return std::in_range<std::int64_t>(value) ? scalar_token(static_cast<std::int64_t>(value))
                                            : scalar_token(value);
}

PackedToken signed_token(std::uint64_t bits, unsigned width_bytes) {
  const unsigned unused_bits = 64 - 8 * width_bytes;
  return scalar_token(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
}

}  // namespace

void TokenReader::fail_expected(std::string_view what) const {
  fail("the file is damaged or is not {}'s: expected {} before byte {} of its {}",
       syntax_ == TokenSyntax::Flax ? "Flax" : "Burn", what, position_bytes(),
       syntax_ == TokenSyntax::Cbor ? "CBOR header" : "MessagePack");
}

std::uint64_t TokenReader::read_unsigned(unsigned width_bytes) {
  std::uint64_t value = 0;
  for (unsigned i = 0; i < width_bytes; ++i) {
    value = value << 8U | reader_.read_number<std::uint8_t>();
  }
  return value;
}

PackedToken TokenReader::text(std::uint64_t size_bytes) {
  source()->require_range(position_bytes(), checked_signed(size_bytes));
  require_within(kHeaderLimit, checked_signed(size_bytes));
  return scalar_token(reader_.read_string(checked_signed(size_bytes)));
}

PackedToken TokenReader::sized(PackedTokenKind kind, std::uint64_t count) {
  PackedToken token{kind, {}, checked_signed(count), position_bytes()};
  // Every element takes a byte at least.
  source()->require_range(token.position_bytes, token.count);
  if (kind == PackedTokenKind::Bytes || kind == PackedTokenKind::Extension) {
    reader_.skip(token.count);
  }
  return token;
}

PackedToken TokenReader::extension(std::uint64_t size_bytes) {
  if (syntax_ != TokenSyntax::Flax) {
    fail_expected("a value other than an extension");
  }
  const std::int64_t type = reader_.read_number<std::uint8_t>();
  PackedToken token = sized(PackedTokenKind::Extension, size_bytes);
  token.scalar = {type};
  return token;
}

PackedToken TokenReader::next_message_pack() {
  const unsigned first = reader_.read_number<std::uint8_t>();
  const auto is_in = [&](unsigned low, unsigned high) { return low <= first && first <= high; };
  // Within a family, each code doubles the width of the number that follows.
  const auto number = [&](unsigned one_byte_code) {
    return read_unsigned(1U << (first - one_byte_code));
  };
  // clang-format off
  if (first <= 0x7f || first >= 0xe0) { return signed_token(first, 1); }
  if (first <= 0x8f) { return sized(PackedTokenKind::Map, first & 15U); }
  if (first <= 0x9f) { return sized(PackedTokenKind::Array, first & 15U); }
  if (first <= 0xbf) { return text(first & 31U); }
  if (first == 0xc0) { return {}; }
  if (is_in(0xc2, 0xc3)) { return scalar_token(first == 0xc3); }
  if (is_in(0xc4, 0xc6)) { return sized(PackedTokenKind::Bytes, number(0xc4)); }
  if (first == 0xca) { return scalar_token(double{reader_.read_number<float>(ByteOrder::Big)}); }
  if (first == 0xcb) { return scalar_token(reader_.read_number<double>(ByteOrder::Big)); }
  if (is_in(0xcc, 0xcf)) { return unsigned_token(number(0xcc)); }
  if (is_in(0xd0, 0xd3)) { return signed_token(number(0xd0), 1U << (first - 0xd0)); }
  if (is_in(0xd9, 0xdb)) { return text(number(0xd9)); }
  if (is_in(0xdc, 0xdd)) { return sized(PackedTokenKind::Array, number(0xdb)); }
  if (is_in(0xde, 0xdf)) { return sized(PackedTokenKind::Map, number(0xdd)); }
  if (is_in(0xc7, 0xc9)) { return extension(number(0xc7)); }
  if (is_in(0xd4, 0xd8)) { return extension(1U << (first - 0xd4)); }
  // clang-format on
  fail_expected("a value");
}

PackedToken TokenReader::cbor_simple_value(unsigned argument) {
  // clang-format off
  switch (argument) {
    case 20: case 21: return scalar_token(argument == 21);
    case 22: case 23: return {};
    case 25: return scalar_token(double{decode_small_float(
        DType::Float16, reader_.read_number<std::uint16_t>(ByteOrder::Big))});
    case 26: return scalar_token(double{reader_.read_number<float>(ByteOrder::Big)});
    case 27: return scalar_token(reader_.read_number<double>(ByteOrder::Big));
    default: fail_expected("a value");
  }
  // clang-format on
}

PackedToken TokenReader::next_cbor() {
  const unsigned first = reader_.read_number<std::uint8_t>();
  const unsigned major = first >> 5U;
  const unsigned argument = first & 31U;
  if (major == 7) {
    return cbor_simple_value(argument);
  }
  const PackedTokenKind container = major == 4 ? PackedTokenKind::Array : PackedTokenKind::Map;
  if (argument == 31 && (major == 4 || major == 5)) {
    return {container, {}, PackedToken::kUntilBreak, position_bytes()};
  }
  if (argument > 27 || major == 6) {
    fail_expected("an untagged value of a stated length");
  }
  const std::uint64_t number = argument < 24 ? argument : read_unsigned(1U << (argument - 24));
  // clang-format off
  switch (major) {
    case 0: return unsigned_token(number);
    case 1: return scalar_token(-1 - checked_signed(number));
    case 2: return sized(PackedTokenKind::Bytes, number);
    case 3: return text(number);
    default: return sized(container, number);
  }
  // clang-format on
}

PackedToken TokenReader::next() {
  return syntax_ == TokenSyntax::Cbor ? next_cbor() : next_message_pack();
}

bool TokenReader::has_more(PackedToken& container) {
  if (container.count == PackedToken::kUntilBreak) {
    if (reader_.read_number<std::uint8_t>() != 0xff) {
      seek(position_bytes() - 1);
      return true;
    }
    container.count = 0;
  }
  if (container.count == 0) {
    return false;
  }
  --container.count;
  return true;
}

void TokenReader::skip_rest(PackedToken token, std::int64_t depth) {
  const auto* skipped_text = token.as<std::string>();
  skipped_count_ += 1 + (skipped_text != nullptr ? std::ssize(*skipped_text) : 0);
  require_within(kSkippedLimit, skipped_count_);
  if (token.kind != PackedTokenKind::Array && token.kind != PackedTokenKind::Map) {
    return;
  }
  require_within(kNestingLimit, depth);
  while (has_more(token)) {
    if (token.kind == PackedTokenKind::Map) {
      skip_rest(next(), depth + 1);
    }
    skip_rest(next(), depth + 1);
  }
}

PackedToken TokenReader::next_map() {
  PackedToken token = next();
  if (token.kind != PackedTokenKind::Map) {
    fail_expected("a map");
  }
  return token;
}

std::string TokenReader::next_key() {
  const PackedToken token = next();
  if (const auto* key = token.as<std::string>()) {
    require_within(kNameLimit, std::ssize(*key));
    return *key;
  }
  if (const auto* number = token.as<std::int64_t>()) {
    return std::to_string(*number);
  }
  if (const auto* number = token.as<std::uint64_t>()) {
    return std::to_string(*number);
  }
  fail_expected("a key");
}

std::vector<std::int64_t> TokenReader::sizes_in(PackedToken array) {
  if (array.kind != PackedTokenKind::Array) {
    fail_expected("a list of sizes");
  }
  std::vector<std::int64_t> sizes;
  while (has_more(array)) {
    require_within(kRankLimit, std::ssize(sizes) + 1);
    const PackedToken size = next();
    if (size.as<std::int64_t>() == nullptr || *size.as<std::int64_t>() < 0) {
      fail_expected("a size below 2^63");
    }
    sizes.push_back(*size.as<std::int64_t>());
  }
  return sizes;
}

}  // namespace tenspect
