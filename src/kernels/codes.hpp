#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenspect {

// The steps from packed codes to weights: unpack each to a byte, look it up, and scale its group.

enum class CodeOrder : std::uint8_t {
  /// The first code is in the lowest bits, and codes run on across bytes and words.
  LowFirst,
  /// For 4 bits, as bitsandbytes packs them.
  HighNibbleFirst,
  /// For 4 bits, as AWQ packs them: a word's nibbles are its codes 0, 2, 4, 6, 1, 3, 5, 7.
  EvenThenOdd,
};

/// How far past the last octet `unpack_octets` may read.
inline constexpr std::size_t kOctetSlackBytes = 8;

/// An octet is eight codes of 1 to 8 `bits`, which take `bits` bytes. Writes a byte for each code.
void unpack_octets(int bits, CodeOrder order, const std::byte* packed, std::size_t octet_count,
                   std::byte* out);

/// One code from each column of a matrix of words. It starts at bit `shift` of `low`, and may run
/// on into `high`.
void extract_codes(int bits, int shift, const std::uint32_t* low, const std::uint32_t* high,
                   std::span<std::uint8_t> out);

/// `book` has 16 or 256 entries, and one for every code.
void look_up_codes(std::span<const float> book, const std::uint8_t* codes, std::span<float> out);

enum class ScaleUse : std::uint8_t { Multiply, Divide };

/// What applies to a run of values, with one entry for each group.
struct GroupRun {
  const float* scales = nullptr;
  /// These two may be null.
  const float* zeros = nullptr;
  const float* biases = nullptr;
  float zero_offset = 0;
  ScaleUse scale_use = ScaleUse::Multiply;
  std::size_t group_elements = 1;
  /// How many elements of the first group come before the run.
  std::size_t lead_elements = 0;
};

/// Replaces each `x` by `(x - (zero + zero_offset)) * scale + bias`, rounding after each operation.
void scale_groups(const GroupRun& groups, std::span<float> values);

}  // namespace tenspect
