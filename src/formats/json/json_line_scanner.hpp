#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/json_walk.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

// The fast path for JSON Lines: one run of lines, on one thread, straight into columns. It takes
// the *plain* lines, of objects, regular lists of numbers, text and null. It leaves any other line,
// whether of a dialect or invalid, for `JsonParser` and `JsonWalk` to read or to explain.

struct ScannedField {
  std::string name;
  JsonFieldUse use;
  /// Its text is checked and not kept.
  bool has_strings = false;
  std::vector<ItemBlock> numbers;
  /// As NaN and as `[]`. Whether these are numbers depends on the whole field.
  std::vector<ItemBlock> nulls;
  std::vector<ItemBlock> empty_lists;
};

struct LeftLine {
  std::size_t item = 0;
  std::int64_t offset_bytes = 0;
};

struct ScannedLines {
  /// The lines that are not blank.
  std::size_t item_count = 0;
  /// In the order in which they first appear.
  std::vector<ScannedField> fields;
  std::vector<LeftLine> left_lines;
};

/// `text` is whole lines, and a zero byte follows it. A line with text or null in one of
/// `unsettled_fields` is left too.
[[nodiscard]] ScannedLines scan_json_lines(std::string_view text,
                                           const std::set<std::string>& unsettled_fields,
                                           const std::shared_ptr<const Provenance>& provenance);

}  // namespace tenspect
