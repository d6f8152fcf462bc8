#include "plan/python/syntax/parser.hpp"

namespace tenspect::syntax {
namespace {

std::string_view unless_wildcard(std::string_view name) { return name == "_" ? "" : name; }

}  // namespace

/// `match` is also a name, but no other statement that starts with it ends its line in a colon.
bool Parser::at_match_statement() const {
  if (!at("match")) {
    return false;
  }
  Lexer ahead = lexer_;
  std::string_view last;
  for (Token token = ahead.next(); !token.text.empty() && token.text != ";"; token = ahead.next()) {
    last = token.text;
  }
  return last == ":";
}

Node Parser::match_statement() {
  const Nested nested(*this);
  const Start from = start();
  advance();
  add(tuple_of(&Parser::named_expression));
  expect(":");
  require_indented();
  advance();
  const std::uint32_t indentation = indentation_;
  do {
    const Start branch = start();
    expect("case");
    const Start sequence = start();
    add(pattern());
    if (at(",") || pending_.back().kind == Kind::MatchStar) {
      while (accept(",") && !at(":") && !at("if")) {
        add(pattern());
      }
      add(finish(sequence, Kind::MatchSequence));
    }
    add(accept("if") ? named_expression() : Node());
    add(block());
    add(finish(branch, Kind::Case));
  } while (indentation_ == indentation);
  return finish(from, Kind::Match);
}

Node Parser::pattern() {
  const Nested nested(*this);
  const Start from = start();
  if (accept("*")) {
    return finish(from, Kind::MatchStar, unless_wildcard(identifier()));
  }
  Node matched = closed_pattern();
  if (at("|")) {
    add(matched);
    while (accept("|")) {
      add(closed_pattern());
    }
    matched = finish(from, Kind::MatchOr);
  }
  if (!accept("as")) {
    return matched;
  }
  add(matched);
  return finish(from, Kind::MatchAs, identifier());
}

Node Parser::closed_pattern() {
  if (at(TokenKind::Name)) {
    return named_pattern();
  }
  if (at("(") || at("[") || at("{")) {
    return bracketed_pattern();
  }
  const Start from = start();
  add(literal_pattern());
  return finish(from, Kind::MatchValue);
}

/// Such as `-1 + 2j`. It stops before `|`.
Node Parser::literal_pattern() { return binary(2); }

Node Parser::bracketed_pattern() {
  const Start from = start();
  const Token bracket = advance();
  if (bracket.text == "{") {
    std::string_view rest;
    items_up_to_closer(bracket, [&] {
      if (accept("**")) {
        rest = identifier();
        return;
      }
      add(literal_pattern());
      expect(":");
      add(pattern());
    });
    return finish(from, Kind::MatchMapping, rest);
  }
  bool has_comma = false;
  items_up_to_closer(bracket, [&] {
    add(pattern());
    has_comma = has_comma || at(",");
  });
  if (bracket.text == "[" || has_comma || pending_.size() == from.first_child) {
    return finish(from, Kind::MatchSequence);
  }
  const Node grouped = pending_.back();
  pending_.pop_back();
  return grouped;
}

/// A capture, a dotted constant, or a class with its arguments.
Node Parser::named_pattern() {
  const Start from = start();
  Node value = name();
  if (!at(".") && !at("(")) {
    add(Node());
    return finish(from, Kind::MatchAs, unless_wildcard(value.text));
  }
  while (accept(".")) {
    add(value);
    value = finish(from, Kind::Attribute, identifier());
  }
  add(value);
  if (!at("(")) {
    return finish(from, Kind::MatchValue);
  }
  items_up_to_closer(advance(), [&] {
    const Start argument = start();
    if (!at(TokenKind::Name) || peek().text != "=") {
      add(pattern());
      return;
    }
    const std::string_view keyword = identifier();
    advance();
    add(pattern());
    add(finish(argument, Kind::Keyword, keyword));
  });
  return finish(from, Kind::MatchClass);
}

}  // namespace tenspect::syntax
