#include "plan/python/expression_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace tenspect {
namespace {

Value number_literal(const Code& code, std::size_t token) {
  std::string digits = code[token].text;
  std::erase(digits, '_');
  if (digits.find_first_not_of("0123456789") == std::string::npos) {
    if (digits.size() > 1 && digits.front() == '0') {
      code.fail_at(token,
                   fmt::format("'{}' starts with 0 (write numbers without thousands separators)",
                               excerpt(digits)));
    }
    if (const auto integer = to_integer(digits)) {
      return {*integer};
    }
    code.fail_at(token, fmt::format("{} does not fit 64 bits", excerpt(digits)));
  }
  double real = 0;
  const char* end = digits.data() + digits.size();
  if (const auto read = std::from_chars(digits.data(), end, real);
      read.ptr != end || read.ec != std::errc()) {
    code.fail_at(token, fmt::format("syntax error: '{}' is not a number", excerpt(digits)));
  }
  return {real};
}

}  // namespace

bool ExpressionParser::at(std::string_view text) const {
  return peek().kind != TokenKind::String && peek().text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  const bool is_there = at(text);
  next_ += is_there ? 1 : 0;
  return is_there;
}

void ExpressionParser::fail_expecting(std::string_view what) const {
  const std::string found =
      peek().kind == TokenKind::End || at("\n") ? "the end" : "'" + excerpt(peek().text) + "'";
  code_.fail_at(next_, fmt::format("syntax error: expected {}, found {}", what, found));
}

Expression ExpressionParser::node(Syntax syntax, std::size_t mark,
                                  std::vector<Expression> parts) const {
  Expression made{syntax, code_[mark].text, {}, std::move(parts), mark, mark, next_};
  for (const Expression& part : made.parts) {
    made.first = std::min(made.first, part.first);
    made.depth = std::max(made.depth, part.depth + 1);
  }
  code_.pointing_at(mark, [&] { require_within(kExpressionDepthLimit, made.depth); });
  return made;
}

Expression ExpressionParser::node(Syntax syntax, std::size_t mark, Expression only) const {
  std::vector<Expression> parts;
  parts.push_back(std::move(only));
  return node(syntax, mark, std::move(parts));
}

Expression ExpressionParser::binary(Expression left, std::size_t mark, Expression right) const {
  std::vector<Expression> parts;
  parts.push_back(std::move(left));
  parts.push_back(std::move(right));
  return node(Syntax::Binary, mark, std::move(parts));
}

Expression ExpressionParser::expression_list() {
  const std::size_t first = next_;
  std::vector<Expression> items;
  items.push_back(list_item());
  if (!at(",") && items.front().syntax != Syntax::Star) {
    return std::move(items.front());
  }
  while (accept(",") && !at_statement_end() && !at("=")) {
    items.push_back(list_item());
  }
  return node(Syntax::Tuple, first, std::move(items));
}

Expression ExpressionParser::implicit_chain() { return trailers(node(Syntax::Implicit, next_)); }

Expression ExpressionParser::definition() {
  std::string name;
  std::size_t mark = 0;
  do {
    if (peek().kind != TokenKind::Name) {
      fail_expecting("NAME=VALUE");
    }
    mark = next_++;
    name = name.empty() || name == "self" ? code_[mark].text : name + "." + code_[mark].text;
  } while (accept("."));
  if (!accept("=")) {
    fail_expecting("'=' and a value");
  }
  Expression keyword = node(Syntax::Keyword, mark, expression());
  keyword.word = name;
  return keyword;
}

std::optional<Expression> ExpressionParser::augmented(const Expression& target) {
  const std::size_t mark = next_;
  for (const std::string_view symbol : {"+=", "-=", "*=", "/=", "//=", "%=", "**="}) {
    if (accept(symbol)) {
      Expression value = binary(target, mark, expression());
      value.word.pop_back();
      return value;
    }
  }
  return std::nullopt;
}

Expression ExpressionParser::expression() {
  std::vector<Expression> parts;
  parts.push_back(disjunction());
  const std::size_t mark = next_;
  if (!accept("if")) {
    return std::move(parts.front());
  }
  parts.push_back(disjunction());
  if (!accept("else")) {
    fail_expecting("'else'");
  }
  code_.pointing_at(next_, [&] { require_within(kNestingLimit, ++nesting_); });
  parts.push_back(expression());
  --nesting_;
  return node(Syntax::Conditional, mark, std::move(parts));
}

Expression ExpressionParser::disjunction() {
  Expression left = conjunction();
  while (accept("or")) {
    const std::size_t mark = next_ - 1;
    left = binary(std::move(left), mark, conjunction());
  }
  return left;
}

Expression ExpressionParser::conjunction() {
  Expression left = negation();
  while (accept("and")) {
    const std::size_t mark = next_ - 1;
    left = binary(std::move(left), mark, negation());
  }
  return left;
}

Expression ExpressionParser::negation() {
  const std::size_t first = next_;
  while (at("not")) {
    skip();
  }
  const std::size_t last = next_;
  Expression operand = comparison();
  for (std::size_t mark = last; mark-- > first;) {
    operand = node(Syntax::Not, mark, std::move(operand));
  }
  return operand;
}

Expression ExpressionParser::comparison() {
  Expression left = sum();
  const std::size_t mark = next_;
  const bool is_not_in = accept("not");
  if (is_not_in && !at("in")) {
    fail_expecting("'in'");
  }
  if (peek().kind == TokenKind::String || !is_comparison(peek().text)) {
    return left;
  }
  skip();
  const std::size_t symbol = next_ - 1;
  const bool is_negated = is_not_in || (code_[symbol].text == "is" && accept("not"));
  Expression compared = binary(std::move(left), symbol, sum());
  return is_negated ? node(Syntax::Not, mark, std::move(compared)) : std::move(compared);
}

Expression ExpressionParser::sum() {
  Expression left = product();
  while (accept("+") || accept("-")) {
    const std::size_t mark = next_ - 1;
    left = binary(std::move(left), mark, product());
  }
  return left;
}

Expression ExpressionParser::product() {
  Expression left = factor();
  while (accept("*") || accept("/") || accept("//") || accept("%") || accept("@")) {
    const std::size_t mark = next_ - 1;
    left = binary(std::move(left), mark, factor());
  }
  return left;
}

Expression ExpressionParser::factor() {
  // Every bracket and sign passes through here.
  code_.pointing_at(next_, [&] { require_within(kNestingLimit, ++nesting_); });
  Expression result;
  if (at("-") || at("+")) {
    result = node(Syntax::Literal, next_++);
    result.literal = {std::int64_t{0}};
    const std::size_t mark = result.mark;
    result = binary(std::move(result), mark, factor());
  } else {
    result = trailers(primary());
    if (accept("**")) {
      const std::size_t mark = next_ - 1;
      result = binary(std::move(result), mark, factor());
    }
  }
  --nesting_;
  return result;
}

Expression ExpressionParser::primary() {
  const std::size_t first = next_;
  if (accept("(")) {
    return grouped(first, bracketed(&ExpressionParser::list_item, ")"));
  }
  if (accept("[")) {
    return node(Syntax::List, first, bracketed(&ExpressionParser::list_item, "]"));
  }
  if (at("lambda") || at("for") || at("while") || at("try")) {
    code_.fail_at(first, fmt::format("'{}' is not planned; paste its body alone", peek().text));
  }
  if (peek().kind != TokenKind::Name || at("None") || at("True") || at("False") || at("Ellipsis")) {
    return literal();
  }
  if (at("self") && code_[next_ + 1].text == "." && code_[next_ + 2].kind == TokenKind::Name) {
    next_ += 2;
  }
  ++next_;
  Expression name = node(Syntax::Name, next_ - 1);
  name.first = first;
  return name;
}

Expression ExpressionParser::literal() {
  Value value;
  if (peek().kind == TokenKind::Number) {
    value = number_literal(code_, next_);
  } else if (peek().kind == TokenKind::String) {
    value = {peek().text};
  } else if (at("...") || at("\u2026") || at("Ellipsis")) {
    value = {IndexEllipsis{}};
  } else if (at("True") || at("False")) {
    value = {at("True")};
  } else if (!at("None")) {
    fail_expecting("a name or a number");
  }
  Expression made = node(Syntax::Literal, next_++);
  made.literal = std::move(value);
  return made;
}

Expression ExpressionParser::trailers(Expression head) {
  while (at(".") || at("(") || at("[")) {
    const std::size_t mark = next_;
    if (accept(".")) {
      if (peek().kind != TokenKind::Name) {
        fail_expecting("a name after '.'");
      }
      head = node(Syntax::Attribute, next_++, std::move(head));
      continue;
    }
    const bool is_call = at("(");
    skip();
    std::vector<Expression> parts;
    if (is_call) {
      parts = bracketed(&ExpressionParser::argument, ")");
    } else if (at("]")) {
      fail_expecting("an index");
    } else {
      parts.push_back(grouped(mark, bracketed(&ExpressionParser::index_item, "]")));
    }
    const std::size_t callee_mark = head.mark;
    parts.insert(parts.begin(), std::move(head));
    head = is_call ? node(Syntax::Call, callee_mark, std::move(parts))
                   : node(Syntax::Subscript, mark, std::move(parts));
  }
  return head;
}

Expression ExpressionParser::list_item() {
  const std::size_t mark = next_;
  return accept("*") ? node(Syntax::Star, mark, expression()) : expression();
}

Expression ExpressionParser::argument() {
  const bool is_keyword = peek().kind == TokenKind::Name &&
                          code_[next_ + 1].kind == TokenKind::Symbol &&
                          code_[next_ + 1].text == "=";
  return is_keyword ? definition() : list_item();
}

Expression ExpressionParser::index_item() {
  const std::size_t first = next_;
  std::vector<Expression> bounds;
  bounds.push_back(at(":") ? node(Syntax::Literal, next_) : list_item());
  if (!at(":")) {
    return std::move(bounds.front());
  }
  while (bounds.size() < 3) {
    const bool is_given = accept(":") && !at(":") && !at(",") && !at("]");
    bounds.push_back(is_given ? expression() : node(Syntax::Literal, next_));
  }
  return node(Syntax::Slice, first, std::move(bounds));
}

std::vector<Expression> ExpressionParser::bracketed(ItemParser item, std::string_view closing) {
  const std::size_t opening = next_ - 1;
  std::vector<Expression> items;
  while (!accept(closing)) {
    if (at_statement_end()) {
      fail_expecting(fmt::format("'{}' to close the '{}' at {}", closing, code_[opening].text,
                                 code_.position(opening)));
    }
    items.push_back((this->*item)());
    if (at("for")) {
      code_.fail_at(next_, "a comprehension is not planned; paste its body alone");
    }
    if (!accept(",") && !at(closing) && !at_statement_end()) {
      fail_expecting(fmt::format("',' or '{}'", closing));
    }
  }
  return items;
}

Expression ExpressionParser::grouped(std::size_t opening, std::vector<Expression> items) const {
  const Token& before_closing = code_[next_ - 2];
  const bool has_comma = before_closing.kind == TokenKind::Symbol && before_closing.text == ",";
  if (items.size() != 1 || has_comma || items.front().syntax == Syntax::Star) {
    return node(Syntax::Tuple, opening, std::move(items));
  }
  return std::move(items.front());
}

}  // namespace tenspect
