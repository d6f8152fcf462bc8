#include "plan/python/parser.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "plan/python/expression_parser.hpp"

namespace tenspect {
namespace {

constexpr auto kIdleLineStarts = std::to_array<std::string_view>(
    {"assert", "raise", "import", "from", "pass", "print", "del", "@", "class"});

bool is_assignable_name(const Expression& target) {
  return target.syntax == Syntax::Name ||
         (target.syntax == Syntax::Attribute && is_assignable_name(target.parts.front()));
}

void require_target(const Code& code, const Expression& target) {
  if (target.syntax == Syntax::Attribute && (target.word == "shape" || target.word == "strides")) {
    code.fail_at(target.mark, "setting a layout in place is not planned; use view or as_strided");
  }
  const bool is_names =
      target.syntax == Syntax::Tuple &&
      std::all_of(target.parts.begin(), target.parts.end(), [](const Expression& part) {
        return is_assignable_name(part.syntax == Syntax::Star ? part.parts.front() : part);
      });
  if (!is_names && !is_assignable_name(target)) {
    code.fail_at(target.first,
                 "only names can be assigned to; writing into a tensor is not planned");
  }
}

class StatementParser {
 public:
  explicit StatementParser(const Code& code) : code_(code), parser_(code) {}

  /// The statements up to the first line with less than `indentation`.
  std::vector<Statement> block(std::size_t indentation) {
    std::vector<Statement> statements;
    while (has_statement_at(indentation)) {
      add_statement(indentation, statements);
    }
    return statements;
  }

 private:
  /// Moves past line ends and semicolons.
  bool has_statement_at(std::size_t indentation) {
    while (parser_.peek().kind == TokenKind::Break) {
      parser_.skip();
    }
    return parser_.peek().kind != TokenKind::End &&
           code_.indentation(parser_.position()) >= indentation;
  }

  void add_statement(std::size_t indentation, std::vector<Statement>& statements) {
    if (parser_.at("def")) {
      skip_header();
      statements.push_back({StatementKind::Function});
    } else if (parser_.at("with")) {
      skip_header();
    } else if (parser_.at("if")) {
      statements.push_back(choice(indentation));
    } else if (at_idle_line()) {
      while (!parser_.at_statement_end()) {
        parser_.skip();
      }
    } else {
      statements.push_back(simple_statement());
    }
  }

  [[nodiscard]] bool at_idle_line() const {
    const bool is_docstring =
        parser_.peek().kind == TokenKind::String && code_.ends_statement(parser_.position() + 1);
    return is_docstring || std::any_of(kIdleLineStarts.begin(), kIdleLineStarts.end(),
                                       [&](std::string_view word) { return parser_.at(word); });
  }

  /// Up to the colon that ends it; the body may follow on the same line.
  void skip_header() {
    for (int open_brackets = 0; !parser_.at_statement_end(); parser_.skip()) {
      if (open_brackets == 0 && parser_.accept(":")) {
        return;
      }
      open_brackets += (parser_.at("(") ? 1 : 0) - (parser_.at(")") ? 1 : 0);
    }
  }

  Statement choice(std::size_t indentation) {
    code_.pointing_at(parser_.position(), [&] { require_within(kNestingLimit, ++nesting_); });
    Statement statement{StatementKind::Choice};
    do {
      statement.branches.push_back(branch());
    } while (statement.branches.back().condition && has_statement_at(indentation) &&
             (parser_.at("elif") || parser_.at("else")));
    --nesting_;
    return statement;
  }

  /// A body's own first line sets its depth, since a paste often loses the indentation of line 1.
  Branch branch() {
    const std::size_t head_indentation = code_.indentation(parser_.position());
    Branch made;
    if (!parser_.accept("else")) {
      parser_.skip();
      made.condition = parser_.expression();
    }
    if (!parser_.accept(":")) {
      parser_.fail_expecting("':'");
    }
    if (!parser_.at_statement_end()) {
      made.body = rest_of_line();
    } else if (has_statement_at(head_indentation + 1)) {
      made.body = block(code_.indentation(parser_.position()));
    } else {
      parser_.fail_expecting("an indented block");
    }
    return made;
  }

  std::vector<Statement> rest_of_line() {
    const std::size_t indentation = code_.indentation(parser_.position());
    std::vector<Statement> statements;
    while (!parser_.at_statement_end()) {
      add_statement(indentation, statements);
      parser_.accept(";");
    }
    return statements;
  }

  Statement simple_statement() {
    Statement statement{parser_.accept("return") ? StatementKind::Return : StatementKind::Plain};
    Expression& value = statement.value;
    value =
        parser_.at(".") || parser_.at("[") ? parser_.implicit_chain() : parser_.expression_list();
    if (value.syntax == Syntax::Name && parser_.accept(":")) {
      static_cast<void>(parser_.expression());  // A type annotation.
      if (!parser_.at("=")) {
        parser_.fail_expecting("'='");
      }
    }
    if (auto augmented = parser_.augmented(value)) {
      require_target(code_, value);
      statement.targets.push_back(std::exchange(value, std::move(*augmented)));
    }
    while (parser_.accept("=")) {
      require_target(code_, value);
      statement.targets.push_back(std::move(value));
      value = parser_.at(".") ? parser_.implicit_chain() : parser_.expression_list();
    }
    if (!parser_.at_statement_end()) {
      parser_.fail_expecting("'.', '[' or the end of the statement");
    }
    return statement;
  }

  const Code& code_;
  ExpressionParser parser_;
  std::int64_t nesting_ = 0;
};

}  // namespace

std::vector<Statement> parse_statements(const Code& code) { return StatementParser(code).block(0); }

std::vector<Expression> parse_definitions(const Code& code) {
  ExpressionParser parser(code);
  std::vector<Expression> definitions;
  while (parser.peek().kind != TokenKind::End) {
    if (parser.at_statement_end() || parser.at(",")) {
      parser.skip();
    } else {
      definitions.push_back(parser.definition());
    }
  }
  return definitions;
}

Expression parse_expression(const Code& code) {
  ExpressionParser parser(code);
  Expression expression = parser.expression_list();
  if (parser.peek().kind != TokenKind::End) {
    parser.fail_expecting("',' or the end");
  }
  return expression;
}

}  // namespace tenspect
