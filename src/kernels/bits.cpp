#include "kernels/bits.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tenspect {
namespace {

/// The lowest `count` bits, from 0 to all of a word.
Bits::Word lowest_bits(std::size_t count) {
  return static_cast<Bits::Word>((std::uint64_t{1} << count) - 1);
}

// Where a word spills into its neighbour it is shifted twice, since one shift cannot be by all of
// its bits.

/// The word that starts `shift` bits into the first of two.
Bits::Word word_across(const Bits::Word* two, unsigned shift) {
  return two[0] >> shift | two[1] << 1 << (unsigned{Bits::kWordBits} - 1 - shift);
}

}  // namespace

std::size_t Bits::count() const {
  std::size_t count = 0;
  for (const Word word : words_) {
    count += word == 0 ? 0 : std::popcount(word);
  }
  return count;
}

std::size_t Bits::next(std::size_t start) const {
  for (; start < size_; start += kWordBits - start % kWordBits) {
    if (const Word rest = words_[start / kWordBits] >> start % kWordBits; rest != 0) {
      return start + std::countr_zero(rest);
    }
  }
  return size_;
}

std::size_t Bits::last() const {
  const auto word =
      std::find_if(words_.rbegin(), words_.rend(), [](Word each) { return each != 0; });
  return (words_.rend() - word) * kWordBits - 1 - std::countl_zero(*word);
}

void Bits::add(std::size_t start, const Word* words, std::size_t count) {
  Word* const to = &words_[start / kWordBits];
  const auto shift = static_cast<unsigned>(start % kWordBits);
  const unsigned rest = kWordBits - 1 - shift;
  const std::size_t whole = count / kWordBits;
  for (std::size_t i = 0; i < whole; ++i) {
    to[i] |= words[i] << shift;
  }
  for (std::size_t i = 0; i < whole && shift > 0; ++i) {
    to[i + 1] |= words[i] >> 1 >> rest;
  }
  if (count % kWordBits > 0) {
    const Word tail = words[whole] & lowest_bits(count % kWordBits);
    to[whole] |= tail << shift;
    to[whole + 1] |= tail >> 1 >> rest;
  }
}

void Bits::add_all(std::size_t start, std::size_t count) {
  const std::size_t head = std::min(count, kWordBits - start % kWordBits);
  words_[start / kWordBits] |= lowest_bits(head) << start % kWordBits;
  Word* const tail =
      std::fill_n(&words_[start / kWordBits + 1], (count - head) / kWordBits, ~Word{});
  *tail |= lowest_bits((count - head) % kWordBits);
}

void Bits::remove(const Bits& others) {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    words_[i] &= ~others.words_[i];
  }
}

Bits Bits::fold_rows(std::size_t length) {
  Bits columns(length);
  const bool has_any = next() < size_;
  if (length == 1) {
    columns.add_all(0, has_any ? 1 : 0);
    return columns;
  }
  Bits rows(size_ / length);
  if (has_any) {
    2 * length <= kWordBits ? fold_short_rows(rows, columns) : fold_long_rows(rows, columns);
  }
  *this = std::move(rows);
  return columns;
}

void Bits::fold_long_rows(Bits& rows, Bits& columns) const {
  const std::size_t length = columns.size_;
  Word* const column_words = columns.words_.data();
  const std::size_t whole = length / kWordBits;
  const Word tail_mask = lowest_bits(length % kWordBits);
  for (std::size_t row = 0; row < rows.size_; ++row) {
    const Word* const from = &words_[row * length / kWordBits];
    const auto shift = static_cast<unsigned>(row * length % kWordBits);
    Word any = word_across(from + whole, shift) & tail_mask;
    column_words[whole] |= any;
    for (std::size_t i = 0; i < whole; ++i) {
      const Word word = word_across(from + i, shift);
      column_words[i] |= word;
      any |= word;
    }
    rows.words_[row / kWordBits] |= static_cast<Word>(any != 0) << row % kWordBits;
  }
}

void Bits::fold_short_rows(Bits& rows, Bits& columns) const {
  const std::size_t length = columns.size_;
  const std::size_t group = kWordBits / length;
  const Word row_mask = lowest_bits(length);
  const Word group_mask = lowest_bits(group * length);
  Word all_groups = 0;
  for (std::size_t row = 0; row < rows.size_; row += group) {
    const auto shift = static_cast<unsigned>(row * length % kWordBits);
    Word word = word_across(&words_[row * length / kWordBits], shift) & group_mask;
    all_groups |= word;
    Word any = 0;
    for (Word bit = 1; bit < Word{1} << group; bit *= 2, word >>= length) {
      any |= (word & row_mask) != 0 ? bit : 0;
    }
    const std::uint64_t placed = std::uint64_t{any} << row % kWordBits;
    rows.words_[row / kWordBits] |= static_cast<Word>(placed);
    rows.words_[row / kWordBits + 1] = static_cast<Word>(placed >> kWordBits);
  }
  for (; all_groups != 0; all_groups >>= length) {
    columns.words_[0] |= all_groups & row_mask;
  }
}

}  // namespace tenspect
