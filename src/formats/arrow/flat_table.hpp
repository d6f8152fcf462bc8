#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

/// A table of a FlatBuffer, whose fields go by their positions in its schema. The library verifies
/// each before it is read, and any failure is an `Error`. An absent table has only defaults.
class FlatTable {
 public:
  /// The root of the buffer in `bytes`.
  explicit FlatTable(const ByteRange& bytes);

  [[nodiscard]] bool is_present() const noexcept { return table_ != nullptr; }

  /// For `std::uint8_t` and the signed integers of 16 bits or more. It is 0 if it is absent.
  template <class Integer>
  [[nodiscard]] Integer integer(int field) const;
  [[nodiscard]] std::string string(int field) const;
  [[nodiscard]] FlatTable table(int field) const;
  [[nodiscard]] std::vector<FlatTable> tables(int field) const;
  /// A vector of structs of `words` 64-bit words each, as all their words in turn.
  [[nodiscard]] std::vector<std::int64_t> words(int field, std::size_t words) const;

 private:
  struct Buffer;

  FlatTable(std::shared_ptr<Buffer> buffer, const std::uint8_t* table);

  /// Null if the field is absent.
  [[nodiscard]] const std::uint8_t* target_of(int field) const;
  /// The elements of a vector or a string.
  [[nodiscard]] std::span<const std::uint8_t> elements_of(int field, std::size_t width_bytes) const;

  std::shared_ptr<Buffer> buffer_;
  const std::uint8_t* table_ = nullptr;
};

}  // namespace tenspect
