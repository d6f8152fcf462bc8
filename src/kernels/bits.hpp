#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenspect {

/// A set of the positions below a size, one bit each, worked on a word at a time.
class Bits {
 public:
  using Word = std::uint32_t;
  static constexpr std::size_t kWordBits = 32;

  Bits() = default;
  /// With none set.
  explicit Bits(std::size_t size) : size_(size), words_(size / kWordBits + 2) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t count() const;
  /// The first that is set from `start` on, or else `size()`.
  [[nodiscard]] std::size_t next(std::size_t start = 0) const;
  /// Some must be set.
  [[nodiscard]] std::size_t last() const;

  // These add `count` bits from position `start` on, which must fit. Words hold the lowest first.
  void add(std::size_t start, const Word* words, std::size_t count);
  void add(std::size_t start, const Bits& more) { add(start, more.words_.data(), more.size_); }
  void add_all(std::size_t start, std::size_t count);
  /// `others` has the same size.
  void remove(const Bits& others);

  /// Reads the bits as rows of `length`, which divides the size, and leaves one for each row:
  /// whether it had any. Returns the same for the columns.
  Bits fold_rows(std::size_t length);

 private:
  void fold_long_rows(Bits& rows, Bits& columns) const;
  /// For rows of which a word holds several.
  void fold_short_rows(Bits& rows, Bits& columns) const;

  std::size_t size_ = 0;
  /// Zero past the size, with a spare one, so that a word can be read across any two.
  std::vector<Word> words_;
};

}  // namespace tenspect
