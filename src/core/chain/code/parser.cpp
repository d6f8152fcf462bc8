#include "core/chain/code/parser.hpp"

#include <algorithm>
#include <array>

#include "core/chain/code/expression_parser.hpp"

namespace tenspect {
namespace {

constexpr std::array<std::string_view, 7> kIdleLineStarts{"assert", "import", "from", "pass",
                                                          "print",  "@",      "class"};

bool at_idle_line(const ExpressionParser& parser) {
  return parser.peek().kind == TokenKind::String ||
         std::any_of(kIdleLineStarts.begin(), kIdleLineStarts.end(),
                     [&](std::string_view word) { return parser.at(word); });
}

/// Up to the colon that ends a `def`; its body may follow on the same line.
void skip_function_header(ExpressionParser& parser) {
  for (int open_brackets = 0; !parser.at_statement_end(); parser.skip()) {
    if (open_brackets == 0 && parser.accept(":")) {
      return;
    }
    open_brackets += (parser.at("(") ? 1 : 0) - (parser.at(")") ? 1 : 0);
  }
}

bool is_assignable_name(const Expression& target) {
  return target.syntax == Syntax::Name ||
         (target.syntax == Syntax::Attribute && is_assignable_name(target.parts.front()));
}

void require_target(const Code& code, const Expression& target) {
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

Statement parse_statement(const Code& code, ExpressionParser& parser) {
  parser.accept("return");
  Statement statement;
  statement.value =
      parser.at(".") || parser.at("[") ? parser.implicit_chain() : parser.expression_list();
  if (statement.value.syntax == Syntax::Name && parser.accept(":")) {
    static_cast<void>(parser.expression());  // A type annotation.
    if (!parser.at("=")) {
      parser.fail_expecting("'='");
    }
  }
  while (parser.accept("=")) {
    require_target(code, statement.value);
    statement.targets.push_back(std::move(statement.value));
    statement.value = parser.at(".") ? parser.implicit_chain() : parser.expression_list();
  }
  if (!parser.at_statement_end()) {
    parser.fail_expecting("'.', '[' or the end of the statement");
  }
  return statement;
}

}  // namespace

std::vector<Statement> parse_statements(const Code& code) {
  ExpressionParser parser(code);
  std::vector<Statement> statements;
  while (parser.peek().kind != TokenKind::End) {
    if (parser.at_statement_end()) {
      parser.skip();
    } else if (parser.at("def")) {
      skip_function_header(parser);
    } else if (at_idle_line(parser)) {
      while (!parser.at_statement_end()) {
        parser.skip();
      }
    } else {
      statements.push_back(parse_statement(code, parser));
    }
  }
  return statements;
}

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
