#include "formats/json/json_items.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kItemPieceBytes = 256 * kKiB;

std::string item_piece_at(const Source& source, std::int64_t offset_bytes) {
  throw_if_cancelled();
  return source.read_string(offset_bytes,
                            std::min(kItemPieceBytes, source.size_bytes() - offset_bytes));
}

}  // namespace

std::int64_t list_as_lines(const Source& source,
                           const std::function<void(std::string_view)>& take) {
  std::int64_t count = 1;
  std::int64_t depth = 0;
  bool is_in_string = false;
  std::size_t at = 0;
  for (std::int64_t offset = 0; offset < source.size_bytes(); offset += kItemPieceBytes) {
    std::string text = item_piece_at(source, offset);
    for (; at < text.size(); ++at) {
      at += std::strcspn(&text[at], is_in_string ? "\"\\" : depth > 1 ? "\"[]{}/\n" : "\"[]{}/\n,");
      if (at == text.size()) {
        break;
      }
      const char mark = text[at];
      at += mark == '\\' ? 1 : 0;
      is_in_string ^= mark == '"';
      count += mark == ',' ? 1 : 0;
      depth += (mark == '[' || mark == '{' ? 1 : 0) - (mark == ']' || mark == '}' ? 1 : 0);
      if (mark == '/' || (mark == '}' && depth <= 0)) {
        return 0;
      }
      if (mark == ',' || mark == '\n' || (mark == '[' && depth == 1)) {
        text[at] = mark == ',' ? '\n' : ' ';
      } else if (mark == ']' && depth == 0) {
        const std::int64_t end = offset + static_cast<std::int64_t>(at) + 1;
        const std::string rest = item_piece_at(source, end);
        take(text.substr(0, at) + ' ' + rest);
        return end + std::ssize(rest) == source.size_bytes() && trimmed(rest).empty() ? count : 0;
      }
    }
    at -= text.size();  // An escaped character may start the next piece.
    take(text);
  }
  return 0;
}

std::int64_t count_items(const Source& source, JsonItems items) {
  if (items == JsonItems::List) {
    return list_as_lines(source, [](std::string_view /*text*/) {});
  }
  // An indented line or a closing bracket continues an item.
  constexpr std::string_view kStartsNoItem = " \t\r\n]}";
  std::int64_t count = 1;
  // Pieces overlap by a byte, so that the start of a line is seen with its newline.
  for (std::int64_t offset = 0; offset < source.size_bytes(); offset += kItemPieceBytes - 1) {
    const std::string text = item_piece_at(source, offset);
    for (std::size_t at = text.find('\n'); at < text.size() - 1; at = text.find('\n', at + 1)) {
      count += kStartsNoItem.find(text[at + 1]) == std::string_view::npos ? 1 : 0;
    }
  }
  return count;
}

void require_few_enough_items(std::int64_t count, std::string_view noun, std::int64_t tensors_each,
                              std::string_view remedy) {
  if (count * tensors_each > kTensorCountLimit.maximum) {
    fail(ErrorKind::PastLimit, "{} of {} each are past the limit on {}, which is {} ({})",
         count_text(count, noun), count_text(tensors_each, "tensor"), kTensorCountLimit.subject,
         count_text(kTensorCountLimit.maximum), remedy);
  }
}

}  // namespace tenspect
