// The functions that look into objects, and those through which stand-ins reach the interpreter.

#include <array>

#include "base/fail.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

std::string_view name_argument(const Call& call) { return plain(argument(call, 1)).as_str(); }

/// Empty if `object` has no such attribute.
std::optional<Value> probed(Call& call) {
  const Value object = argument(call, 0);
  const std::string_view name = name_argument(call);
  if (object.is(Kind::Foreign)) {
    const std::string path = fmt::format("{}.{}", object.as<Foreign>().path, name);
    if (is_absent_from_library(path)) {
      return std::nullopt;
    }
    if (call.resolve(path).is(Kind::Foreign) && !is_namespace_of_library(path)) {
      throw Undecided{call.unknown(fmt::format("whether {} exists is not known", path))};
    }
  }
  try {
    return call.attribute(object, name);
  } catch (const Raised& problem) {
    if (!call.interpreter.is_exception(problem, "AttributeError")) {
      throw;
    }
    return std::nullopt;
  }
}

Value get_attribute(Call& call) {
  return call.arguments.size() < 3
             ? call.interpreter.attribute(argument(call, 0), name_argument(call))
             : probed(call).value_or(call.arguments[2]);
}

Value has_attribute(Call& call) {
  const Value object = known(argument(call, 0));
  if (object.is_tensor() &&
      is_tensor_attribute(name_argument(call), is_numpy_array(call.graph, object.as_node()))) {
    return Value::boolean(true);
  }
  const std::optional<Value> value = probed(call);
  // An unknown may stand for an attribute that a skipped statement would have set.
  return value && value->is_unknown() ? call.interpreter.derived(*value, Kind::Bool)
                                      : Value::boolean(value.has_value());
}

Value set_attribute(Call& call) {
  const Value object = argument(call, 0);
  if (const Value name = argument(call, 1); name.is_unknown()) {
    call.interpreter.spoil(object, name);
  } else {
    call.set_attribute(object, name_argument(call), argument(call, 2));
  }
  return {};
}

Value is_callable(Call& call) {
  const Value value = known(argument(call, 0));
  if (value.is(Kind::Foreign)) {
    return call.unknown(value.as<Foreign>().path + " is not known", Kind::Bool);
  }
  return Value::boolean((value.kind() >= Kind::Native && value.kind() <= Kind::Class) ||
                        call.interpreter.special_method(value, "__call__"));
}

Value make_type(Call& call) {
  if (call.arguments.size() < 3) {
    const Value value = argument(call, 0);
    return value.is(Kind::Foreign) ? call.unknown(value.as<Foreign>().path + " is not known")
                                   : call.interpreter.class_of(value).value();
  }
  Names attributes;
  const Value table = call.interpreter.dict();
  call.interpreter.update(table.as<Dict>(), call.arguments[2]);
  for (const Dict::Entry& entry : table.as<Dict>().entries) {
    attributes.set(entry.key.as_str(), entry.value);
  }
  return call.interpreter.make_class(call.arguments[0].as_str(), call.arguments[1].items(),
                                     std::move(attributes), {});
}

Class& class_argument(const Call& call) {
  const Value type = known(argument(call, 0));
  if (type.is(Kind::Foreign)) {
    throw Undecided{call.unknown(type.as<Foreign>().path + " is not known")};
  }
  if (!type.is(Kind::Class)) {
    fail("expected a class, not {}", type_name(type));
  }
  return type.as<Class>();
}

Value make_super(Call& call) {
  auto& proxy = call.heap.make<Super>();
  proxy.after = &class_argument(call);
  proxy.self = known(argument(call, 1));
  return {Kind::Super, &proxy};
}

/// `attributes(object)`: a new dict of its own attributes. `attributes(object, type)`: of those
/// that are, or may be, of that type.
Value attributes_of(Call& call) {
  Interpreter& interpreter = call.interpreter;
  const Value result = interpreter.dict();
  const Names* own = Interpreter::own_attributes(known(argument(call, 0)));
  const std::optional<Value> type = call.find(1, "");
  for (std::size_t i = 0; own != nullptr && i < own->entries().size(); ++i) {
    const Value value = own->entries()[i].second.current();
    const bool is_wanted =
        !type || (value.is_unknown() ? value.as<Unknown>().type == Kind::Unknown
                                     : (value.is_tensor() || value.is(Kind::Instance)) &&
                                           interpreter.is_instance(value, *type));
    if (is_wanted) {
      interpreter.put(result.as<Dict>(), call.heap.str(std::string(own->entries()[i].first)),
                      value);
    }
  }
  return result;
}

/// `own(object, name, default)`
Value own_attribute(Call& call) {
  const Names* own = Interpreter::own_attributes(known(argument(call, 0)));
  const Value* value = own == nullptr ? nullptr : own->find(name_argument(call));
  return value == nullptr ? argument(call, 2) : *value;
}

/// `parameters(function, empty)`: each as its name, `inspect`'s number for its kind, and its
/// default.
Value parameters_of(Call& call) {
  const Value value = known(argument(call, 0));
  if (!value.is(Kind::Function)) {
    return call.unknown("the signature of a built-in function is not known", Kind::Instance);
  }
  const auto& function = value.as<Function>();
  constexpr std::array kKinds = {Operator::PositionalOnly, Operator::Nothing, Operator::Star,
                                 Operator::KeywordOnly, Operator::DoubleStar};
  std::vector<Value> rows;
  for (std::size_t i = 0; i < function.defaults.size(); ++i) {
    const Syntax& parameter = function.parameters()[i];
    rows.push_back(call.heap.tuple(
        {call.heap.str(std::string(parameter.text)),
         Value::integer(std::find(kKinds.begin(), kKinds.end(), parameter.op) - kKinds.begin()),
         function.defaults[i].value_or(argument(call, 1))}));
  }
  return call.heap.list(std::move(rows));
}

Value import_module(Call& call) {
  std::string_view name = argument(call, 0).as_str();
  std::string_view package =
      name.starts_with('.') ? call.find(1, "package").value_or(Value()).as_str() : "";
  for (; name.starts_with(".."); name.remove_prefix(1)) {
    package = package.substr(0, package.rfind('.'));
  }
  const std::string path = fmt::format("{}{}", package, name);
  if (!call.interpreter.is_installed(path)) {
    call.interpreter.raise("ModuleNotFoundError", "no module is named '{}'", path);
  }
  const std::optional<Value> module = call.interpreter.find_module(path);
  return module ? *module : call.unknown(fmt::format("the module {} was not found", path));
}

Value make_parameter(Call& call) {
  const Value data = call.interpreter.as_tensor(argument(call, 0));
  if (data.is_unknown()) {
    return call.interpreter.derived(data, Kind::Tensor);
  }
  const Value parameter = call.heap.parameter(data.as_node());
  parameter.as<TensorObject>().requires_grad = call.interpreter.is_true(argument(call, 1));
  return parameter;
}

constexpr auto kReflectionFunctions = std::to_array<Builtin>({
    {"builtins.getattr", get_attribute},
    {"builtins.hasattr", has_attribute},
    {"builtins.setattr", set_attribute},
    {"builtins.delattr",
     [](Call& call) {
       call.interpreter.delete_attribute(argument(call, 0), name_argument(call));
       return Value();
     }},
    {"builtins.callable", is_callable},
    {"builtins.issubclass",
     [](Call& call) {
       return Value::boolean(call.interpreter.is_subclass(class_argument(call), argument(call, 1)));
     }},
    {"builtins.id",
     [](Call& call) {
       const Value value = known(argument(call, 0));
       return Value::integer(value.object() != nullptr
                                 ? reinterpret_cast<std::intptr_t>(value.object())
                                 : static_cast<std::int64_t>(call.interpreter.hash_of(value)));
     }},
    {"_native.type", make_type},
    {"_native.super", make_super},
    {"_native.method",
     [](Call& call) { return call.interpreter.bind_method(argument(call, 0), argument(call, 1)); }},
    {"_native.attributes", attributes_of},
    {"_native.own", own_attribute},
    {"_native.parameters", parameters_of},
    {"_native.parameter", make_parameter},
    {"_native.as_tensor", [](Call& call) { return call.interpreter.as_tensor(argument(call, 0)); }},
    {"_native.is_unknown",
     [](Call& call) { return Value::boolean(argument(call, 0).is_unknown()); }},
    {"_native.unknown",
     [](Call& call) { return call.unknown(std::string(argument(call, 0).as_str())); }},
    {"_native.is_instance",
     [](Call& call) { return Value::boolean(known(argument(call, 0)).is(Kind::Instance)); }},
    {"_native.is_module",
     [](Call& call) {
       const Value value = known(argument(call, 0));
       return Value::boolean(value.is(Kind::Module) || value.is(Kind::Foreign));
     }},
    {"_native.loaded",
     [](Call& call) {
       Module* module = call.interpreter.loaded_module(argument(call, 0).as_str());
       return module == nullptr ? Value() : module->value();
     }},
    {"_native.source",
     [](Call& call) {
       const Value module = argument(call, 0);
       return module.is(Kind::Module)
                  ? call.heap.str(std::string(module.as<Module>().source->text()))
                  : Value();
     }},
    {"_native.not_implemented", [](Call&) { return Value::not_implemented(); }},
    {"_native.has_own",
     [](Call& call) {
       const Names* own = Interpreter::own_attributes(known(argument(call, 0)));
       return Value::boolean(own != nullptr && own->find(name_argument(call)) != nullptr);
     }},
    {"_native.forget_values",
     [](Call& call) {
       if (const Value tensor = argument(call, 0); tensor.is_tensor()) {
         call.graph.forget_values(tensor.as_node());
       }
       return Value();
     }},
    {"_native.assume",
     [](Call& call) {
       const std::string_view statement = argument(call, 0).as_str();
       call.arguments.size() > 1 ? call.interpreter.assume_of(statement, name_argument(call))
                                 : call.assume(std::string(statement));
       return Value();
     }},
    {"_native.is_installed",
     [](Call& call) {
       return Value::boolean(call.interpreter.is_installed(argument(call, 0).as_str()));
     }},
    {"importlib.import_module", import_module},
    {"torch.is_grad_enabled", [](Call& call) { return Value::boolean(call.is_grad_enabled()); }},
    {"_native.enable_grad",
     [](Call& call) {
       return Value::boolean(std::exchange(call.interpreter.is_grad_enabled,
                                           call.interpreter.is_true(argument(call, 0))));
     }},
});

}  // namespace

std::span<const Builtin> reflection_functions() { return kReflectionFunctions; }

}  // namespace tenspect::python
