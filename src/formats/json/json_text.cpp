#include "formats/json/json_text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <initializer_list>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// A block fits the first-level cache, and a strip is one cache line.
constexpr std::ptrdiff_t kJsonBlockBytes = 32 * 1024;
constexpr std::ptrdiff_t kJsonStripBytes = 64;

struct JsonStrip {
  int commas = 0;
  /// Brackets, braces and quotes.
  int marks = 0;
};

/// The vector that every CPU has. A comparison gives -1 in each lane where it holds.
using ByteLanes = signed char __attribute__((vector_size(16)));

/// The sum must be below 256.
int sum_of_lanes(ByteLanes lanes) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(lanes);
  return static_cast<int>((halves[0] + halves[1]) * 0x0101010101010101 >> 56);
}

JsonStrip count_in_strip(const char* start) {
  ByteLanes commas{};
  ByteLanes marks{};
  for (const char* part = start; part < start + kJsonStripBytes; part += sizeof(ByteLanes)) {
    ByteLanes bytes;
    std::memcpy(&bytes, part, sizeof(bytes));
    const ByteLanes as_braces = bytes | 0x20;  // A bracket is a brace less this bit.
    commas -= bytes == ',';
    marks -= (as_braces == '{') | (as_braces == '}') | (bytes == '"');
  }
  return {sum_of_lanes(commas), sum_of_lanes(marks)};
}

/// Follows the text up to `limit`, or until `depth` is 0. False at anything but numbers.
bool follow_brackets(ListCursor& cursor, const char* limit, std::int64_t& depth) {
  while (cursor.position < limit && depth > 0) {
    const char character = *cursor.position;
    if (character == '"') {
      const std::string_view word = json_token_at(cursor.position);
      if (word.empty()) {
        return false;
      }
      cursor.position += word.size();
      continue;
    }
    if (character == '{' || character == '}') {
      return false;
    }
    cursor.commas += character == ',' ? 1 : 0;
    depth += (character == '[' ? 1 : 0) - (character == ']' ? 1 : 0);
    ++cursor.position;
  }
  return true;
}

/// For a syntax error that people often make: a phrase in brackets, after a space. Else empty.
std::string_view advice_on_json_mistake(std::string_view text, const char* position) {
  const std::string_view before = trimmed(std::string_view(text.data(), position));
  const std::string_view rest = text.substr(position - text.data());
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](std::string_view start) { return rest.starts_with(start); });
  };
  if (rest.empty()) {
    return " (is the file cut off?)";
  }
  if (before.ends_with(',') && starts_with_any({"]", "}"})) {
    return " (remove the trailing comma before it)";
  }
  if (starts_with_any({"//", "/*", "#"})) {
    return " (remove the comment)";
  }
  if (starts_with_any({"```"})) {
    return " (remove the Markdown code fence)";
  }
  if (starts_with_any({"..."})) {
    return " (this printout leaves values out; write the tensor with json.dump)";
  }
  if (starts_with_any({"'", "(", "True", "False", "None", "tensor(", "array(", "np."})) {
    return " (this is how Python prints a value; write it with json.dump)";
  }
  if (starts_with_any({"\ufeff"})) {
    return " (this is a byte-order mark, as where files were joined; remove it)";
  }
  if (starts_with_any({"\u201c", "\u201d"})) {
    return " (use straight quotes)";
  }
  return before.empty() ? " (JSON cannot have a title or a header)" : "";
}

}  // namespace

JsonText::JsonText(std::string_view text) : text_(text), blocks_(text.size() / kJsonBlockBytes) {
  parallel_for(std::ssize(blocks_), [&](std::int64_t block) {
    blocks_[block] = summarise(begin() + block * kJsonBlockBytes);
  });
}

JsonText::Block JsonText::summarise(const char* start) {
  Block block;
  for (const char* strip = start; strip < start + kJsonBlockBytes; strip += kJsonStripBytes) {
    const JsonStrip counts = count_in_strip(strip);
    block.commas += counts.commas;
    const char* cursor = strip;
    for (int left = counts.marks; left > 0; --left, ++cursor) {
      while (*cursor != '"' && (*cursor | 0x20) != '{' && (*cursor | 0x20) != '}') {
        ++cursor;
      }
      if (*cursor != '[' && *cursor != ']') {
        return {.has_quote_or_brace = true};
      }
      block.depth_change += *cursor == '[' ? 1 : -1;
      block.lowest_depth = std::min(block.lowest_depth, block.depth_change);
    }
  }
  return block;
}

const JsonText::Block* JsonText::block_at(const char* position) const {
  const std::ptrdiff_t offset = position - begin();
  const bool is_start =
      offset % kJsonBlockBytes == 0 && offset / kJsonBlockBytes < std::ssize(blocks_);
  return is_start ? &blocks_[offset / kJsonBlockBytes] : nullptr;
}

bool JsonText::leave_list(ListCursor& cursor, std::vector<ListCursor>* cuts) const {
  std::int64_t depth = 1;
  while (depth > 0 && cursor.position < end()) {
    const ListCursor start = cursor;
    const std::ptrdiff_t to_block = kJsonBlockBytes - (start.position - begin()) % kJsonBlockBytes;
    const char* limit = start.position + std::min(to_block, end() - start.position);
    const Block* block = block_at(start.position);
    if (block != nullptr && !block->has_quote_or_brace && depth + block->lowest_depth > 0) {
      cursor = {limit, start.commas + block->commas};
      depth += block->depth_change;
    }
    while (depth > 0 && cursor.position < limit) {
      const std::ptrdiff_t step = std::min(kJsonStripBytes, limit - cursor.position);
      const JsonStrip counts =
          step == kJsonStripBytes ? count_in_strip(cursor.position) : JsonStrip{.marks = 1};
      if (counts.marks == 0) {
        cursor = {cursor.position + step, cursor.commas + counts.commas};
      } else if (!follow_brackets(cursor, cursor.position + step, depth)) {
        return false;
      }
    }
    if (cuts != nullptr && depth > 0 && cursor.commas > start.commas) {
      cuts->push_back({std::find(start.position, limit, ',') + 1, start.commas + 1});
    }
  }
  return depth == 0;
}

std::vector<std::string_view> JsonText::entries_of(std::string_view list,
                                                   const Limit& limit) const {
  std::vector<std::string_view> entries;
  const char* cursor = skip_json_space(list.data() + 1);
  if (*cursor == ']') {
    return entries;
  }
  for (;; cursor = skip_json_space(cursor + 1)) {
    ListCursor inner{cursor + 1};
    const std::string_view entry = *cursor == '[' && leave_list(inner)
                                       ? std::string_view(cursor, inner.position)
                                       : json_token_at(cursor);
    if (!entry.starts_with('[') && kind_of_token(entry) == JsonToken::Invalid) {
      fail_expecting(cursor, "a value");
    }
    entries.push_back(entry);
    require_within(limit, std::ssize(entries));
    cursor = skip_json_space(cursor + entry.size());
    if (*cursor == ']') {
      return entries;
    }
    if (*cursor != ',') {
      fail_expecting(cursor, "',' or ']'");
    }
  }
}

std::string JsonText::place_of(const char* position) const {
  const std::string_view before(begin(), position);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     std::count_if(line.begin(), line.end(), starts_character) + 1);
}

void JsonText::fail_at(const char* position, std::string_view cause) const {
  position = std::min(position, end());
  fail("invalid JSON at {}: {}{}", place_of(position), cause,
       advice_on_json_mistake(text_, position));
}

void JsonText::fail_expecting(const char* position, std::string_view expected) const {
  if (position >= end()) {
    fail_at(position, fmt::format("expected {}, but the text ends", expected));
  }
  const std::string_view token = json_token_at(position);
  fail_at(position, fmt::format("expected {}, not '{}'", expected,
                                excerpt(token.empty() ? std::string_view(position, 1) : token)));
}

}  // namespace tenspect
