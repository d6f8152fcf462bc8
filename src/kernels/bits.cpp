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

// Where a word spills into its neighbour it is shifted twice, since one shift cannot be by all of
// its bits.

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
    columns.words_[0] = has_any ? 1 : 0;
    return columns;
  }
  Bits rows(size_ / length);
  Word* const column_words = columns.words_.data();
  const std::size_t whole = (length - 1) / kWordBits;
  const Word tail_mask = lowest_bits(length - whole * kWordBits);
  Word tails = 0;
  for (std::size_t row = 0; row < rows.size_ && has_any; ++row) {
    const Word* const from = &words_[row * length / kWordBits];
    const auto shift = static_cast<unsigned>(row * length % kWordBits);
    const unsigned rest = kWordBits - 1 - shift;
    const auto word_at = [&](std::size_t i) { return from[i] >> shift | from[i + 1] << 1 << rest; };
    Word any = word_at(whole) & tail_mask;
    tails |= any;
    for (std::size_t i = 0; i < whole; ++i) {
      const Word word = word_at(i);
      column_words[i] |= word;
      any |= word;
    }
    rows.words_[row / kWordBits] |= static_cast<Word>(any != 0) << row % kWordBits;
  }
  column_words[whole] = tails;
  *this = std::move(rows);
  return columns;
}

}  // namespace tenspect
