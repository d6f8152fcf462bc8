#include <algorithm>
#include <memory>

#include "base/names.hpp"
#include "plan/python/interpreter.hpp"

namespace tenspect::python {
namespace {

/// No shape or list of axes is longer, and an index that is becomes a tensor.
constexpr Limit kRangeOperandLimit{"items of a range given to an op", 1 << 20};

bool is_yield(const Syntax& node) {
  return node.kind == Form::Yield || node.kind == Form::YieldFrom;
}

}  // namespace

Site Call::site() const { return interpreter.site(); }

bool Call::is_grad_enabled() const { return interpreter.is_grad_enabled; }

std::optional<Value> Call::find(std::size_t position, std::string_view keyword) const {
  if (position < arguments.size()) {
    return arguments[position].current();
  }
  for (const Keyword& given : keywords) {
    if (given.name == keyword) {
      return given.value.current();
    }
  }
  return std::nullopt;
}

Value Call::unknown(std::string cause, Kind type) const {
  return interpreter.unknown(std::move(cause), type);
}

void Call::assume(std::string message) const { interpreter.assume(std::move(message)); }

std::optional<Value> Call::attribute(Value object, std::string_view attribute) const {
  return interpreter.find_attribute(object, attribute);
}

void Call::set_attribute(Value object, std::string_view attribute, Value value) const {
  interpreter.set_attribute(object, attribute, value);
}

Value Call::invoke(Value callee, std::vector<Value> positional, std::vector<Keyword> named) const {
  return interpreter.call(callee, {std::move(positional), std::move(named)});
}

Value Call::resolve(std::string_view path) const { return interpreter.resolve(path); }

Value Interpreter::native(std::string_view name, Native function, bool is_op) {
  auto& object = heap_.make<NativeFunction>();
  object.native = function;
  object.name = name;
  object.is_op = is_op;
  return {Kind::Native, &object};
}

Value Interpreter::bind_method(Value function, Value self) {
  auto& method = heap_.make<Method>();
  method.function = function;
  method.self = self;
  return {Kind::Method, &method};
}

Value Interpreter::iterator(std::function<std::optional<Value>(std::optional<Value>)> next) {
  heap_.charge(sizeof(Frame) + sizeof(Scope));
  auto& object = heap_.make<Iterator>();
  object.next = std::move(next);
  return {Kind::Iterator, &object};
}

Value Interpreter::make_function(const Syntax& definition, Frame& frame) {
  auto& function = heap_.make<Function>();
  function.definition = &definition;
  function.module = frame.module;
  function.closure = frame.scope;
  if (function.closure && function.closure->owner == Scope::Owner::Class) {
    function.closure = function.closure->parent;
  } else if (function.closure) {
    heap_.charge(sizeof(Scope) + frame.scope->names.entries().size() * sizeof(Names::Entry));
  }
  heap_.charge(function.parameters().size() * sizeof(std::optional<Value>));
  for (const Syntax& parameter : function.parameters().children()) {
    function.defaults.push_back(
        parameter[0].present() ? std::optional(evaluate(parameter[0], frame)) : std::nullopt);
  }
  return {Kind::Function, &function};
}

Value Interpreter::decorate(const Syntax& definition, Value value, Frame& frame) {
  for (std::size_t i = definition[0].size(); i-- > 0;) {
    const Value decorator = evaluate(definition[0][i], frame);
    locate(definition[0][i], frame);
    // What an unknown decorator makes matters only if it is called.
    const Scoped quiet(is_importing_, true);
    value = call(decorator, {value});
  }
  return value;
}

Value Interpreter::call_method(Value object, std::string_view name,
                               std::initializer_list<Value> arguments) {
  return call(attribute(object, name), arguments);
}

Value Interpreter::call(Value callee, Arguments arguments) {
  tick();
  callee = callee.current();
  switch (callee.kind()) {
    case Kind::Function:
      return call_function(callee.as<Function>(), std::move(arguments));
    case Kind::Method:
      arguments.positional.insert(arguments.positional.begin(), callee.as<Method>().self);
      return call(callee.as<Method>().function, std::move(arguments));
    case Kind::Native:
      return callee.as<NativeFunction>().is_op
                 ? call_op(callee.as<NativeFunction>(), arguments)
                 : call_native(callee.as<NativeFunction>(), arguments);
    case Kind::Class:
      return instantiate(callee.as<Class>(), std::move(arguments));
    case Kind::Foreign:
    case Kind::Unknown:
      return call_unknown(callee, arguments);
    default:
      if (const auto method = special_method(callee, "__call__")) {
        return call(*method, std::move(arguments));
      }
      raise("TypeError", "a {} cannot be called", type_name(callee));
  }
}

void Interpreter::bind_parameters(const Function& function, Arguments& arguments, Scope& scope) {
  const std::span<const Syntax> parameters = function.parameters().children();
  std::vector<Value>& positional = arguments.positional;
  std::vector<Keyword>& keywords = arguments.keywords;
  const auto title = [&] { return join_name(scope.class_name, function.name()) + "()"; };
  std::size_t used = 0;
  const Syntax* missing = nullptr;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Syntax& parameter = parameters[i];
    std::optional<Value> value;
    if (parameter.op == Operator::Star) {
      value =
          heap_.tuple({positional.begin() + static_cast<std::ptrdiff_t>(used), positional.end()});
      used = positional.size();
    } else if (parameter.op == Operator::DoubleStar) {
      value = dict();
      for (const Keyword& keyword : std::exchange(keywords, {})) {
        put(value->as<Dict>(), heap_.str(std::string(keyword.name)), keyword.value);
      }
    } else {
      if (parameter.op != Operator::KeywordOnly && used < positional.size()) {
        value = positional[used++];
      }
      while (parameter.op != Operator::PositionalOnly) {
        const auto named =
            std::find_if(keywords.begin(), keywords.end(),
                         [&](const Keyword& given) { return given.name == parameter.text; });
        if (named == keywords.end()) {
          break;
        }
        if (value) {
          raise("TypeError", "{} is given '{}' twice", title(), parameter.text);
        }
        value = named->value;
        keywords.erase(named);
      }
      value = value ? value : function.defaults[i];
    }
    missing = missing == nullptr && !value ? &parameter : missing;
    scope.names.set(parameter.text, value.value_or(Value()));
  }
  if (!keywords.empty()) {
    raise("TypeError", "{} has no parameter '{}'", title(), keywords[0].name);
  }
  if (missing != nullptr) {
    raise("TypeError", "{} needs its argument '{}'", title(), missing->text);
  }
  if (used < positional.size()) {
    raise("TypeError", "{} takes {} positional arguments, not {}", title(), used,
          positional.size());
  }
}

Value Interpreter::call_function(Function& function, Arguments arguments, bool is_program) {
  const Scoped depth(call_depth_, call_depth_ + 1);
  require_within(kCallDepthLimit, call_depth_);
  tick(function.defaults.size() + arguments.keywords.size());
  Frame frame;
  frame.module = function.module;
  frame.is_program = is_program;
  frame.scope = std::make_shared<Scope>();
  frame.scope->parent = function.closure;
  frame.scope->class_name = function.closure ? function.closure->class_name : "";
  if (!free_names_.empty() && function.name() == "forward" && arguments.positional.size() > 1) {
    // A layer's first input is a tensor, even where its code asks before it uses it as one.
    arguments.positional[1] = as_tensor(arguments.positional[1]);
  }
  bind_parameters(function, arguments, *frame.scope);
  if (!frame.scope->names.entries().empty()) {
    frame.self = frame.scope->names.entries()[0].second;
  }
  // After a limit is passed, `here_` stays where that happened.
  const Location caller = here_;
  Value result;
  try {
    if (function.is_lambda()) {
      result = evaluate((*function.definition)[1], frame);
    } else {
      const std::span<const Syntax> body = syntax::statements_of(*function.definition);
      const auto [entry, is_new] = is_generator_.try_emplace(function.definition);
      if (is_new) {
        entry->second = std::any_of(body.begin(), body.end(),
                                    [](const Syntax& node) { return any_node(node, is_yield); });
      }
      if (entry->second) {
        return generator(body, std::move(frame));
      }
      const Flow flow = execute_block(body, frame);
      result = flow == Flow::Normal ? Value() : frame.result;
      if (flow == Flow::Lost) {
        skip_rest(body, frame);
      }
    }
  } catch (const Raised&) {
    tick(kStepsPerThrow);
    here_ = caller;
    throw;
  }
  here_ = caller;
  return result;
}

Value Interpreter::generator(std::span<const Syntax> body, Frame frame) {
  return iterator([this, body, paused = std::move(frame), flow = Flow::Yield](
                      std::optional<Value> thrown) mutable -> std::optional<Value> {
    if (flow == Flow::Yield) {
      const Scoped caller(here_, here_);
      paused.thrown = thrown;
      flow = Flow::Return;
      flow = execute_block(body, paused);
    }
    if (flow == Flow::Lost) {
      throw Undecided{miss(paused.result)};
    }
    return flow == Flow::Yield ? std::optional(paused.result) : std::nullopt;
  });
}

Value Interpreter::call_native(const NativeFunction& function, Arguments& arguments) {
  for (Value& argument : arguments.positional) {
    argument = argument.current();
  }
  Call context{*this,
               heap_,
               graph_,
               function.name,
               function.native.row,
               arguments.positional,
               arguments.keywords};
  try {
    return function.native.run(context);
  } catch (const Undecided& undecided) {
    return *(may_raise_ = derived(undecided.unknown));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Unsupported) {
      return *(may_raise_ = unknown(error.message(), Kind::Unknown, error.hint()));
    }
    const bool is_index = function.name == "__getitem__";
    throw raised_from(error, !function.is_op ? "TypeError"
                             : is_index      ? "IndexError"
                                             : "RuntimeError");
  }
}

/// `value` as the tables take it: made of plain values, with a tuple for a range.
Value Interpreter::operand(Value value, std::optional<Value>& first_unknown) {
  tick();
  value = plain(value.current());
  if (value.is_unknown() && (!first_unknown || !first_unknown->as<Unknown>().may_hold_tensor())) {
    first_unknown = value;
  } else if (value.is(Kind::Range)) {
    require_within(kRangeOperandLimit, value.as<Range>().count);
    return heap_.tuple(collect(value));
  } else if (value.is(Kind::Slice)) {
    for (Value* part :
         {&value.as<Slice>().start, &value.as<Slice>().stop, &value.as<Slice>().step}) {
      *part = operand(*part, first_unknown);
    }
  } else if (value.is_sequence()) {
    std::vector<Value> items = value.items();
    bool is_changed = false;
    for (Value& part : items) {
      const Value before = std::exchange(part, operand(part, first_unknown));
      is_changed = is_changed || !before.is_same(part);
    }
    return is_changed ? Value(value.kind(), heap_.tuple(std::move(items)).object()) : value;
  }
  return value;
}

Value Interpreter::call_op(const NativeFunction& function, Arguments& arguments) {
  tick(kStepsPerOp);
  if (const auto output = describe_operands(function.name, arguments)) {
    return *output;
  }
  std::optional<Value> first_unknown;
  for (Value& argument : arguments.positional) {
    argument = operand(argument, first_unknown);
  }
  for (Keyword& keyword : arguments.keywords) {
    keyword.value = operand(keyword.value, first_unknown);
  }
  const std::size_t first_node = graph_.size();
  const bool can_run = !first_unknown || (function.native.accepts_unknown &&
                                          !first_unknown->as<Unknown>().may_hold_tensor());
  const Value result = can_run ? call_native(function, arguments) : derived(*first_unknown);
  if (result.is_unknown() && (function.name == "__contains__" || function.name == "__bool__")) {
    return derived(result, Kind::Bool);
  }
  if (result.is_unknown() && result.as<Unknown>().may_hold_tensor()) {
    miss(result);
    spoil_out(arguments, result);
    const bool is_operator = function.name.starts_with("__") && function.name != "__getitem__";
    if (result.as<Unknown>().is_missing_name && !is_operator && !is_importing_) {
      missing_name_ = missing_name_.value_or(result);
    }
    if (!arguments.positional.empty() && arguments.positional[0].is_tensor()) {
      spoil_if_in_place(arguments.positional[0], function.name, result);
    }
  }
  if (view_guards_ > 0 && graph_.size() > first_node &&
      graph_.nodes().back().action == Action::Refused) {
    graph_.truncate(first_node);
    raise("RuntimeError", "no strides give that view");
  }
  return result;
}

}  // namespace tenspect::python
