#include <algorithm>
#include <span>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/python/builtins.hpp"
#include "plan/python/evaluator.hpp"

namespace tenspect {
namespace {

bool is_string_literal(const Expression* argument) { return argument->literal.is<std::string>(); }

bool is_given_by_position(const Expression* argument) {
  return argument->syntax != Syntax::Keyword;
}

/// The keywords under which PyTorch, einops and NumPy take the tensor itself.
bool is_tensor_keyword(const Expression* argument, CallForm form) {
  return argument->syntax == Syntax::Keyword &&
         (argument->word == "input" || argument->word == "tensor" ||
          (form == CallForm::Function && argument->word == "a"));
}

bool is_matrix_product(std::string_view function) {
  return function == "matmul" || function == "bmm" || function == "scaled_dot_product_attention";
}

/// The head of a chain such as `x.t()[0]`.
const Expression& head_of(const Expression& expression) {
  const bool has_head = expression.syntax == Syntax::Attribute ||
                        expression.syntax == Syntax::Call || expression.syntax == Syntax::Subscript;
  return has_head ? head_of(expression.parts.front()) : expression;
}

}  // namespace

Value Evaluator::call(const Expression& expression, Role role) {
  const Expression& callee = expression.parts.front();
  if (callee.syntax != Syntax::Name && callee.syntax != Syntax::Attribute) {
    fail("syntax error: this cannot be called");
  }
  if (role == Role::Subject && is_layer_call(expression)) {
    return layer_call(expression, role);
  }
  if (is_matrix_product(callee.word)) {
    return computed(expression, role);
  }
  const std::optional<Dialect> library = library_of(callee);
  const Dialect dialect = library.value_or(Dialect::Any) == Dialect::Any ? dialect_ : *library;
  if (const Op* op = find_op(callee.word, dialect); op != nullptr && op->parameters != kProperty) {
    if (dialect == Dialect::NumPy && dialect_ != Dialect::NumPy) {
      trail().note("methods and indexing follow PyTorch here; add --rules numpy for NumPy's");
    }
    return apply(call_site(expression, *op, dialect), role);
  }
  if (!library && is_query_method(callee.word)) {
    return query(callee, plain_arguments(expression));
  }
  const bool is_method = callee.syntax == Syntax::Attribute && !library;
  if (!is_method && find_builtin(callee.word) != nullptr) {
    return builtin_call(expression);
  }
  if (is_method) {
    static_cast<void>(tensor(callee.parts.front(), role));  // Its errors come first.
  }
  fail_unknown_op(callee);
}

void Evaluator::fail_unknown_op(const Expression& expression) const {
  const std::string word = excerpt(expression.word);
  if (const Op* op = find_op(word, dialect_)) {
    fail("'{}' is written {} brackets", word, op->parameters == kProperty ? "without" : "with");
  }
  if (is_query_attribute(word) || is_query_method(word)) {
    fail("'{}' is written {} brackets", word, is_query_method(word) ? "with" : "without");
  }
  if (word == "repeat" || word == "tile" || word == "repeat_interleave") {
    fail("'{}' makes a new tensor, and is not planned; expand repeats an axis without a copy",
         word);
  }
  fail("unknown op '{}' (the nearest known: {}); only ops that move or select elements are planned",
       word, joined(nearest_names(word, op_names()), ", "));
}

Value Evaluator::builtin_call(const Expression& expression) {
  if (expression.word == "len" && expression.parts.size() == 2 &&
      is_plain_name(expression.parts[1]) && lookup(expression.parts[1]) == nullptr) {
    const Shape shape = layout_asked_about(expression.parts[1]).shape();
    return {shape[resolve_axis(0, shape.size())]};
  }
  return find_builtin(expression.word)(plain_arguments(expression));
}

/// `self.proj(x)` is a layer. So is `self.flatten(x)`, whose settings the code does not show.
bool Evaluator::is_layer_call(const Expression& expression) {
  const Expression& callee = expression.parts.front();
  if (code_[callee.first].text != "self" || dotted_name(callee).empty() ||
      expression.parts.size() < 2 || is_query_method(callee.word)) {
    return false;
  }
  return find_op(callee.word, dialect_) == nullptr ||
         (callee.syntax == Syntax::Name && expression.parts.size() == 2 &&
          trail().knows(dotted_name(expression.parts[1])));
}

void Evaluator::note_unplanned_ops(std::span<const Expression> arguments) {
  for (const Expression& argument : arguments) {
    if (holds_op(argument)) {
      trail().note(fmt::format("the argument {} is not planned",
                               excerpt(code_.spelling(argument.first, argument.last))));
    }
  }
}

Value Evaluator::layer_call(const Expression& expression, Role role) {
  const Expression& callee = expression.parts.front();
  // As in `q = self.q_proj(x).view(...)` and then `k = self.k_proj(x).view(...)`.
  if (trail().has_steps() && trail().is_input(dotted_name(expression.parts[1]))) {
    trail().branch();
  }
  const TensorId input = tensor(expression.parts[1], role);
  note_unplanned_ops(std::span(expression.parts).subspan(2));
  return {
      trail().through_layer(input, excerpt(code_.spelling(callee.first, callee.last)) + "(...)")};
}

/// Tells `reshape(x, (2, 3))` from `reshape(B, 3)`, where a call has no library and no receiver.
bool Evaluator::is_subject_argument(const Expression& argument, const CallSite& site) {
  const auto most = most_positions_of(*site.op);
  const auto positions =
      std::count_if(site.arguments.begin(), site.arguments.end(), is_given_by_position);
  if (most && static_cast<std::size_t>(positions) > *most) {
    return true;
  }
  if (!is_plain_name(argument)) {
    const Expression& head = head_of(argument);
    const std::string& word =
        argument.syntax == Syntax::Subscript ? argument.parts.front().word : argument.word;
    const bool is_query = is_query_attribute(word) || is_query_method(word);
    return !is_query && head.syntax == Syntax::Name && lookup(head) == nullptr &&
           (trail().knows(head.word) ||
            (argument.syntax == Syntax::Call && find_op(argument.word, dialect_) != nullptr));
  }
  const bool has_tuple = std::any_of(site.arguments.begin(), site.arguments.end(), [](auto* each) {
    return each->syntax == Syntax::Tuple || each->syntax == Syntax::List;
  });
  return lookup(argument) == nullptr &&
         (trail().knows(dotted_name(argument)) || (has_tuple && !most));
}

Evaluator::CallSite Evaluator::call_site(const Expression& expression, const Op& op,
                                         Dialect dialect) {
  const Expression& callee = expression.parts.front();
  CallSite site{&op, dialect, library_of(callee) ? CallForm::Function : CallForm::Method};
  for (const Expression& argument : std::span(expression.parts).subspan(1)) {
    site.arguments.push_back(&argument);
  }
  const bool has_receiver = callee.syntax == Syntax::Attribute && site.form == CallForm::Method;
  const std::size_t first = site.form == CallForm::Method ? callee.mark : callee.first;
  site.text = code_.spelling(first, expression.last);
  if (has_receiver) {
    site.subject = &callee.parts.front();
    return site;
  }
  auto found = std::find_if(site.arguments.begin(), site.arguments.end(),
                            [&](auto* argument) { return is_tensor_keyword(argument, site.form); });
  if (found != site.arguments.end()) {
    site.subject = &(*found)->parts.front();
  } else {
    found = std::find_if_not(site.arguments.begin(), site.arguments.end(), is_string_literal);
    if (found == site.arguments.end() || !is_given_by_position(*found) ||
        (site.form == CallForm::Method && !is_subject_argument(**found, site))) {
      return site;
    }
    site.subject = *found;
  }
  site.form = CallForm::Function;
  site.arguments.erase(found);
  if (!is_plain_name(*site.subject)) {
    // The steps inside have rows of their own.
    std::string head = code_.spelling(first, site.subject->first);
    site.text = head + (head.ends_with(',') ? " ..." : "...") +
                code_.spelling(site.subject->last, expression.last);
  }
  return site;
}

void Evaluator::add_argument(const Expression& argument, std::vector<Argument>& arguments) {
  if (argument.syntax == Syntax::Star) {
    for (const std::int64_t item : integers_of(evaluate(argument.parts.front(), Role::Detail))) {
      arguments.push_back({{}, {item}});
    }
    require_within(kTupleLimit, std::ssize(arguments));
  } else if (argument.syntax == Syntax::Keyword) {
    arguments.push_back({argument.word, evaluate(argument.parts.front(), Role::Detail)});
  } else {
    arguments.push_back({{}, evaluate(argument, Role::Detail)});
  }
}

std::vector<Value> Evaluator::plain_arguments(const Expression& call) {
  std::vector<Argument> arguments;
  for (const Expression& argument : std::span(call.parts).subspan(1)) {
    add_argument(argument, arguments);
  }
  std::vector<Value> values;
  for (Argument& argument : arguments) {
    if (!argument.keyword.empty() && argument.keyword != "dim") {
      fail("unknown keyword '{}'", excerpt(argument.keyword));
    }
    values.push_back(std::move(argument.value));
  }
  return values;
}

Value Evaluator::property(const Expression& expression, Role role) {
  return apply({find_op(expression.word, dialect_),
                dialect_,
                CallForm::Method,
                expression.parts.empty() ? nullptr : &expression.parts.front(),
                {},
                expression.word},
               role);
}

Value Evaluator::apply(const CallSite& site, Role role) {
  const TensorId input = site.subject != nullptr ? tensor(*site.subject, role) : trail().acted_on();
  const Shape shape = trail().layout_of(input).shape();
  std::vector<Argument> arguments;
  for (const Expression* argument : site.arguments) {
    add_argument(*argument, arguments);
  }
  try {
    if (arguments.size() == 1 && site.op->parameters.find("other") != std::string_view::npos &&
        arguments.front().value.is<TensorId>()) {
      Value& other = arguments.front().value;
      other = tuple_of(trail().layout_of(*other.as<TensorId>()).shape());
    }
    const OpCall call(*site.op, {shape, dtype_, site.dialect, site.form}, std::move(arguments));
    if (const auto* split = std::get_if<PartsFunction>(&site.op->function)) {
      return {trail().split(input, site.text, (*split)(call))};
    }
    const MovesFunction moves_of = std::get<MovesFunction>(site.op->function);
    return {trail().extend(input, {site.text, site.op->kind, moves_of(call)})};
  } catch (const Error& error) {
    fail("{} on {}: {}{}", excerpt(site.text), list_text(shape), error.message(),
         trail().advice_on_input());
  }
}

}  // namespace tenspect
