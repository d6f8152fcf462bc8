#include "plan/python/evaluator.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/python/builtins.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect {
namespace {

const Expression& root_of(const Expression& expression) {
  return expression.syntax == Syntax::Attribute ? root_of(expression.parts.front()) : expression;
}

}  // namespace

std::string dotted_name(const Expression& expression) {
  if (expression.syntax != Syntax::Attribute) {
    return expression.syntax == Syntax::Name ? expression.word : "";
  }
  std::string name = dotted_name(expression.parts.front());
  if (!name.empty()) {
    name.append(".").append(expression.word);
  }
  return name;
}

std::optional<Dialect> library_of(const Expression& expression) {
  const Expression& root = root_of(expression);
  if (expression.syntax != Syntax::Attribute || root.syntax != Syntax::Name) {
    return std::nullopt;
  }
  if (root.word == "np" || root.word == "numpy") {
    return Dialect::NumPy;
  }
  if (root.word == "torch") {
    return Dialect::Torch;
  }
  return root.word == "einops" || root.word == "math" ? std::optional(Dialect::Any) : std::nullopt;
}

Value Evaluator::evaluate(const Expression& expression, Role role) {
  return code_.pointing_at(expression.mark, [&] { return dispatch(expression, role); });
}

Value Evaluator::dispatch(const Expression& expression, Role role) {
  switch (expression.syntax) {
    case Syntax::Literal:
      return expression.literal;
    case Syntax::Name:
      return name(expression, role);
    case Syntax::Implicit:
      return {trail().acted_on()};
    case Syntax::Tuple:
    case Syntax::List:
      return sequence(expression, role);
    case Syntax::Binary:
      return expression.word == "@" ? computed(expression, role) : binary(expression);
    case Syntax::Not:
      return {!truth_of(evaluate(expression.parts.front(), Role::Detail))};
    case Syntax::Conditional:
      return evaluate(
          expression.parts[truth_of(evaluate(expression.parts[1], Role::Detail)) ? 0 : 2], role);
    case Syntax::Attribute:
      return attribute(expression, role);
    case Syntax::Call:
      return call(expression, role);
    case Syntax::Subscript:
      return subscript(expression, role);
    case Syntax::Slice:
      return slice(expression);
    case Syntax::Star:
    case Syntax::Keyword:
      break;
  }
  fail("syntax error: '{}' cannot stand here", excerpt(expression.word));
}

Value Evaluator::binary(const Expression& expression) {
  const std::string& symbol = expression.word;
  Value left = evaluate(expression.parts[0], Role::Detail);
  const auto right = [&] { return evaluate(expression.parts[1], Role::Detail); };
  if (symbol == "and" || symbol == "or") {
    return truth_of(left) == (symbol == "or") ? std::move(left) : right();
  }
  return is_comparison(symbol) ? Value{comparison_holds(left, symbol, right())}
                               : arithmetic(left, symbol, right());
}

Value Evaluator::computed(const Expression& expression, Role role) {
  const std::string text = excerpt(code_.spelling(expression.first, expression.last));
  // An op on an operand would go unplanned.
  const bool takes_only_names =
      std::all_of(expression.parts.begin(), expression.parts.end(), [&](const Expression& part) {
        return is_plain_name(part) || library_of(part) || part.syntax == Syntax::Keyword;
      });
  if (role != Role::Subject || trail().has_steps() || !takes_only_names) {
    fail("{} makes a new tensor; {}", text, kPlanApartAdvice);
  }
  note_unplanned_ops(expression.parts);
  return {trail().through_layer(trail().acted_on(), text)};
}

Trail& Evaluator::trail() {
  if (trail_ == nullptr) {
    fail("only numbers can stand here; a tensor can be named only in --ops");
  }
  return *trail_;
}

const Value* Evaluator::lookup(const Expression& name) const {
  const std::string dotted = dotted_name(name);
  auto found = values_.find(dotted);
  if (found == values_.end() && name.syntax == Syntax::Attribute && is_plain_name(name)) {
    found = values_.find(name.word);
  }
  return found == values_.end() ? nullptr : &found->second;
}

bool Evaluator::is_property(const Expression& expression) const {
  const bool has_word = expression.syntax == Syntax::Name || expression.syntax == Syntax::Attribute;
  const Op* op = has_word ? find_op(expression.word, dialect_) : nullptr;
  return op != nullptr && op->parameters == kProperty;
}

bool Evaluator::holds_op(const Expression& expression) const {
  return any_part_of(expression, [&](const Expression& part) {
    return (part.syntax == Syntax::Attribute && is_property(part)) ||
           (part.syntax == Syntax::Call && find_op(part.word, dialect_) != nullptr) ||
           (part.syntax == Syntax::Subscript && trail_ != nullptr &&
            trail_->knows(dotted_name(part.parts.front())));
  });
}

/// Whether the dots are all part of the name, as in `batch.images` but not in `x.T`.
bool Evaluator::is_plain_name(const Expression& expression) const {
  if (expression.syntax != Syntax::Attribute) {
    return expression.syntax == Syntax::Name && !is_property(expression);
  }
  const Expression& owner = expression.parts.front();
  return !is_property(expression) && !is_query_attribute(expression.word) &&
         !library_of(expression) && is_plain_name(owner) &&
         (trail_ == nullptr || !trail_->knows(dotted_name(owner)));
}

void Evaluator::fail_unknown_name(const Expression& name, std::string_view definition) const {
  std::vector<std::string> known;
  for (const auto& [each, value] : values_) {
    known.push_back(each);
  }
  const std::string word = excerpt(name.word);
  code_.fail_at(
      name.mark,
      fmt::format("unknown name '{}'; give its value with --let {}{}", word, excerpt(definition),
                  known.empty() ? ""
                                : " (the nearest known: " +
                                      joined(nearest_names(name.word, known), ", ") + ")"));
}

Value Evaluator::name(const Expression& expression, Role role) {
  const bool is_tensor = trail_ != nullptr && trail_->knows(dotted_name(expression));
  const Value* value = lookup(expression);
  if (value != nullptr && (role == Role::Detail || !is_tensor)) {
    return *value;
  }
  if (is_tensor || (role == Role::Subject && is_property(expression))) {
    return {tensor(expression, role)};
  }
  fail_unknown_name(expression, expression.word + "=N");
}

TensorId Evaluator::tensor(const Expression& expression, Role role) {
  return code_.pointing_at(expression.mark, [&] {
    const Value* named = lookup(expression);
    if (is_plain_name(expression) && (named == nullptr || !named->is<PartsId>())) {
      const std::string dotted = dotted_name(expression);
      return role == Role::Subject ? trail().acted_on(dotted) : trail().looked_at(dotted);
    }
    const Value value =
        is_property(expression) ? property(expression, role) : evaluate(expression, role);
    if (!value.is<TensorId>()) {
      fail("expected a tensor, not {}{}", value_text(value),
           value.is<PartsId>() ? "; add an index, such as [0]" : "");
    }
    return *value.as<TensorId>();
  });
}

Value Evaluator::attribute(const Expression& expression, Role role) {
  if (library_of(expression)) {
    return expression.word == "newaxis" ? Value{} : Value{expression.word};
  }
  if (is_plain_name(expression) || lookup(expression) != nullptr) {
    return name(expression, role);
  }
  if (is_query_attribute(expression.word)) {
    return query(expression, std::nullopt);
  }
  if (!is_property(expression)) {
    static_cast<void>(tensor(expression.parts.front(), role));  // Its errors come first.
    fail_unknown_op(expression);
  }
  return property(expression, role);
}

Value Evaluator::query(const Expression& attribute,
                       const std::optional<std::vector<Value>>& arguments) {
  const Layout layout = attribute.parts.empty() ? trail().layout_of(trail().acted_on())
                                                : layout_asked_about(attribute.parts.front());
  return answer_query(attribute.word, layout, dtype_, arguments);
}

/// `--let y=(2, 3)` describes a second tensor by its shape.
Layout Evaluator::layout_asked_about(const Expression& object) {
  const Value* value = lookup(object);
  if (value != nullptr && value->is<Sequence>()) {
    return Layout::contiguous(integers_of(*value));
  }
  const TensorId asked = tensor(object, Role::Detail);
  return trail().layout_of(asked);
}

Value Evaluator::sequence(const Expression& expression, Role role) {
  Sequence made{{}, expression.syntax == Syntax::List ? Brackets::List : Brackets::Tuple};
  for (const Expression& part : expression.parts) {
    if (part.syntax != Syntax::Star) {
      append(made, evaluate(part, role));
      continue;
    }
    for (const std::int64_t item : integers_of(evaluate(part.parts.front(), Role::Detail))) {
      append(made, {item});
    }
  }
  return {std::move(made)};
}

Value Evaluator::slice(const Expression& expression) {
  const auto bound = [&](std::size_t place) {
    const Value value = evaluate(expression.parts[place], Role::Detail);
    return value.is<NoneValue>() ? std::nullopt : std::optional(integer_of(value));
  };
  return {IndexRange{bound(0), bound(1), bound(2)}};
}

Value Evaluator::subscripted(const Expression& object, Role role) {
  const bool is_unknown = is_plain_name(object) && lookup(object) == nullptr;
  if (role == Role::Subject && (is_unknown || is_property(object))) {
    return {tensor(object, role)};
  }
  if (is_unknown && (trail_ == nullptr || !trail_->knows(dotted_name(object)))) {
    fail_unknown_name(object, "'" + object.word + "=(N, N)'");
  }
  return evaluate(object, role);
}

Value Evaluator::subscript(const Expression& expression, Role role) {
  const Value object = subscripted(expression.parts[0], role);
  const std::vector<Expression>& items = expression.parts[1].parts;
  if (expression.parts[1].syntax == Syntax::Tuple &&
      std::any_of(items.begin(), items.end(),
                  [](const Expression& item) { return item.syntax == Syntax::List; })) {
    fail_advanced_indexing();
  }
  const Value index = evaluate(expression.parts[1], Role::Detail);
  if (const auto* sequence = object.as<Sequence>()) {
    return item_of(*sequence, index);
  }
  if (const auto* parts = object.as<PartsId>()) {
    return {trail().part(*parts, integer_of(index))};
  }
  if (!object.is<TensorId>()) {
    fail("{} cannot be indexed; a tuple is given as --let 'NAME=(16, 16)'", value_text(object));
  }
  const std::string text = code_.spelling(expression.mark, expression.last);
  try {
    return {trail().extend(*object.as<TensorId>(),
                           {text, OpKind::Slice, op::subscript(index_items_of(index), dialect_)})};
  } catch (const Error& error) {
    fail("{}: {}", excerpt(text), error.message());
  }
}

}  // namespace tenspect
