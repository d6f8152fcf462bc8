#include "plan/python/syntax/parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/text.hpp"

namespace tenspect::syntax {

Parser::Parser(const Source& source, std::pmr::memory_resource& arena, const Lexer& start,
               std::int64_t nesting)
    : source_(source), arena_(arena), lexer_(start), nesting_(nesting) {
  advance();
  first_line_ = token_.line;
}

Parser::Nested::Nested(Parser& parser) : parser_(parser) {
  parser.require_at(parser.token_.begin, kNestingLimit, ++parser.nesting_);
}

Token Parser::peek() const { return Lexer(lexer_).next(); }

Token Parser::advance() {
  last_end_ = token_.text.empty() ? last_end_ : token_.end();
  indentation_ = lexer_.indentation();
  return std::exchange(token_, lexer_.next());
}

void Parser::expect(std::string_view text) {
  if (!accept(text)) {
    fail_expecting(fmt::format("'{}'", text));
  }
}

void Parser::close(const Token& bracket) {
  const std::string_view closer = bracket.text == "(" ? ")" : bracket.text == "[" ? "]" : "}";
  if (accept(closer)) {
    return;
  }
  if (at(TokenKind::End)) {
    fail_syntax(source_, bracket.begin, fmt::format("this '{}' is never closed", bracket.text));
  }
  fail_expecting(bracket.line == token_.line
                     ? fmt::format("',' or '{}'", closer)
                     : fmt::format("',', or '{}' to close the '{}' of line {}", closer,
                                   bracket.text, bracket.line));
}

std::string_view Parser::identifier() {
  if (!at(TokenKind::Name)) {
    fail_expecting("a name");
  }
  return advance().text;
}

void Parser::fail_expecting(std::string_view expected) const {
  const std::string found = !token_.text.empty() ? fmt::format("'{}'", excerpt(token_.text, 30))
                            : token_.begin == source_.text().size() ? "the end"
                                                                    : "the end of the line";
  fail_syntax(source_, token_.begin, fmt::format("expected {}, but found {}", expected, found));
}

void Parser::require_at(std::uint32_t offset, const Limit& limit, std::int64_t value) const {
  if (value <= limit.maximum) {
    return;
  }
  try {
    require_within(limit, value);
  } catch (const Error& error) {
    throw source_.error_at(offset, error);
  }
}

Node Parser::finish(const Start& from, Kind kind, std::string_view text, Operator op) {
  Node node;
  node.text = text;
  node.begin = node.mark = from.begin;
  node.end = std::max(last_end_, from.begin);
  node.line = from.line;
  node.kind = kind;
  node.op = op;
  const auto children = std::span(pending_).subspan(from.first_child);
  if (children.empty()) {
    return node;
  }
  for (const Node& child : children) {
    node.height = std::max(node.height, child.height);
  }
  require_at(from.begin, kTreeDepthLimit, ++node.height);
  auto* kept = static_cast<Node*>(arena_.allocate(children.size_bytes(), alignof(Node)));
  std::uninitialized_copy(children.begin(), children.end(), kept);
  node.first_child = kept;
  node.child_count = static_cast<std::uint32_t>(children.size());
  pending_.resize(from.first_child);
  return node;
}

Node Parser::leaf(Kind kind) {
  const Start from = start();
  return finish(from, kind, advance().text);
}

Node Parser::name() {
  const Start from = start();
  return finish(from, Kind::Name, identifier());
}

std::string_view Parser::keep(std::string_view text) {
  auto* kept = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  std::copy(text.begin(), text.end(), kept);
  return {kept, text.size()};
}

}  // namespace tenspect::syntax
