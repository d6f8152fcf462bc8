#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/source_reader.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

enum class PackedTokenKind : std::uint8_t { Value, Bytes, Extension, Array, Map };

/// One value, or the start of a container.
struct PackedToken {
  static constexpr std::int64_t kUntilBreak = -1;

  PackedTokenKind kind = PackedTokenKind::Value;
  /// Integers are `int64_t` where they fit. Of an extension, its type.
  MetadataValue scalar;
  /// The elements of an array or the pairs of a map that are still to come, or the size of bytes.
  std::int64_t count = 0;
  /// Where the bytes, or the first element, start.
  std::int64_t position_bytes = 0;

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&scalar.value);
  }
};

enum class TokenSyntax : std::uint8_t {
  // These two are as Burn writes them.
  MessagePack,
  Cbor,
  /// MessagePack with extensions, whose bytes are passed over as others are.
  Flax,
};

/// Reads MessagePack or CBOR one token at a time. Unlike nlohmann's parser, it passes over tensor
/// bytes without loading them, and its recursion is bounded. Throws `Error` on damaged input.
class TokenReader {
 public:
  TokenReader(SourcePtr source, TokenSyntax syntax) : reader_(std::move(source)), syntax_(syntax) {}

  [[nodiscard]] const SourcePtr& source() const { return reader_.source(); }
  [[nodiscard]] std::int64_t position_bytes() const { return reader_.position_bytes(); }
  void seek(std::int64_t position_bytes) { reader_.seek(position_bytes); }

  [[nodiscard]] PackedToken next();
  /// Whether `container` has one more element or pair, which the caller must then read.
  [[nodiscard]] bool has_more(PackedToken& container);
  /// Passes over what is left of a container; does nothing for other tokens.
  void skip_rest(PackedToken token, std::int64_t depth = 0);

  [[nodiscard]] PackedToken next_map();
  /// Text, or an integer as text.
  [[nodiscard]] std::string next_key();
  /// An array of at most `kRankLimit` integers that are not negative.
  [[nodiscard]] std::vector<std::int64_t> sizes_in(PackedToken array);
  [[noreturn]] void fail_expected(std::string_view what) const;

 private:
  [[nodiscard]] PackedToken next_message_pack();
  [[nodiscard]] PackedToken next_cbor();
  [[nodiscard]] PackedToken cbor_simple_value(unsigned argument);
  /// Big-endian.
  [[nodiscard]] std::uint64_t read_unsigned(unsigned width_bytes);
  [[nodiscard]] PackedToken text(std::uint64_t size_bytes);
  [[nodiscard]] PackedToken sized(PackedTokenKind kind, std::uint64_t count);
  [[nodiscard]] PackedToken extension(std::uint64_t size_bytes);

  SourceReader reader_;
  TokenSyntax syntax_;
  std::int64_t skipped_count_ = 0;
};

}  // namespace tenspect
