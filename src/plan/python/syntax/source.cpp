#include "plan/python/syntax/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/python/syntax/parser.hpp"
#include "plan/python/syntax/pasted.hpp"

namespace tenspect::syntax {
namespace {

void normalise_line_ends(std::string& text) {
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (at + 1 == text.size() || text[at + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

}  // namespace

Source::Source(std::string text, std::string name, Grammar grammar)
    : text_(std::move(text)), name_(std::move(name)), grammar_(grammar) {
  in_context(name_, "", [&] { require_within(kSourceSizeLimit, std::ssize(text_)); });
  if (text_.starts_with("\xef\xbb\xbf")) {
    text_.erase(0, 3);
  }
  normalise_line_ends(text_);
  if (const std::size_t nul = text_.find('\0'); nul != std::string::npos) {
    fail_syntax(*this, nul, "a NUL byte; source code is text in UTF-8");
  }
  if (grammar == Grammar::Pasted) {
    lines_left_out_ = keep_only_code(text_);
  }
  Parser parser(*this, arena_, Lexer(*this));
  statements_ =
      (grammar == Grammar::Definitions ? parser.definitions() : parser.module()).children();
}

std::string Source::one_line(std::uint32_t begin, std::uint32_t end) const {
  const std::string_view written = text().substr(begin, end - begin);
  if (written.find('\n') == std::string_view::npos &&
      written.find("  ") == std::string_view::npos) {
    return std::string(written);
  }
  std::string line;
  bool has_gap = false;
  for (std::size_t at = 0; at < written.size();) {
    const char letter = written[at];
    std::size_t next = at + 1;
    if (letter == '#' || letter == ' ' || letter == '\t' || letter == '\n' || letter == '\\') {
      next = letter == '#' ? written.find('\n', at) : next;
      has_gap = true;
    } else {
      next = letter == '"' || letter == '\'' ? end_of_string(written, at) : next;
      const bool closes = letter == ')' || letter == ']';
      if (has_gap && closes && line.ends_with(',')) {
        line.pop_back();
      }
      if (has_gap && !closes && (letter != '.' || line.ends_with(',')) && !line.ends_with('(') &&
          !line.ends_with('[')) {
        line += ' ';
      }
      line += written.substr(at, next - at);
      has_gap = false;
    }
    at = next;
  }
  std::replace(line.begin(), line.end(), '\n', ' ');
  return line;
}

CodeError Source::error_at(std::uint32_t offset, const Error& error) const {
  const std::string_view before = text().substr(0, offset);
  const std::string_view in_line = before.substr(before.rfind('\n') + 1);
  const auto line = 1 + std::count(before.begin(), before.end(), '\n');
  const auto column = 1 + std::count_if(in_line.begin(), in_line.end(), [](char byte) {
                        return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80;
                      });
  std::string place = fmt::format("column {}", column);
  if (!name_.empty()) {
    place = fmt::format("{}:{}:{}", name_, line, column);
  } else if (text_.find('\n') != std::string::npos) {
    place = fmt::format("line {}, {}", line, place);
  }
  if (grammar_ == Grammar::Definitions) {
    place = fmt::format("in '{}', {}", excerpt(text_), place);
  }
  return CodeError(with_message(error, fmt::format("{}: {}", place, error.message())));
}

}  // namespace tenspect::syntax
