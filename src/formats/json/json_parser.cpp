#include "formats/json/json_parser.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"

namespace tenspect {
namespace {

/// Past the closing quote, or `end` if there is none.
const char* end_of_json_string(const char* quote, const char* end) {
  for (const char* cursor = quote + 1; cursor < end; ++cursor) {
    if (*cursor == '"') {
      return cursor + 1;
    }
    cursor += *cursor == '\\' ? 1 : 0;
  }
  return end;
}

bool starts_json_value(char character) {
  return character != ',' && character != ']' && character != '}' && character != '/' &&
         !is_json_space(character);
}

/// What is wrong, without the place in the skeleton and the text last read, which would mislead.
std::string cause_in_parse_error(std::string_view message) {
  constexpr std::string_view kBeforeCause = " - ";
  if (const std::size_t at = message.find(kBeforeCause); at != std::string_view::npos) {
    message.remove_prefix(at + kBeforeCause.size());
  }
  return std::string(message.substr(0, message.find("; last read")));
}

/// Null if every key is different.
const std::string_view* repeated_key(const JsonNode& object, std::vector<std::string_view>& keys) {
  keys.clear();
  for (const JsonNode& member : object.children) {
    keys.emplace_back(member.key);
  }
  std::sort(keys.begin(), keys.end());
  const auto found = std::adjacent_find(keys.begin(), keys.end());
  return found == keys.end() ? nullptr : &*found;
}

}  // namespace

const char* end_of_valid_string(const char* quote) {
  bool is_plain = true;
  const char* end = quote + 1;
  for (; *end != '"'; ++end) {
    is_plain = is_plain && *end != '\\' && (*end & 0x80) == 0;
    end += *end == '\\' ? 1 : 0;
    if (static_cast<unsigned char>(*end) < ' ') {
      return nullptr;
    }
  }
  return is_plain || nlohmann::json::accept(quote, end + 1) ? end + 1 : nullptr;
}

/// nlohmann_json's SAX interface.
class JsonParser::TreeBuilder {
 public:
  explicit TreeBuilder(const JsonParser& parser) : parser_(parser) {}

  JsonNode root;

  bool null() {
    add(JsonKind::Null);
    return true;
  }
  bool string(std::string& text) {
    add(JsonKind::String).string = text;
    return true;
  }
  bool number_unsigned(std::uint64_t /*placeholder*/) {
    add(JsonKind::Numbers).numbers = parser_.lifted_.at(lifted_count_++).numbers;
    return true;
  }
  // A skeleton has none of these.
  static bool boolean(bool /*value*/) { return false; }
  static bool number_integer(std::int64_t /*value*/) { return false; }
  static bool number_float(double /*value*/, const std::string& /*text*/) { return false; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }

  bool key(std::string& text) {
    key_ = text;
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(JsonKind::Object); }
  bool start_array(std::size_t /*size*/) { return open(JsonKind::List); }
  bool end_object() {
    if (const std::string_view* key = repeated_key(*open_.back(), keys_)) {
      fail("the key \"{}\" is repeated in the JSON value that starts at {} (rename or remove one)",
           excerpt(join_name(open_path(), *key)), parser_.text_.place_of(parser_.value_start_));
    }
    return end_array();
  }
  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                   const nlohmann::json::exception& error) const {
    parser_.text_.fail_at(position_in_text(std::max<std::size_t>(bytes_read, 1) - 1),
                          cause_in_parse_error(error.what()));
  }

 private:
  JsonNode& add(JsonKind kind) {
    JsonNode& node = open_.empty() ? root : open_.back()->children.emplace_back();
    node.kind = kind;
    node.key = std::exchange(key_, {});
    return node;
  }

  bool open(JsonKind kind) {
    open_.push_back(&add(kind));
    return true;
  }

  [[nodiscard]] std::string open_path() const {
    std::string path;
    for (std::size_t depth = 1; depth < open_.size(); ++depth) {
      const JsonNode& parent = *open_[depth - 1];
      path =
          join_name(path, parent.kind == JsonKind::List ? std::to_string(parent.children.size() - 1)
                                                        : open_[depth]->key);
    }
    return path;
  }

  [[nodiscard]] const char* position_in_text(std::size_t skeleton_offset) const {
    const std::vector<Lifted>& lifted = parser_.lifted_;
    const auto last = std::find_if(lifted.rbegin(), lifted.rend(), [&](const Lifted& entry) {
      return entry.skeleton_offset <= skeleton_offset;
    });
    if (last == lifted.rend()) {
      return parser_.value_start_ + skeleton_offset;
    }
    const std::size_t past = skeleton_offset - last->skeleton_offset;
    return past < kPlaceholder.size()
               ? last->numbers.data()
               : last->numbers.data() + last->numbers.size() + (past - kPlaceholder.size());
  }

  const JsonParser& parser_;
  std::vector<JsonNode*> open_;
  std::string key_;
  std::vector<std::string_view> keys_;
  std::size_t lifted_count_ = 0;
};

JsonNode JsonParser::next_value() {
  scan_skeleton();
  if (skeleton_ == kPlaceholder) {
    return {.kind = JsonKind::Numbers, .numbers = lifted_.front().numbers};
  }
  TreeBuilder builder(*this);
  if (!nlohmann::json::sax_parse(skeleton_, &builder, nlohmann::json::input_format_t::json,
                                 /*strict=*/true)) {
    text_.fail_expecting(value_start_, "a value");
  }
  return std::move(builder.root);
}

void JsonParser::scan_skeleton() {
  cursor_ = value_start_ = peek();
  skeleton_.clear();
  lifted_.clear();
  if (is_at_end()) {
    text_.fail_expecting(cursor_, "a value");
  }
  std::int64_t depth = 0;
  std::int64_t value_count = 0;
  do {
    const char character = *cursor_;
    // Counted here, before the tree takes its memory. A key is a string but not a value.
    value_count += character == ':' ? -1 : starts_json_value(character) ? 1 : 0;
    require_within(kJsonNodeLimit, std::max(value_count, std::ssize(lifted_)));
    if (character == '"') {
      copy_to(end_of_json_string(cursor_, text_.end()));
    } else if (character == '[' && lift_list()) {
      continue;
    } else if (character == '[' || character == '{') {
      require_within(kNestingLimit, ++depth);
      copy_to(cursor_ + 1);
    } else if (character == ']' || character == '}') {
      --depth;
      copy_to(cursor_ + 1);
    } else if (character == ',' || character == ':' || is_json_space(character)) {
      copy_to(skip_json_space(cursor_ + 1));
    } else if (character == '/' && cursor_[1] == '/' && depth > 0) {  // OpenCV writes comments.
      blank_comment();
    } else {
      scan_word();
    }
  } while (depth > 0 && cursor_ < text_.end());
}

/// nlohmann_json never sees a comment, so the two cannot disagree on where it ends.
void JsonParser::blank_comment() {
  const char* const end =
      std::find_if(cursor_, text_.end(), [](char each) { return each == '\n' || each == '\r'; });
  skeleton_.append(end - cursor_, ' ');
  has_seen_comment_ = true;
  cursor_ = end;
}

bool JsonParser::lift_list() {
  ListCursor inside{cursor_ + 1};
  if (text_.leave_list(inside)) {
    lift({cursor_, inside.position});
    return true;
  }
  if (inside.position == text_.end()) {
    fail("invalid JSON at {}: the list that starts here is never closed (is the file cut off?)",
         text_.place_of(cursor_));
  }
  return false;
}

void JsonParser::scan_word() {
  const std::string_view word = json_token_at(cursor_);
  const JsonToken kind = kind_of_token(word);
  if (kind == JsonToken::Invalid) {
    text_.fail_expecting(cursor_, "a JSON value");
  }
  if (word == "null") {
    copy_to(cursor_ + word.size());
  } else {
    lift(word);
  }
}

void JsonParser::lift(std::string_view numbers) {
  lifted_.push_back({skeleton_.size(), numbers});
  skeleton_ += kPlaceholder;
  cursor_ += numbers.size();
}

void JsonParser::copy_to(const char* end) {
  skeleton_.append(cursor_, end - cursor_);
  cursor_ = end;
}

bool JsonParser::is_at_line_end() const {
  return std::string_view(cursor_, peek()).find_first_of("\r\n") != std::string_view::npos;
}

bool JsonParser::skip(char mark) {
  const char* next = peek();
  cursor_ = *next == mark ? next + 1 : cursor_;
  return *next == mark;
}

std::string_view JsonParser::take_bytes(std::int64_t size_bytes) {
  if (size_bytes > text_.end() - cursor_) {
    fail("needs {} of binary data after the JSON, but the file has {} more (is it cut off?)",
         count_text(size_bytes, "byte"), count_text(text_.end() - cursor_));
  }
  const std::string_view bytes(cursor_, size_bytes);
  cursor_ += size_bytes;
  return bytes;
}

}  // namespace tenspect
