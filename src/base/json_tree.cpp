#include "base/json_tree.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

/// A recorded spec as large as `kHeaderLimit` has 4 values in every 60 bytes, or 9 million.
constexpr Limit kJsonTreeLimit{"values in a spec, a shard index or a report", 10'000'000};

std::string with_non_finite_quoted(std::string_view text) {
  constexpr std::array<std::string_view, 3> kWords{"NaN", "Infinity", "-Infinity"};
  std::string quoted;
  bool is_in_string = false;
  while (!text.empty()) {
    const auto* const word = std::ranges::find_if(
        kWords, [&](std::string_view each) { return !is_in_string && text.starts_with(each); });
    if (word != kWords.end()) {
      quoted.append("\"").append(*word).append("\"");
      text.remove_prefix(word->size());
      continue;
    }
    is_in_string = is_in_string != (text[0] == '"');
    const std::string_view piece = text.substr(0, text[0] == '\\' ? 2 : 1);
    quoted += piece;
    text.remove_prefix(piece.size());
  }
  return quoted;
}

class JsonTreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  using Kind = JsonTree::Kind;

  JsonTreeBuilder(std::string_view subject, std::size_t size_bytes, std::int64_t kept_depth)
      : subject_(subject), size_bytes_(size_bytes), kept_depth_(kept_depth) {}

  [[nodiscard]] JsonTree take() { return std::move(open_.front().children.front()); }

  bool null() override { return add(Kind::Null); }
  bool boolean(bool value) override { return add(Kind::Boolean, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override {
    return add(Kind::Number, std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return add(Kind::Number, std::to_string(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    return add(Kind::Number, text);
  }
  bool string(string_t& text) override { return add(Kind::String, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& key) override {
    key_ = key;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return begin(Kind::Object); }
  bool start_array(std::size_t /*size*/) override { return begin(Kind::List); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    JsonTree finished = std::move(open_.back());
    open_.pop_back();
    return keep(std::move(finished));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view what = error.what();
    fail("{} is {}not valid JSON: {}", subject_, position > size_bytes_ ? "cut off, and so " : "",
         excerpt(what.substr(what.find("] ") + 2), 200));
  }

 private:
  bool add(Kind kind, std::string text = {}) {
    return keep({kind, std::exchange(key_, {}), std::move(text), {}});
  }

  bool begin(Kind kind) {
    require_within(kNestingLimit, std::ssize(open_));
    open_.push_back({kind, std::exchange(key_, {}), {}, {}});
    return true;
  }

  bool keep(JsonTree value) {
    if (std::ssize(open_) - 1 <= kept_depth_) {
      require_within(kJsonTreeLimit, ++kept_count_);
      open_.back().children.push_back(std::move(value));
    }
    return true;
  }

  std::string_view subject_;
  std::size_t size_bytes_;
  std::int64_t kept_depth_;
  std::int64_t kept_count_ = 0;
  std::string key_;
  /// The first only holds the document.
  std::vector<JsonTree> open_ = std::vector<JsonTree>(1);
};

}  // namespace

std::string_view JsonTree::description() const {
  constexpr std::array<std::string_view, 6> kWords{"null",     "",       "a number",
                                                   "a string", "a list", "an object"};
  return kind == Kind::Boolean ? text : kWords.at(static_cast<std::size_t>(kind));
}

const JsonTree& JsonTree::member(std::string_view wanted) const {
  static const JsonTree kAbsent;
  const auto found = std::ranges::find(children.rbegin(), children.rend(), wanted, &JsonTree::key);
  return found == children.rend() ? kAbsent : *found;
}

JsonTree parse_json_tree(std::string_view text, std::string_view subject, std::int64_t kept_depth) {
  std::string quoted;
  if (text.find("NaN") != text.npos || text.find("Infinity") != text.npos) {
    text = quoted = with_non_finite_quoted(text);
  }
  JsonTreeBuilder builder(subject, text.size(), kept_depth);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.take();
}

}  // namespace tenspect
