#include <algorithm>
#include <limits>
#include <memory>

#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/formatting.hpp"

namespace tenspect::python {
namespace {

bool has_call(const Syntax& node) {
  return any_node(node, [](const Syntax& part) {
    return part.kind == Form::Call || part.kind == Form::Walrus;
  });
}

}  // namespace

void Interpreter::locate(const Syntax& node, const Frame& frame, bool is_on_tensor) {
  if (frame.module->origin != Module::Origin::Library) {
    here_ = {frame.module, &node, is_on_tensor};
  }
}

std::string_view Interpreter::mangled(std::string_view name, const Frame& frame) {
  if (!name.starts_with("__") || name.ends_with("__") || !frame.scope ||
      frame.scope->class_name.empty()) {
    return name;
  }
  const std::string_view owner = frame.scope->class_name;
  const std::size_t first_letter = std::min(owner.find_first_not_of('_'), owner.size());
  return heap_.keep(fmt::format("_{}{}", owner.substr(first_letter), name));
}

Value Interpreter::look_up(const Syntax& name, Frame& frame) {
  for (const Scope* scope = frame.scope.get(); scope != nullptr; scope = scope->parent.get()) {
    if (const Value* value = scope->names.find(name.text)) {
      return *value;
    }
  }
  if (const auto value = global(*frame.module, name.text)) {
    return *value;
  }
  locate(name, frame);
  if (frame.module->origin != Module::Origin::Given) {
    return unknown(fmt::format("the name '{}' is not known", name.text));
  }
  if (&name == chain_start_ && (name.text == "T" || name.text == "mT")) {
    return attribute(subject(), name.text);
  }
  return name.text == "_" && echoed_ ? *echoed_ : free_name(name.text);
}

Value Interpreter::evaluate(const Syntax& node, Frame& frame) {
  tick();
  if (node.kind == Form::Name) {
    return look_up(node, frame).current();
  }
  try {
    return evaluate_form(node, frame).current();
  } catch (const Undecided& undecided) {
    // Some of its parts may not have run.
    const Value cause = derived(undecided.unknown);
    skip(node, cause, frame);
    return cause;
  }
}

Value Interpreter::evaluate_form(const Syntax& node, Frame& frame) {
  switch (node.kind) {
    case Form::Absent:
    case Form::None:
      return {};
    case Form::True:
    case Form::False:
      return Value::boolean(node.kind == Form::True);
    case Form::Ellipsis:
      return Value::ellipsis();
    case Form::Integer:
      if (const auto number = syntax::integer_value(node)) {
        return Value::integer(*number);
      }
      locate(node, frame);
      raise("OverflowError", "{} does not fit 64 bits", excerpt(node.text));
    case Form::Float:
      return Value::real(syntax::float_value(node));
    case Form::String:
      return heap_.str(std::string(node.text));
    case Form::FString:
      return evaluate_text(node, frame);
    case Form::Implicit:
      locate(node, frame);
      return subject();
    case Form::Tuple:
    case Form::List:
    case Form::Set:
    case Form::Dict:
      return evaluate_display(node, frame);
    case Form::Attribute: {
      const Value object = evaluate(node[0], frame);
      locate(node, frame, object.is_tensor() || object.is_unknown());
      return attribute(object, mangled(node.text, frame));
    }
    case Form::Subscript:
      return evaluate_subscript(node, frame);
    case Form::Slice: {
      const Value start = evaluate(node[0], frame);
      const Value stop = evaluate(node[1], frame);
      return heap_.slice(start, stop, evaluate(node[2], frame));
    }
    case Form::Call:
      return evaluate_call(node, frame);
    case Form::Unary: {
      if (node.op == Operator::Not) {
        return condition(node, frame);
      }
      const Value value = evaluate(node[0], frame);
      locate(node, frame);
      return unary(node.op, value);
    }
    case Form::Binary: {
      const Value left = evaluate(node[0], frame);
      const Value right = evaluate(node[1], frame);
      locate(node, frame);
      return binary(node.op, left, right);
    }
    case Form::Boolean:
      return evaluate_boolean(node, frame);
    case Form::Compare:
      return evaluate_comparison(node, frame);
    case Form::Conditional:
      return evaluate(node[known(condition(node[0], frame)).as_bool() ? 1 : 2], frame);
    case Form::Walrus: {
      const Value value = evaluate(node[1], frame);
      std::shared_ptr<Scope> scope = frame.scope;
      while (scope && scope->owner == Scope::Owner::Comprehension) {
        scope = scope->parent;
      }
      const Scoped outer(frame.scope, scope);
      bind(node[0].text, value, frame);
      return value;
    }
    case Form::Lambda:
      return make_function(node, frame);
    case Form::ListComprehension:
    case Form::SetComprehension:
    case Form::DictComprehension:
    case Form::Generator:
      return evaluate_comprehension(node, frame);
    case Form::Bytes:
    case Form::Imaginary:
      locate(node, frame);
      return unknown("bytes and complex numbers are not evaluated", Kind::Instance);
    default:
      locate(node, frame);
      throw Undecided{miss(unknown(fmt::format("'{}' is not evaluated", excerpt(site().text))))};
  }
}

Value Interpreter::condition(const Syntax& node, Frame& frame) {
  if (node.kind == Form::Unary && node.op == Operator::Not) {
    const Value truth = condition(node[0], frame);
    return truth.is_unknown() ? truth : Value::boolean(!truth.as_bool());
  }
  if (node.kind != Form::Boolean) {
    const Value value = evaluate(node, frame);
    locate(node, frame);
    try {
      return value.is_unknown() ? derived(value, Kind::Bool) : Value::boolean(is_true(value));
    } catch (const Undecided& undecided) {
      return derived(undecided.unknown, Kind::Bool);
    }
  }
  // `unknown and False` is false either way.
  const bool decisive = node.op == Operator::Or;
  Value truth = Value::boolean(!decisive);
  for (const Syntax& part : node.children()) {
    if (truth.is_unknown() && has_call(part)) {
      skip(part, truth, frame);
      continue;
    }
    try {
      const Value next = condition(part, frame);
      if (!next.is_unknown() && next.as_bool() == decisive) {
        return next;
      }
      truth = truth.is_unknown() ? truth : next;
    } catch (const Raised&) {
      if (!truth.is_unknown()) {
        throw;
      }
    }
  }
  return truth;
}

Value Interpreter::evaluate_boolean(const Syntax& node, Frame& frame) {
  for (const Syntax& part : node.children().first(node.size() - 1)) {
    const Value value = evaluate(part, frame);
    if (is_true(value) == (node.op == Operator::Or)) {
      return value;
    }
  }
  return evaluate(node.children().back(), frame);
}

Value Interpreter::evaluate_comparison(const Syntax& node, Frame& frame) {
  Value left = evaluate(node[0], frame);
  for (std::size_t i = 1;; ++i) {
    const Value right = evaluate(node[i][0], frame);
    locate(node, frame);
    const Value result = compare(node[i].op, left, right);
    if (i + 1 == node.size() || !is_true(result)) {
      return result;
    }
    left = right;
  }
}

Value Interpreter::evaluate_subscript(const Syntax& node, Frame& frame) {
  Value container = evaluate(node[0], frame);
  const Value index = evaluate(node[1], frame);
  locate(node, frame, true);
  // No tensor has keys, so `batch["image"]` is a name of its own.
  if (container.is_unknown() && index.is(Kind::Str) && !is_tensor_attribute(index.as_str())) {
    return free_attribute(container, index.as_str());
  }
  // `self.patch[0]` is more likely a tuple's item than a tensor's row.
  if (node[0].kind != Form::Attribute || !index.is_int()) {
    container = as_tensor(container);
  }
  locate(node, frame, container.is_tensor());
  return item(container, index);
}

Value Interpreter::evaluate_display(const Syntax& node, Frame& frame) {
  if (node.kind == Form::Dict) {
    const Value result = dict();
    for (std::size_t i = 0; i < node.size(); i += 2) {
      if (node[i].present()) {
        const Value key = evaluate(node[i], frame);
        put(result.as<Dict>(), key, evaluate(node[i + 1], frame));
      } else {
        update(result.as<Dict>(), evaluate(node[i + 1], frame));
      }
    }
    return result;
  }
  const Value items = heap_.tuple(evaluate_arguments(node.children(), frame).positional);
  if (node.kind == Form::Set) {
    return as_set(items);
  }
  return {node.kind == Form::Tuple ? Kind::Tuple : Kind::List, items.object()};
}

Value Interpreter::evaluate_text(const Syntax& node, Frame& frame) {
  std::string text;
  std::optional<Value> cause;
  for (const Syntax& part : node.children()) {
    if (part.kind == Form::String) {
      text += part.text;
      continue;
    }
    const Value value = evaluate(part[0], frame);
    try {
      const Value spec = evaluate(part[1], frame);
      const std::string piece =
          formatted(*this, value, part.text, spec.is_none() ? "" : spec.as_str());
      heap_.charge(piece.size());
      text += piece;
    } catch (const Undecided& undecided) {
      cause = undecided.unknown;
    }
  }
  return cause ? derived(*cause, Kind::Str) : heap_.str(std::move(text));
}

Value Interpreter::evaluate_comprehension(const Syntax& node, Frame& frame) {
  const bool is_dict = node.kind == Form::DictComprehension;
  const std::span<const Syntax> clauses = node.children().subspan(is_dict ? 2 : 1);
  Frame inner;
  inner.module = frame.module;
  inner.self = frame.self;
  inner.scope = std::make_shared<Scope>();
  inner.scope->owner = Scope::Owner::Comprehension;
  inner.scope->parent = frame.scope;
  inner.scope->class_name = frame.scope ? frame.scope->class_name : "";
  std::vector<Cursor> cursors = {iterate(evaluate(clauses[0][1], frame))};

  auto next = [this, &node, is_dict, clauses, inner,
               cursors](std::optional<Value> = {}) mutable -> std::optional<Value> {
    try {
      while (!cursors.empty()) {
        const Syntax& clause = clauses[cursors.size() - 1];
        const std::optional<Value> value = advance(cursors.back());
        if (!value) {
          cursors.pop_back();
          continue;
        }
        assign(clause[0], *value, inner);
        const std::span<const Syntax> tests = clause.children().subspan(2);
        if (!std::all_of(tests.begin(), tests.end(), [&](const Syntax& test) {
              return known(condition(test, inner)).as_bool();
            })) {
          continue;
        }
        if (cursors.size() < clauses.size()) {
          cursors.push_back(iterate(evaluate(clauses[cursors.size()][1], inner)));
          continue;
        }
        const Value element = evaluate(node[0], inner);
        return is_dict ? heap_.tuple({element, evaluate(node[1], inner)}) : element;
      }
      return std::nullopt;
    } catch (const Undecided& undecided) {
      skip(node, derived(undecided.unknown), inner);
      throw;
    }
  };
  if (node.kind == Form::Generator) {
    return iterator(std::move(next));
  }
  if (node.kind == Form::ListComprehension) {
    std::vector<Value> items;
    while (const auto element = next()) {
      heap_.charge(sizeof(Value));
      items.push_back(*element);
    }
    return heap_.list(std::move(items));
  }
  const Value result = dict(is_dict ? Kind::Dict : Kind::Set);
  while (const auto element = next()) {
    put(result.as<Dict>(), is_dict ? element->items()[0] : *element,
        is_dict ? element->items()[1] : Value());
  }
  return result;
}

Arguments Interpreter::evaluate_arguments(std::span<const Syntax> nodes, Frame& frame) {
  Arguments arguments;
  arguments.positional.reserve(nodes.size());
  for (const Syntax& node : nodes) {
    if (node.kind == Form::Starred) {
      const Value iterable = evaluate(node[0], frame);
      locate(node, frame);
      const std::vector<Value> items = collect(iterable);
      heap_.charge(items.size() > kRankLimit.maximum ? items.size() * sizeof(Value) : 0);
      arguments.positional.insert(arguments.positional.end(), items.begin(), items.end());
    } else if (node.kind != Form::Keyword) {
      arguments.positional.push_back(evaluate(node, frame));
    } else if (!node.text.empty()) {
      arguments.keywords.push_back({node.text, evaluate(node[0], frame)});
    } else {
      Value mapping = evaluate(node[0], frame);
      if (!mapping.is(Kind::Dict)) {
        const Value source = std::exchange(mapping, dict());
        update(mapping.as<Dict>(), source);
      }
      tick(mapping.as<Dict>().entries.size());
      for (const Dict::Entry& entry : mapping.as<Dict>().entries) {
        arguments.keywords.push_back({plain(entry.key).as_str(), entry.value});
      }
    }
  }
  return arguments;
}

std::optional<Value> Interpreter::call_on_frame(std::string_view name, Frame& frame) {
  if (name == "super") {
    for (const Scope* scope = frame.scope.get(); scope != nullptr; scope = scope->parent.get()) {
      if (const Value* owner = scope->names.find("__class__")) {
        return call(builtin_class("super")->value(), {*owner, frame.self});
      }
    }
    // A pasted method has lost its class.
    return call(resolve("_native.Silent"), {});
  }
  if (name == "globals" || (name == "locals" && !frame.scope)) {
    return call(resolve("_native.Namespace"), {frame.module->value()});
  }
  if (name != "locals") {
    return std::nullopt;
  }
  const Value names = dict();
  for (const auto& [local, value] : frame.scope->names.entries()) {
    put(names.as<Dict>(), heap_.str(std::string(local)), value);
  }
  return names;
}

Value Interpreter::evaluate_call(const Syntax& node, Frame& frame) {
  const Syntax& callee_node = node[0];
  if (&callee_node == chain_start_) {
    if (const auto result = call_bare(node, frame)) {
      return *result;
    }
  }
  if (node.size() == 1 && callee_node.kind == Form::Name) {
    if (const auto result = call_on_frame(callee_node.text, frame)) {
      return *result;
    }
  }
  Value callee;
  bool is_on_tensor = false;
  if (callee_node.kind == Form::Attribute) {
    const Value object = evaluate(callee_node[0], frame);
    locate(callee_node, frame, object.is_tensor());
    callee = attribute(object, mangled(callee_node.text, frame)).current();
    is_on_tensor = object.current().is_tensor();
  } else {
    callee = evaluate(callee_node, frame);
  }
  Arguments arguments = evaluate_arguments(node.children().subspan(1), frame);
  locate(node, frame, is_on_tensor);
  return call(callee, std::move(arguments));
}

}  // namespace tenspect::python
