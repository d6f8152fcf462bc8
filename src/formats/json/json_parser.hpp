#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/json_node.hpp"
#include "formats/json/json_text.hpp"

namespace tenspect {

inline constexpr Limit kJsonNodeLimit{"JSON values outside lists of numbers, in a document or item",
                                      2'000'000};

/// Past the string that starts at `quote`, in text that ends in a zero byte; null if it is invalid.
[[nodiscard]] const char* end_of_valid_string(const char* quote);

/// Reads the values of a text one after another. It lifts out the numbers, which a general parser
/// would be too slow and too strict for, and leaves the skeleton that remains to nlohmann_json.
class JsonParser {
 public:
  explicit JsonParser(const JsonText& text) : text_(text), cursor_(text.begin()) {}

  /// Throws `Error` on bad syntax outside lists of numbers, on a repeated key, and past a limit.
  [[nodiscard]] JsonNode next_value();

  void seek(const char* position) { cursor_ = position; }
  [[nodiscard]] bool has_seen_comment() const { return has_seen_comment_; }
  /// The next character that is not white space; the text's end if there is none.
  [[nodiscard]] const char* peek() const { return skip_json_space(cursor_); }
  [[nodiscard]] bool is_at_end() const { return peek() == text_.end(); }
  /// Whether a line ends before `peek`.
  [[nodiscard]] bool is_at_line_end() const;
  /// Steps over `mark` if it comes next.
  bool skip(char mark);
  /// The bytes that come next, whatever they are. Throws `Error` if there are too few.
  [[nodiscard]] std::string_view take_bytes(std::int64_t size_bytes);

 private:
  /// Numbers that the skeleton has a placeholder for.
  struct Lifted {
    std::size_t skeleton_offset;
    std::string_view numbers;
  };
  class TreeBuilder;

  /// The space keeps it apart from whatever follows.
  static constexpr std::string_view kPlaceholder = "0 ";

  void scan_skeleton();
  [[nodiscard]] bool lift_list();
  void scan_word();
  void blank_comment();
  void lift(std::string_view numbers);
  void copy_to(const char* end);

  const JsonText& text_;
  const char* cursor_;
  bool has_seen_comment_ = false;
  // These describe the last value, and are members to keep their memory between lines.
  const char* value_start_ = nullptr;
  std::string skeleton_;
  std::vector<Lifted> lifted_;
};

}  // namespace tenspect
