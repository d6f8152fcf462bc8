#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"

namespace tenspect {

[[nodiscard]] constexpr bool is_json_space(char character) {
  return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

/// `cursor` is in text that ends in a zero byte.
[[nodiscard]] inline const char* skip_json_space(const char* cursor) {
  while (is_json_space(*cursor)) {
    ++cursor;
  }
  return cursor;
}

/// A place in a list of numbers, and how many commas of that list lie before it.
struct ListCursor {
  const char* position = nullptr;
  std::int64_t commas = 0;
};

/// JSON text, with an index that finds the end of a long list of numbers without reading it.
///
/// Here *numbers* are a bare value, or lists nested to any depth, with no object and no string
/// but "NaN", "Infinity" and "-Infinity". They need not be well-formed: whoever reads them checks.
class JsonText {
 public:
  /// `text` must outlive this, and be followed by a zero byte.
  explicit JsonText(std::string_view text);

  [[nodiscard]] const char* begin() const noexcept { return text_.data(); }
  [[nodiscard]] const char* end() const noexcept { return text_.data() + text_.size(); }

  /// Moves `cursor`, which is inside a list, past the bracket that closes it. Returns false if
  /// something other than numbers comes first, and leaves `cursor` there or at the end.
  /// `cuts` gets a place just after a comma for every so many kilobytes that were passed.
  bool leave_list(ListCursor& cursor, std::vector<ListCursor>* cuts = nullptr) const;

  /// The entries of a list of numbers, each of them numbers. Throws `Error` on bad syntax, or on
  /// more entries than `limit`.
  [[nodiscard]] std::vector<std::string_view> entries_of(std::string_view list,
                                                         const Limit& limit) const;

  /// "line 3, column 14".
  [[nodiscard]] std::string place_of(const char* position) const;
  /// Throws an `Error` that gives the place of a syntax error, its cause, and any advice.
  [[noreturn]] void fail_at(const char* position, std::string_view cause) const;
  /// `fail_at`, with what `expected` names and what is there instead.
  [[noreturn]] void fail_expecting(const char* position, std::string_view expected) const;

 private:
  struct Block {
    std::int32_t commas = 0;
    std::int32_t depth_change = 0;
    /// The lowest that the depth gets, counted from the block's start.
    std::int32_t lowest_depth = 0;
    bool has_quote_or_brace = false;
  };

  [[nodiscard]] static Block summarise(const char* start);
  /// The block that starts at `position`, or null.
  [[nodiscard]] const Block* block_at(const char* position) const;

  std::string_view text_;
  std::vector<Block> blocks_;
};

}  // namespace tenspect
