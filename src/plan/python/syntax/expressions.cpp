#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/python/syntax/parser.hpp"

namespace tenspect::syntax {
namespace {

/// In the order of `Operator`.
constexpr auto kSpellings = std::to_array<std::string_view>(
    {"",  "+",  "-",  "*",      "@",  "/",      "//",    "%",  "**", "<<", ">>", "|",
     "^", "&",  "+",  "-",      "~",  "not",    "and",   "or", "==", "!=", "<",  "<=",
     ">", ">=", "is", "is not", "in", "not in", "async", "*",  "**", "/",  "*"});
static_assert(kSpellings.size() == static_cast<std::size_t>(Operator::KeywordOnly) + 1);

/// Higher binds tighter. 0 for `**`, which binds tighter than a sign, and for what is not binary.
int precedence_of(Operator op) {
  switch (op) {
    case Operator::BitOr:
      return 1;
    case Operator::BitXor:
      return 2;
    case Operator::BitAnd:
      return 3;
    case Operator::LeftShift:
    case Operator::RightShift:
      return 4;
    case Operator::Add:
    case Operator::Subtract:
      return 5;
    case Operator::Multiply:
    case Operator::MatMultiply:
    case Operator::Divide:
    case Operator::FloorDivide:
    case Operator::Modulo:
      return 6;
    default:
      return 0;
  }
}

}  // namespace

std::string_view spelling(Operator op) { return kSpellings.at(static_cast<std::size_t>(op)); }

Operator operator_spelled(std::string_view text, Operator first, Operator last) {
  // Most tokens after an operand are these.
  if (text.empty() || text.front() == ',' || text.front() == ')') {
    return Operator::Nothing;
  }
  for (auto op = static_cast<std::size_t>(first); op <= static_cast<std::size_t>(last); ++op) {
    if (kSpellings[op].front() == text.front() && kSpellings[op] == text) {
      return static_cast<Operator>(op);
    }
  }
  return Operator::Nothing;
}

bool Parser::at_expression() const {
  if (at(TokenKind::Keyword)) {
    return at("None") || at("True") || at("False") || at("not") || at("lambda") || at("await");
  }
  if (at(TokenKind::Symbol)) {
    return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...");
  }
  return !token_.text.empty();
}

/// One item, or a tuple of them without brackets.
Node Parser::tuple_of(Node (Parser::*item)()) {
  const Start from = start();
  const Node first = (this->*item)();
  if (!at(",")) {
    return first;
  }
  add(first);
  while (accept(",") && at_expression()) {
    add((this->*item)());
  }
  return finish(from, Kind::Tuple);
}

Node Parser::star_expressions() { return tuple_of(&Parser::star_expression); }

Node Parser::assigned_value() { return at("yield") ? yield() : star_expressions(); }

Node Parser::star_expression() {
  const Start from = start();
  if (!accept("*")) {
    return expression();
  }
  add(expression());
  return finish(from, Kind::Starred);
}

/// A starred one too.
Node Parser::named_expression() {
  const Start from = start();
  const Node value = star_expression();
  if (value.kind != Kind::Name || !accept(":=")) {
    return value;
  }
  add(value);
  add(expression());
  return finish(from, Kind::Walrus);
}

Node Parser::expression() {
  const Nested nested(*this);
  if (at("lambda")) {
    return lambda();
  }
  const Start from = start();
  const Node value = boolean(Operator::Or);
  if (!accept("if")) {
    return value;
  }
  add(boolean(Operator::Or));
  add(value);
  expect("else");
  add(expression());
  return finish(from, Kind::Conditional);
}

Node Parser::lambda() {
  const Start from = start();
  advance();
  add(parameters(":"));
  expect(":");
  add(expression());
  return finish(from, Kind::Lambda);
}

Node Parser::boolean(Operator op) {
  const auto operand = [&] { return op == Operator::Or ? boolean(Operator::And) : inversion(); };
  const Start from = start();
  const Node first = operand();
  if (!at(spelling(op))) {
    return first;
  }
  add(first);
  while (accept(spelling(op))) {
    add(operand());
  }
  return finish(from, Kind::Boolean, op);
}

Node Parser::inversion() {
  const Start from = start();
  if (accept("not")) {
    const Nested nested(*this);
    add(inversion());
    return finish(from, Kind::Unary, Operator::Not);
  }
  const Node left = binary(1);
  add(left);
  while (true) {
    const Start comparison = start();
    const Operator op = comparison_operator();
    if (op == Operator::Nothing) {
      break;
    }
    add(binary(1));
    add(finish(comparison, Kind::Comparison, op));
  }
  if (pending_.size() > from.first_child + 1) {
    return finish(from, Kind::Compare);
  }
  pending_.pop_back();
  return left;
}

/// Reads it, if there is one.
Operator Parser::comparison_operator() {
  if (accept("not")) {
    expect("in");
    return Operator::NotIn;
  }
  const Operator op = operator_spelled(token_.text, Operator::Equal, Operator::In);
  if (op != Operator::Nothing) {
    advance();
  }
  return op == Operator::Is && accept("not") ? Operator::IsNot : op;
}

Node Parser::binary(int least_precedence) {
  const Start from = start();
  Node left = factor();
  while (true) {
    const Operator op = operator_spelled(token_.text, Operator::Add, Operator::BitAnd);
    if (precedence_of(op) < least_precedence) {
      return left;
    }
    const std::uint32_t mark = advance().begin;
    add(left);
    add(binary(precedence_of(op) + 1));
    left = finish(from, Kind::Binary, op);
    left.mark = mark;
  }
}

Node Parser::factor() {
  const Start from = start();
  if (const Operator sign = operator_spelled(token_.text, Operator::Plus, Operator::Invert);
      sign != Operator::Nothing) {
    const Nested nested(*this);
    advance();
    add(factor());
    return finish(from, Kind::Unary, sign);
  }
  const bool is_awaited = accept("await");
  Node base = primary();
  if (is_awaited) {
    add(base);
    base = finish(from, Kind::Await);
  }
  if (!at("**")) {
    return base;
  }
  const Nested nested(*this);
  const std::uint32_t mark = advance().begin;
  add(base);
  add(factor());
  Node power = finish(from, Kind::Binary, Operator::Power);
  power.mark = mark;
  return power;
}

Node Parser::primary() {
  const Start from = start();
  return trailers(from, atom());
}

Node Parser::trailers(const Start& from, Node value) {
  while (at(".") || at("(") || at("[")) {
    add(value);
    std::uint32_t mark = token_.begin;
    std::uint32_t line = from.line;
    if (accept(".")) {
      mark = token_.begin;
      line = token_.line;
      value = finish(from, Kind::Attribute, identifier());
    } else if (at("(")) {
      mark = value.mark;
      line = value.kind == Kind::Attribute ? value.line : line;
      add_arguments();
      value = finish(from, Kind::Call);
    } else {
      const Token bracket = advance();
      const Start index = start();
      add(slice());
      if (at(",") || pending_.back().kind == Kind::Starred) {
        while (accept(",") && !at_closer()) {
          add(slice());
        }
        add(finish(index, Kind::Tuple));
      }
      close(bracket);
      value = finish(from, Kind::Subscript);
    }
    value.mark = mark;
    value.line = line;
  }
  return value;
}

Node Parser::slice() {
  const Start from = start();
  const Node lower = at(":") ? Node() : named_expression();
  if (!accept(":")) {
    return lower;
  }
  add(lower);
  add(at_expression() ? expression() : Node());
  add(accept(":") && at_expression() ? expression() : Node());
  return finish(from, Kind::Slice);
}

void Parser::add_arguments() {
  const Token bracket = advance();
  bool has_keyword = false;
  items_up_to_closer(bracket, [&] {
    const Start from = start();
    const bool is_mapping = accept("**");
    const Node value = is_mapping ? Node() : named_expression();
    if (is_mapping || (value.kind == Kind::Name && accept("="))) {
      add(expression());
      add(finish(from, Kind::Keyword, value.text));
      has_keyword = true;
      return;
    }
    if (has_keyword && value.kind != Kind::Starred) {
      fail_syntax(source_, value.begin, "a positional argument follows a keyword argument");
    }
    add(value);
    if (at_for()) {
      add_for_clauses();
      add(finish(from, Kind::Generator));
    }
  });
}

Node Parser::atom() {
  if (at(TokenKind::Name)) {
    return leaf(Kind::Name);
  }
  if (at(TokenKind::Number)) {
    return number();
  }
  if (at(TokenKind::String)) {
    return strings();
  }
  if (at("(") || at("[") || at("{")) {
    return display();
  }
  if (at("None") || at("True") || at("False")) {
    return leaf(at("None") ? Kind::None : at("True") ? Kind::True : Kind::False);
  }
  if (at("...")) {
    return leaf(Kind::Ellipsis);
  }
  if (!at(".") || !is_pasted()) {
    fail_expecting("a value");
  }
  return finish(start(), Kind::Implicit);
}

/// What is in brackets: a value, a tuple, a list, a set, a dict, or a comprehension.
Node Parser::display() {
  const Start from = start();
  const Token bracket = advance();
  const bool is_round = bracket.text == "(";
  const bool is_curly = bracket.text == "{";
  bool is_dict = is_curly;
  const auto add_item = [&] {
    const bool is_first = pending_.size() == from.first_child;
    if (is_dict && accept("**")) {
      add(Node());
      add(expression());
      return;
    }
    add(is_round && at("yield") ? yield() : named_expression());
    is_dict = is_dict && (!is_first || at(":"));
    if (is_dict) {
      expect(":");
      add(expression());
    }
  };
  if (!at_closer()) {
    add_item();
    if (at_for() && pending_[from.first_child].present()) {
      add_for_clauses();
      close(bracket);
      return finish(from, is_dict    ? Kind::DictComprehension
                          : is_curly ? Kind::SetComprehension
                          : is_round ? Kind::Generator
                                     : Kind::ListComprehension);
    }
    if (is_round && !at(",")) {
      close(bracket);
      const Node value = pending_.back();
      pending_.pop_back();
      return value;
    }
    while (accept(",") && !at_closer() && !at(TokenKind::End)) {
      add_item();
    }
  }
  close(bracket);
  return finish(from, is_dict    ? Kind::Dict
                      : is_curly ? Kind::Set
                      : is_round ? Kind::Tuple
                                 : Kind::List);
}

Node Parser::yield() {
  const Start from = start();
  advance();
  if (accept("from")) {
    add(expression());
    return finish(from, Kind::YieldFrom);
  }
  add(at_expression() ? star_expressions() : Node());
  return finish(from, Kind::Yield);
}

void Parser::add_for_clauses() {
  const Nested nested(*this);
  while (at_for()) {
    const Start from = start();
    const Operator op = accept("async") ? Operator::Async : Operator::Nothing;
    expect("for");
    add(targets());
    expect("in");
    do {
      add(boolean(Operator::Or));
    } while (accept("if"));
    add(finish(from, Kind::ForClause, op));
  }
}

Node Parser::target() {
  const Start from = start();
  const bool is_starred = accept("*");
  const Node node = primary();
  require_target(node);
  if (!is_starred) {
    return node;
  }
  add(node);
  return finish(from, Kind::Starred);
}

void Parser::require_target(const Node& node) const {
  if (node.kind == Kind::Tuple || node.kind == Kind::List || node.kind == Kind::Starred) {
    for (const Node& item : node.children()) {
      require_target(item);
    }
  } else if (node.kind != Kind::Name && node.kind != Kind::Attribute &&
             node.kind != Kind::Subscript) {
    fail_syntax(source_, node.begin,
                fmt::format("cannot assign to {}", excerpt(source_.text_of(node))));
  }
}

/// A lambda's end at ":", and have no annotations.
Node Parser::parameters(std::string_view closer) {
  const Start all = start();
  Operator passing = Operator::Nothing;
  while (!at(closer)) {
    const Start from = start();
    const Operator op = accept("*")    ? Operator::Star
                        : accept("**") ? Operator::DoubleStar
                                       : passing;
    passing = op == Operator::Star ? Operator::KeywordOnly : passing;
    if (op == Operator::Nothing && accept("/")) {
      for (Node& earlier : std::span(pending_).subspan(all.first_child)) {
        earlier.op = Operator::PositionalOnly;
      }
    } else if (op != Operator::Star || !at(",")) {
      const std::string_view name = identifier();
      const Node annotation = closer != ":" && accept(":") ? star_expression() : Node();
      add(accept("=") ? expression() : Node());
      add(annotation);
      add(finish(from, Kind::Parameter, name, op));
    }
    if (!accept(",")) {
      break;
    }
  }
  return finish(all, Kind::Group);
}

}  // namespace tenspect::syntax
