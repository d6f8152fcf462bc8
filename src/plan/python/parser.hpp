#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/python/lexer.hpp"
#include "plan/python/value.hpp"

namespace tenspect {

inline constexpr Limit kExpressionDepthLimit{"operations in a row in one expression", 600};

enum class Syntax : std::uint8_t {
  Literal,
  /// `word`, or `self.word`.
  Name,
  /// The tensor that a statement starting with `.` or `[` acts on.
  Implicit,
  Tuple,
  List,
  /// `parts[0] word parts[1]`. A sign has 0 on its left.
  Binary,
  /// `not parts[0]`
  Not,
  /// `parts[0] if parts[1] else parts[2]`
  Conditional,
  /// `parts[0].word`
  Attribute,
  /// `parts[0](parts[1], ...)`
  Call,
  /// `parts[0][parts[1]]`
  Subscript,
  /// `parts[0]:parts[1]:parts[2]`, with None for those left out.
  Slice,
  /// `*parts[0]`
  Star,
  /// `word=parts[0]`
  Keyword,
};

struct Expression {
  Syntax syntax = Syntax::Literal;
  std::string word;
  Value literal;
  std::vector<Expression> parts;
  /// Its tokens run from `first` up to `last`. Errors point at `mark`: its word or its bracket.
  std::size_t first = 0;
  std::size_t mark = 0;
  std::size_t last = 0;
  std::int64_t depth = 1;
};

/// Whether `expression`, or a part of it at any depth, passes `test`.
template <class Test>
bool any_part_of(const Expression& expression, const Test& test) {
  return test(expression) ||
         std::any_of(expression.parts.begin(), expression.parts.end(),
                     [&](const Expression& part) { return any_part_of(part, test); });
}

enum class StatementKind : std::uint8_t {
  /// `targets[0] = targets[1] = value`, or `value` alone. A target is a name, or a tuple of names.
  Plain,
  /// `return value`
  Return,
  /// A `def` line. The function's body follows it, as statements of their own.
  Function,
  /// `if`, with any `elif` and `else`, as `branches`.
  Choice,
};

struct Statement;

struct Branch {
  /// Empty for `else`.
  std::optional<Expression> condition;
  std::vector<Statement> body;
};

struct Statement {
  StatementKind kind = StatementKind::Plain;
  std::vector<Expression> targets;
  Expression value;
  std::vector<Branch> branches;
};

// These throw a `CodeError` on bad syntax.

/// Leaves out the lines that do nothing to a tensor, such as `assert`, `raise` and docstrings.
[[nodiscard]] std::vector<Statement> parse_statements(const Code& code);
/// "B=8, T=128", as `Keyword`s.
[[nodiscard]] std::vector<Expression> parse_definitions(const Code& code);
/// One expression, or a tuple of them with or without its brackets.
[[nodiscard]] Expression parse_expression(const Code& code);

}  // namespace tenspect
