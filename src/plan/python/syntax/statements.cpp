#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "plan/python/syntax/parser.hpp"

namespace tenspect::syntax {

std::span<const Node> statements_of(const Node& function) {
  DeferredBody& body = *function.children().back().deferred;
  if (!body.statements.present()) {
    body.statements =
        Parser(*body.source, *body.arena, body.start, body.nesting).indented_statements();
  }
  return body.statements.children();
}

Node Parser::module() {
  const Start from = start();
  while (!at(TokenKind::End)) {
    const std::uint32_t indentation = indentation_;
    if (indentation != 0 && !is_pasted()) {
      fail_syntax(source_, token_.begin, "this line's indentation matches no block");
    }
    // In a paste, indentation says nothing between simple statements, or against the first line,
    // which has often lost its own.
    const bool binds_next_line = token_.line != first_line_ && at_compound_statement();
    add_statement();
    if (binds_next_line && indentation_ > indentation) {
      fail_syntax(source_, token_.begin, "this line's indentation matches no block");
    }
  }
  return finish(from, Kind::Group);
}

Node Parser::indented_statements() {
  const Nested nested(*this);
  const Start from = start();
  const std::uint32_t indentation = indentation_;
  while (!at(TokenKind::End) && indentation_ >= indentation) {
    if (indentation_ > indentation) {
      fail_syntax(source_, token_.begin, "this line's indentation matches no block");
    }
    add_statement();
  }
  return finish(from, Kind::Group);
}

Node Parser::definitions() {
  const Start all = start();
  while (!at(TokenKind::End)) {
    if (at(",") || at(";") || at(TokenKind::Newline)) {
      advance();
      continue;
    }
    const Start from = start();
    add(finish(from, Kind::Name, dotted_name()));
    if (!at("=")) {
      fail_expecting("'='");
    }
    // A path need not be made of tokens, so it is read from the text.
    const std::string_view rest = trimmed(source_.text().substr(token_.end()));
    if (rest.starts_with('@')) {
      const std::string_view marked = rest.substr(0, rest.find_first_of(",;\n"));
      const Start value{static_cast<std::uint32_t>(rest.data() - source_.text().data()),
                        token_.line, pending_.size()};
      lexer_.move_to(value.begin + marked.size());
      advance();
      last_end_ = std::max(token_.begin, value.begin);
      add(finish(value, Kind::String, trimmed(marked.substr(1))));
      add(finish(value, Kind::Unary, Operator::MatMultiply));
    } else {
      advance();
      add(expression());
    }
    add(finish(from, Kind::Assign));
    if (!at(",") && !at(";") && !at(TokenKind::Name) && !token_.text.empty()) {
      fail_expecting("',' or the end");
    }
  }
  return finish(all, Kind::Group);
}

void Parser::add_statement() {
  if (at_compound_statement()) {
    add(compound_statement());
  } else {
    add_simple_statements();
  }
}

bool Parser::at_compound_statement() const {
  if (at(TokenKind::Keyword)) {
    return at("def") || at("if") || at("class") || at("for") || at("while") || at("with") ||
           at("try") || at("async");
  }
  return at("@") || at_match_statement();
}

void Parser::add_simple_statements() {
  do {
    // A program on a command line has only semicolons between its statements.
    if (is_pasted() && at_compound_statement()) {
      add(compound_statement());
      return;
    }
    if (!is_pasted() || !at(";")) {
      add(simple_statement());
    }
  } while (accept(";") && !at(TokenKind::Newline));
  if (!at(TokenKind::Newline)) {
    fail_expecting("the end of the statement");
  }
  advance();
}

Node Parser::simple_statement() {
  const Start from = start();
  if (at("pass") || at("break") || at("continue")) {
    return leaf(at("pass") ? Kind::Pass : at("break") ? Kind::Break : Kind::Continue);
  }
  if (at("import") || at("from")) {
    return import_statement();
  }
  if (accept("return")) {
    add(at_expression() || at(".") ? star_expressions() : Node());
    return finish(from, Kind::Return);
  }
  if (accept("raise")) {
    add(at_expression() ? expression() : Node());
    add(accept("from") ? expression() : Node());
    return finish(from, Kind::Raise);
  }
  if (accept("assert")) {
    add(expression());
    add(accept(",") ? expression() : Node());
    return finish(from, Kind::Assert);
  }
  if (accept("del")) {
    do {
      add(target());
    } while (accept(",") && at_expression());
    return finish(from, Kind::Delete);
  }
  if (at("global") || at("nonlocal")) {
    const Kind kind = advance().text == "global" ? Kind::Global : Kind::Nonlocal;
    do {
      add(name());
    } while (accept(","));
    return finish(from, kind);
  }
  if (at("type") && peek().kind == TokenKind::Name) {
    advance();
    add(name());
    add(type_parameters());
    expect("=");
    add(expression());
    return finish(from, Kind::TypeAlias);
  }
  return expression_statement();
}

Node Parser::expression_statement() {
  const Start from = start();
  add(at_bare_index() ? trailers(from, finish(from, Kind::Implicit)) : assigned_value());
  if (accept(":")) {
    require_target(pending_.back());
    add(expression());
    add(accept("=") ? assigned_value() : Node());
    return finish(from, Kind::AnnAssign);
  }
  if (at(TokenKind::Symbol) && token_.text.ends_with('=')) {
    const Operator op = operator_spelled(token_.text.substr(0, token_.text.size() - 1),
                                         Operator::Add, Operator::BitAnd);
    if (op != Operator::Nothing) {
      require_target(pending_.back());
      const std::uint32_t mark = advance().begin;
      add(assigned_value());
      Node statement = finish(from, Kind::AugAssign, op);
      statement.mark = mark;
      return statement;
    }
  }
  const Kind kind = at("=") ? Kind::Assign : Kind::Expression;
  while (accept("=")) {
    require_target(pending_.back());
    add(assigned_value());
  }
  return finish(from, kind);
}

/// Whether a statement that starts with `[` indexes the implicit tensor, as `[:, 0]`, `[n]` and
/// `[None].t()` do. `[a, b] = pair`, `[f(t) for t in ts]`, `[x.t(), y]` and, once names can have
/// been bound, `[q, k]` are lists.
bool Parser::at_bare_index() const {
  if (!at("[") || !is_pasted() || nesting_ > 0) {
    return false;
  }
  Lexer ahead = lexer_;
  Token last = token_;
  bool has_only_names = true;
  bool has_call = false;
  bool has_slice = false;
  for (int open_brackets = 1; open_brackets > 0 && last.kind != TokenKind::End;) {
    const Token token = ahead.next();
    const std::string_view text = token.text;
    if (text == "for") {
      return false;
    }
    open_brackets += text == "(" || text == "[" || text == "{" ? 1 : 0;
    open_brackets -= text == ")" || text == "]" || text == "}" ? 1 : 0;
    has_slice = has_slice || (text == ":" && open_brackets == 1);
    has_call = has_call || (text == "(" && last.kind == TokenKind::Name && last.text != "size" &&
                            last.text != "len" && last.text != "slice");
    has_only_names = has_only_names &&
                     (token.kind == TokenKind::Name || text == "," || text == "." || text == "]");
    last = token;
  }
  const std::string_view after = ahead.next().text;
  if (has_slice || after == "." || after == "[") {
    return true;
  }
  return after != "=" && !has_call && !(has_only_names && !pending_.empty());
}

Node Parser::import_statement() {
  const Start from = start();
  const auto add_alias = [&] {
    const Start alias = start();
    const std::string_view imported = at("*") ? advance().text : dotted_name();
    add(accept("as") ? name() : Node());
    add(finish(alias, Kind::Alias, imported));
  };
  const bool has_module = advance().text == "from";
  std::string module_name;
  if (has_module) {
    while (at(".") || at("...")) {
      module_name += advance().text;
    }
    module_name += at("import") && !module_name.empty() ? "" : dotted_name();
    expect("import");
  }
  if (has_module && at("(")) {
    items_up_to_closer(advance(), add_alias);
  } else {
    do {
      add_alias();
    } while (accept(","));
  }
  return has_module ? finish(from, Kind::ImportFrom, keep(module_name))
                    : finish(from, Kind::Import);
}

std::string_view Parser::dotted_name() {
  const std::string_view first = identifier();
  if (!at(".")) {
    return first;
  }
  std::string dotted(first);
  while (accept(".")) {
    dotted.append(".").append(identifier());
  }
  return keep(dotted);
}

Node Parser::compound_statement() {
  if (at("@") || at("def") || at("class") || (at("async") && peek().text == "def")) {
    return definition();
  }
  if (at("if")) {
    return if_statement();
  }
  if (at("try")) {
    return try_statement();
  }
  if (at("match")) {
    return match_statement();
  }
  const Start from = start();
  const std::uint32_t indentation = indentation_;
  const Operator op = accept("async") ? Operator::Async : Operator::Nothing;
  if (accept("with")) {
    add(with_items());
    add(block());
    return finish(from, Kind::With, op);
  }
  const bool is_while = op == Operator::Nothing && accept("while");
  if (is_while) {
    add(named_expression());
  } else {
    expect("for");
    add(targets());
    expect("in");
    add(star_expressions());
  }
  add(block());
  add(clause("else", from, indentation));
  return finish(from, is_while ? Kind::While : Kind::For, op);
}

/// Whether `keyword` goes on with the statement that starts at `header`.
bool Parser::at_clause(std::string_view keyword, const Start& header,
                       std::uint32_t indentation) const {
  const bool lost_indentation = is_pasted() && nesting_ == 0 && header.line == first_line_;
  return at(keyword) && (indentation_ == indentation || lost_indentation);
}

/// Its block, which is empty if there is no such clause.
Node Parser::clause(std::string_view keyword, const Start& header, std::uint32_t indentation) {
  if (!at_clause(keyword, header, indentation)) {
    return finish(start(), Kind::Group);
  }
  advance();
  return block();
}

/// At the line's end after a colon.
void Parser::require_indented() const {
  if (lexer_.indentation() <= indentation_) {
    fail_syntax(source_, last_end_ - 1, "expected an indented block after this ':'");
  }
}

/// From its colon.
Node Parser::block() {
  expect(":");
  if (at(TokenKind::Newline)) {
    require_indented();
    advance();
    return indented_statements();
  }
  const Nested nested(*this);
  const Start from = start();
  add_simple_statements();
  return finish(from, Kind::Group);
}

Node Parser::if_statement() {
  const std::uint32_t indentation = indentation_;
  // A loop, since an `elif` is no deeper in the text than its `if`.
  std::vector<Start> branches;
  do {
    branches.push_back(start());
    advance();
    add(named_expression());
    add(block());
  } while (at_clause("elif", branches.front(), indentation));
  add(clause("else", branches.front(), indentation));
  for (; branches.size() > 1; branches.pop_back()) {
    add(finish(branches.back(), Kind::If));
    add(finish(branches.back(), Kind::Group));
  }
  return finish(branches.front(), Kind::If);
}

Node Parser::with_items() {
  const Start all = start();
  const auto add_item = [&] {
    const Start from = start();
    add(named_expression());
    add(accept("as") ? target() : Node());
    add(finish(from, Kind::WithItem));
  };
  // `with (a as b, c):` has its items in brackets, and `with (a).b as c:` does not.
  if (at("(") && brackets_hold_items()) {
    items_up_to_closer(advance(), add_item);
  } else {
    do {
      add_item();
    } while (accept(","));
  }
  return finish(all, Kind::Group);
}

bool Parser::brackets_hold_items() const {
  Lexer ahead = lexer_;
  for (int open_brackets = 1; open_brackets > 0;) {
    const Token token = ahead.next();
    const std::string_view text = token.text;
    if (token.kind == TokenKind::End ||
        (open_brackets == 1 && (text == "for" || text == "yield"))) {
      return false;
    }
    open_brackets += text == "(" || text == "[" || text == "{" ? 1 : 0;
    open_brackets -= text == ")" || text == "]" || text == "}" ? 1 : 0;
  }
  return ahead.next().text == ":" && peek().text != ")";
}

Node Parser::try_statement() {
  const Start from = start();
  const std::uint32_t indentation = indentation_;
  advance();
  add(block());
  const Start handlers = start();
  Operator op = Operator::Nothing;
  if (!at_clause("except", from, indentation) && !at_clause("finally", from, indentation)) {
    fail_expecting("'except' or 'finally'");
  }
  while (at_clause("except", from, indentation)) {
    const Start handler = start();
    advance();
    op = accept("*") ? Operator::Star : op;
    add(at(":") ? Node() : expression());
    const std::string_view bound = accept("as") ? identifier() : "";
    add(block());
    add(finish(handler, Kind::Handler, bound));
  }
  add(finish(handlers, Kind::Group));
  add(clause("else", from, indentation));
  add(clause("finally", from, indentation));
  return finish(from, Kind::Try, op);
}

/// A function or a class. As in `ast`, it starts after its decorators.
Node Parser::definition() {
  const Start decorators = start();
  while (accept("@")) {
    add(named_expression());
    if (!at(TokenKind::Newline)) {
      fail_expecting("the end of the line");
    }
    advance();
  }
  add(finish(decorators, Kind::Group));
  const Start from{token_.begin, token_.line, decorators.first_child};
  const Operator op = accept("async") ? Operator::Async : Operator::Nothing;
  const bool is_class = op == Operator::Nothing && accept("class");
  if (!is_class) {
    expect("def");
  }
  const std::string_view defined = identifier();
  const Node generics = type_parameters();
  if (is_class) {
    const Start bases = start();
    if (at("(")) {
      add_arguments();
    }
    add(finish(bases, Kind::Group));
    add(generics);
    add(block());
    return finish(from, Kind::Class, defined);
  }
  const Token bracket = token_;
  expect("(");
  add(parameters(")"));
  close(bracket);
  add(accept("->") ? expression() : Node());
  add(generics);
  add(function_body());
  return finish(from, Kind::Function, defined, op);
}

Node Parser::function_body() {
  const Start from = start();
  auto* deferred = std::construct_at(
      static_cast<DeferredBody*>(arena_.allocate(sizeof(DeferredBody), alignof(DeferredBody))),
      DeferredBody{&source_, &arena_, lexer_, nesting_, {}});
  std::optional<std::uint32_t> end;
  if (at(":") && deferred->start.next().kind == TokenKind::Newline &&
      deferred->start.indentation() > indentation_) {
    Lexer after = deferred->start;
    if (end = after.skip_block(); end) {
      lexer_ = after;
      advance();
      last_end_ = *end;
    }
  }
  if (!end) {
    deferred->statements = block();
  }
  Node body = finish(from, Kind::Body);
  body.deferred = deferred;
  return body;
}

Node Parser::type_parameters() {
  const Start all = start();
  if (at("[")) {
    items_up_to_closer(advance(), [&] {
      const Start from = start();
      const Operator op = accept("*")    ? Operator::Star
                          : accept("**") ? Operator::DoubleStar
                                         : Operator::Nothing;
      const std::string_view declared = identifier();
      add(accept(":") ? expression() : Node());
      add(finish(from, Kind::TypeParameter, declared, op));
    });
  }
  return finish(all, Kind::Group);
}

}  // namespace tenspect::syntax
