#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/python/syntax/lexer.hpp"
#include "plan/python/syntax/source.hpp"
#include "plan/python/syntax/tree.hpp"

namespace tenspect::syntax {

/// Where a function's statements start, until they are parsed.
struct DeferredBody {
  const Source* source;
  std::pmr::memory_resource* arena;
  Lexer start;
  std::int64_t nesting;
  /// `Absent` until then.
  Node statements;
};

/// The operator from `first` to `last` that is spelled `text`, or `Nothing`.
[[nodiscard]] Operator operator_spelled(std::string_view text, Operator first, Operator last);

/// Recursive descent, with methods named after the rules of Python's grammar. Each starts at its
/// rule's first token, and stops after its last.
class Parser {
 public:
  Parser(const Source& source, std::pmr::memory_resource& arena, const Lexer& start,
         std::int64_t nesting = 0);

  // Each gives a `Group` of statements.
  Node module();
  Node definitions();
  /// The lines from here on that are indented as far as the first.
  Node indented_statements();

 private:
  /// Counts a level of recursion while it lives.
  class Nested {
   public:
    explicit Nested(Parser& parser);
    ~Nested() { --parser_.nesting_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    Parser& parser_;
  };

  /// A node that is being read: its first token, and where its children start in `pending_`.
  struct Start {
    std::uint32_t begin;
    std::uint32_t line;
    std::size_t first_child;
  };

  // parser.cpp: tokens, and making nodes.
  [[nodiscard]] bool at(std::string_view text) const { return token_.text == text; }
  [[nodiscard]] bool at(TokenKind kind) const { return token_.kind == kind; }
  [[nodiscard]] bool is_pasted() const { return source_.grammar() == Grammar::Pasted; }
  [[nodiscard]] Token peek() const;
  Token advance();
  bool accept(std::string_view text) {
    const bool is_there = at(text);
    if (is_there) {
      advance();
    }
    return is_there;
  }
  void expect(std::string_view text);
  void close(const Token& bracket);
  std::string_view identifier();
  [[noreturn]] void fail_expecting(std::string_view expected) const;
  void require_at(std::uint32_t offset, const Limit& limit, std::int64_t value) const;

  [[nodiscard]] Start start() const { return {token_.begin, token_.line, pending_.size()}; }
  void add(const Node& child) { pending_.push_back(child); }
  /// Ends at the last token read, and takes the children added since `from`.
  Node finish(const Start& from, Kind kind, std::string_view text = {},
              Operator op = Operator::Nothing);
  Node finish(const Start& from, Kind kind, Operator op) { return finish(from, kind, {}, op); }
  Node leaf(Kind kind);
  Node name();
  std::string_view keep(std::string_view text);

  /// Adds what `item` reads, between commas, up to the bracket that closes `bracket`.
  template <class ReadItem>
  void items_up_to_closer(const Token& bracket, const ReadItem& item) {
    while (!at_closer()) {
      item();
      if (!accept(",")) {
        break;
      }
    }
    close(bracket);
  }
  [[nodiscard]] bool at_closer() const { return at(")") || at("]") || at("}"); }

  // expressions.cpp
  [[nodiscard]] bool at_expression() const;
  Node tuple_of(Node (Parser::*item)());
  Node star_expressions();
  Node assigned_value();
  Node star_expression();
  Node named_expression();
  Node expression();
  Node lambda();
  Node boolean(Operator op);
  Node inversion();
  Operator comparison_operator();
  Node binary(int least_precedence);
  Node factor();
  Node primary();
  Node trailers(const Start& from, Node value);
  Node atom();
  Node display();
  Node yield();
  [[nodiscard]] bool at_for() const { return at("for") || at("async"); }
  void add_for_clauses();
  void add_arguments();
  Node slice();
  Node target();
  Node targets() { return tuple_of(&Parser::target); }
  void require_target(const Node& node) const;
  Node parameters(std::string_view closer);

  // literals.cpp
  Node number();
  Node strings();
  struct StringCursor;
  void add_formatted_parts(StringCursor& cursor, std::string& literal, bool in_spec);
  void add_field(StringCursor& cursor, std::string& literal);
  void add_literal(std::string& literal);

  // statements.cpp
  void add_statement();
  [[nodiscard]] bool at_compound_statement() const;
  void add_simple_statements();
  Node simple_statement();
  Node expression_statement();
  [[nodiscard]] bool at_bare_index() const;
  Node import_statement();
  std::string_view dotted_name();
  Node compound_statement();
  [[nodiscard]] bool at_clause(std::string_view keyword, const Start& header,
                               std::uint32_t indentation) const;
  Node clause(std::string_view keyword, const Start& header, std::uint32_t indentation);
  void require_indented() const;
  Node block();
  Node if_statement();
  Node with_items();
  [[nodiscard]] bool brackets_hold_items() const;
  Node try_statement();
  Node definition();
  Node function_body();
  Node type_parameters();

  // patterns.cpp
  [[nodiscard]] bool at_match_statement() const;
  Node match_statement();
  Node pattern();
  Node closed_pattern();
  Node literal_pattern();
  Node bracketed_pattern();
  Node named_pattern();

  const Source& source_;
  std::pmr::memory_resource& arena_;
  Lexer lexer_;
  Token token_;
  /// Of the last token read that is not a `Newline`.
  std::uint32_t last_end_ = 0;
  /// Of the line that `token_` is on.
  std::uint32_t indentation_ = 0;
  std::uint32_t first_line_;
  std::int64_t nesting_;
  std::vector<Node> pending_;
};

}  // namespace tenspect::syntax
