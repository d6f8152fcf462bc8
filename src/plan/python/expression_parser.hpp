#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "plan/python/parser.hpp"

namespace tenspect {

/// Recursive descent over the part of Python's expressions that shapes and indices are written in.
class ExpressionParser {
 public:
  explicit ExpressionParser(const Code& code) : code_(code) {}

  [[nodiscard]] const Token& peek() const { return code_[next_]; }
  [[nodiscard]] std::size_t position() const { return next_; }
  /// These look at names and symbols, and never at a string's contents.
  [[nodiscard]] bool at(std::string_view text) const;
  bool accept(std::string_view text);
  [[nodiscard]] bool at_statement_end() const { return code_.ends_statement(next_); }
  void skip() { ++next_; }
  [[noreturn]] void fail_expecting(std::string_view what) const;

  [[nodiscard]] Expression expression();
  /// An expression, or a tuple without brackets.
  [[nodiscard]] Expression expression_list();
  /// `.view(...)` or `[0]` with no tensor in front.
  [[nodiscard]] Expression implicit_chain();
  /// `name=expression`, where the name may have dots.
  [[nodiscard]] Expression definition();
  /// If `+=` or its like comes next, reads the rest and gives `target + rest`.
  [[nodiscard]] std::optional<Expression> augmented(const Expression& target);

 private:
  using ItemParser = Expression (ExpressionParser::*)();

  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression product();
  Expression factor();
  Expression primary();
  Expression literal();
  Expression trailers(Expression head);
  Expression list_item();
  Expression argument();
  Expression index_item();
  /// Items and commas up to the bracket that closes the one just read.
  std::vector<Expression> bracketed(ItemParser item, std::string_view closing);
  /// The items that `bracketed` just gave: a tuple, unless there is one and no comma after it.
  [[nodiscard]] Expression grouped(std::size_t opening, std::vector<Expression> items) const;
  [[nodiscard]] Expression node(Syntax syntax, std::size_t mark,
                                std::vector<Expression> parts = {}) const;
  [[nodiscard]] Expression node(Syntax syntax, std::size_t mark, Expression only) const;
  [[nodiscard]] Expression binary(Expression left, std::size_t mark, Expression right) const;

  const Code& code_;
  std::size_t next_ = 0;
  std::int64_t nesting_ = 0;
};

}  // namespace tenspect
