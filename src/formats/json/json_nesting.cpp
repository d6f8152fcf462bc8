#include "formats/json/json_nesting.hpp"

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"

namespace tenspect {
namespace {

/// "[2][0]".
std::string index_path_text(const Index& path) {
  std::string text;
  for (const std::int64_t step : path) {
    text += fmt::format("[{}]", step);
  }
  return text;
}

/// Holds every row to the first one at its depth.
class NestingCheck {
 public:
  NestingCheck(const JsonText& text, std::string_view numbers, BarePoint bare_point)
      : text_(text), cursor_(numbers.data()), bare_point_(bare_point) {
    for (const char* at = cursor_; *at == '['; at = skip_json_space(at + 1)) {
      shape_.push_back(kNotSeen);
      require_within(kRankLimit, std::ssize(shape_));
    }
  }

  Shape run() && {
    check_entry();
    return std::move(shape_);
  }

 private:
  static constexpr std::int64_t kNotSeen = -1;

  void check_entry() {
    cursor_ = skip_json_space(cursor_);
    const bool wants_list = path_.size() < shape_.size();
    if (*cursor_ == '[') {
      if (!wants_list) {
        fail_ragged("is a list", "is a number");
      }
      check_list();
      return;
    }
    const std::string_view token = json_token_at(cursor_);
    const JsonToken kind = kind_of_token(token);
    if (kind == JsonToken::Invalid ||
        (kind == JsonToken::BarePointFloat && bare_point_ == BarePoint::Refused)) {
      text_.fail_expecting(cursor_, "a number");
    }
    if (wants_list) {
      fail_ragged("is " + excerpt(token), "is a list");
    }
    cursor_ += token.size();
  }

  void check_list() {
    std::int64_t& extent = shape_[path_.size()];
    cursor_ = skip_json_space(cursor_ + 1);
    std::int64_t length = 0;
    for (; *cursor_ != ']'; cursor_ = skip_json_space(cursor_)) {
      if (length > 0 && *cursor_++ != ',') {
        text_.fail_expecting(cursor_ - 1, "',' or ']'");
      }
      if (extent == 0) {
        fail_ragged("is not empty", "is");
      }
      path_.push_back(length++);
      check_entry();
      path_.pop_back();
    }
    ++cursor_;
    if (extent != kNotSeen && length != extent) {
      fail_ragged(fmt::format("has length {}", length), fmt::format("has length {}", extent));
    }
    extent = length;
  }

  [[noreturn]] void fail_ragged(std::string_view odd, std::string_view first) const {
    const bool is_pair = shape_.size() >= 2 && path_ == Index{0, 1};
    fail("ragged list: {} {}, but {} {} ({})", index_path_text(path_), odd,
         index_path_text(Index(path_.size(), 0)), first,
         is_pair ? "if these are [input, target] pairs, use stack --pairs"
                 : "to pad rows, write each as a line of JSON Lines and use stack --pad 0");
  }

  const JsonText& text_;
  const char* cursor_;
  BarePoint bare_point_;
  Shape shape_;
  Index path_;
};

}  // namespace

Shape checked_nesting(const JsonText& text, std::string_view numbers, BarePoint bare_point) {
  return NestingCheck(text, numbers, bare_point).run();
}

}  // namespace tenspect
