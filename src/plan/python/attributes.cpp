#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {

Names* Interpreter::own_attributes(Value object) {
  switch (object.kind()) {
    case Kind::Instance:
      return &object.as<Instance>().attributes;
    case Kind::Class:
      return &object.as<Class>().attributes;
    case Kind::Function:
      return &object.as<Function>().attributes;
    case Kind::Tensor:
      return &object.as<TensorObject>().attributes;
    default:
      return nullptr;
  }
}

std::optional<Value> Interpreter::inherited(Class& type, std::string_view name,
                                            const Class* after) {
  tick(type.resolution_order.size() / 8);
  for (const Class* owner : type.resolution_order) {
    if (after != nullptr) {
      after = owner == after ? nullptr : after;
    } else if (owner->is_builtin && type.unknown_base) {
      // An unknown base is taken to leave the protocol of attributes alone.
      const Value* member = owner->attributes.find(name);
      if (member == nullptr || name == "__init__" || name == "__init_subclass__") {
        return name.ends_with("attr__") && member != nullptr ? *member : type.unknown_base;
      }
      return *member;
    } else if (const Value* member = owner->attributes.find(name)) {
      return *member;
    }
  }
  return std::nullopt;
}

Value Interpreter::bind_member(Value member, std::optional<Value> instance, Class& type) {
  if (member.is(Kind::Function) || (member.is(Kind::Native) && is_builtin_method(member))) {
    return instance ? bind_method(member, *instance) : member;
  }
  if (const auto get = special_method(member, "__get__"); get && !get->is_unknown()) {
    return call(*get, {instance.value_or(Value()), type.value()});
  }
  return member;
}

std::optional<Value> Interpreter::special_method(Value object, std::string_view name) {
  if (!object.is(Kind::Instance)) {
    return std::nullopt;
  }
  Class& type = *object.as<Instance>().type;
  const std::optional<Value> member = inherited(type, name);
  if (!member || (member->is(Kind::Native) && is_builtin_method(*member))) {
    return std::nullopt;
  }
  return bind_member(*member, object, type);
}

std::optional<Value> Interpreter::class_attribute(Class& type, std::string_view name) {
  if (name == "__name__" || name == "__qualname__") {
    return heap_.str(std::string(type.name));
  }
  if (name == "__bases__") {
    return heap_.tuple(type.bases);
  }
  if (name == "__mro__") {
    std::vector<Value> order;
    order.reserve(type.resolution_order.size());
    for (Class* owner : type.resolution_order) {
      order.push_back(owner->value());
    }
    return heap_.tuple(std::move(order));
  }
  if (const auto member = inherited(type, name)) {
    return bind_member(*member, std::nullopt, type);
  }
  if (type.kind == Kind::Tensor && is_tensor_attribute(name, type.name == "ndarray")) {
    return call(resolve("_native.unbound"), {heap_.str(std::string(name))});
  }
  return std::nullopt;
}

std::optional<Value> Interpreter::function_attribute(Value function, std::string_view name) {
  if (function.is(Kind::Method)) {
    const auto& method = function.as<Method>();
    if (name == "__self__" || name == "__func__") {
      return name == "__self__" ? method.self : method.function;
    }
    return find_attribute(method.function, name);
  }
  if (function.is(Kind::Native)) {
    const std::string_view path = function.as<NativeFunction>().name;
    if (name == "__name__" || name == "__qualname__") {
      return heap_.str(std::string(path.substr(path.rfind('.') + 1)));
    }
    // Such as `np.add.reduce` and `itertools.chain.from_iterable`.
    return name.starts_with('_') ? std::nullopt : std::optional(resolve(join_name(path, name)));
  }
  const auto& definition = function.as<Function>();
  if (name == "__name__" || name == "__qualname__") {
    const bool is_method = name == "__qualname__" && definition.closure;
    return heap_.str(join_name(is_method ? definition.closure->class_name : "", definition.name()));
  }
  if (name == "__module__") {
    return heap_.str(definition.module->name);
  }
  if (name == "__code__") {
    return call(resolve("inspect._code"), {function});
  }
  if (name == "__get__") {
    return bind_method(resolve("_native.method"), function);
  }
  return std::nullopt;
}

Value Interpreter::tensor_op(std::string_view name, std::initializer_list<Value> arguments) {
  if (const auto row = find_tensor_method(name, graph_, arguments.begin()->as_node())) {
    return call(native(name, *row, true), arguments);
  }
  return miss(unknown(fmt::format("a tensor's {} is not in the table of ops", name)));
}

std::optional<Value> Interpreter::tensor_attribute(Value tensor, std::string_view name) {
  const NodeId node = tensor.as_node();
  if (const auto row = find_tensor_attribute(name, graph_, node)) {
    return call(native(name, *row, true), {tensor});
  }
  if (const auto row = find_tensor_method(name, graph_, node)) {
    return bind_method(native(name, *row, true), tensor);
  }
  if (!is_tensor_attribute(name, is_numpy_array(graph_, node))) {
    return std::nullopt;
  }
  if (const auto getter = find_in_library(fmt::format("_tensor.{}", name))) {
    return call(*getter, {tensor});
  }
  // Asking where the memory is runs no op.
  const bool is_question =
      is_word_of("__array_interface__ _is_view _version data_ptr storage untyped_storage", name);
  const Value result = unknown(fmt::format("a tensor's {} is not in the table of ops", name),
                               is_question ? Kind::Instance : Kind::Unknown);
  spoil_if_in_place(tensor, name, result);
  return result;
}

std::optional<Value> Interpreter::stored_attribute(Value object, std::string_view name) {
  if (name == "__class__" && !object.is(Kind::Foreign)) {
    return class_of(object).value();
  }
  Names* own = own_attributes(object);
  if (name == "__dict__" && (object.is(Kind::Module) || object.is(Kind::Foreign))) {
    return call(resolve("_native.Namespace"), {object});
  }
  if (name == "__dict__" && own != nullptr) {
    return call(resolve("_native.AttributeDict"), {object});
  }
  const Value* stored = own == nullptr || object.is(Kind::Class) ? nullptr : own->find(name);
  if (stored != nullptr) {
    return *stored;
  }
  std::optional<Value> found;
  switch (object.kind()) {
    case Kind::Foreign:
      return resolve(join_name(object.as<Foreign>().path, name));
    case Kind::Module:
      return module_attribute(object.as<Module>(), name);
    case Kind::Tensor:
      return tensor_attribute(object, name);
    case Kind::Class:
      found = class_attribute(object.as<Class>(), name);
      break;
    case Kind::Function:
    case Kind::Method:
    case Kind::Native:
      found = function_attribute(object, name);
      break;
    case Kind::Super: {
      const auto& proxy = object.as<Super>();
      const bool is_on_class = proxy.self.is(Kind::Class);
      Class& type = is_on_class ? proxy.self.as<Class>() : class_of(proxy.self);
      const std::optional<Value> member = inherited(type, name, proxy.after);
      const bool is_bound = name == "__init_subclass__" || (!is_on_class && name != "__new__");
      return member
                 ? bind_member(*member, is_bound ? std::optional(proxy.self) : std::nullopt, type)
                 : member;
    }
    default:
      found = builtin_attribute(object, name);
  }
  if (found) {
    return found;
  }
  Class& type = class_of(object);
  if (const auto member = inherited(type, name)) {
    return bind_member(*member, object, type);
  }
  return name == "__doc__" ? std::optional(Value()) : std::nullopt;
}

std::optional<Value> Interpreter::find_attribute(Value object, std::string_view name) {
  object = object.current();
  if (object.is_unknown()) {
    return free_attribute(object, name);
  }
  const auto ask = [&](std::string_view hook) -> std::optional<Value> {
    const std::optional<Value> method = special_method(object, hook);
    try {
      return method ? call(*method, {heap_.str(std::string(name))}) : method;
    } catch (const Raised& problem) {
      if (!is_exception(problem, "AttributeError")) {
        throw;
      }
      return std::nullopt;
    }
  };
  const bool is_intercepted = object.is(Kind::Instance) && class_of(object).intercepts_reads;
  const std::optional<Value> value =
      is_intercepted ? ask("__getattribute__") : stored_attribute(object, name);
  return value ? value : ask("__getattr__");
}

Value Interpreter::attribute(Value object, std::string_view name) {
  if (const auto value = find_attribute(object, name)) {
    return *value;
  }
  object = object.current();
  if (object.is(Kind::Module)) {
    return unknown(fmt::format("{} does not define {}", object.as<Module>().name, name));
  }
  if (!object.is_tensor() && !object.is_none() && class_of(object).is_builtin &&
      !object.is(Kind::Class) && is_unevaluated_method(name)) {
    return unknown(fmt::format("{}.{} is not evaluated", type_name(object), name));
  }
  std::vector<std::string> names;
  if (object.is_tensor()) {
    names = tensor_attribute_names(is_numpy_array(graph_, object.as_node()));
  } else if (const Names* own = own_attributes(object)) {
    for (const Names::Entry& entry : own->entries()) {
      names.emplace_back(entry.first);
    }
  }
  const std::optional<std::string> meant = likely_meant(name, names);
  raise("AttributeError", "{} has no attribute '{}'{}",
        object.is(Kind::Class) ? class_name(object) : class_of(object).name, name,
        meant ? fmt::format(" (the nearest: {})", *meant) : "");
}

void Interpreter::set_attribute(Value object, std::string_view name, Value value) {
  object = object.current();
  if (const auto intercept = special_method(object, "__setattr__")) {
    call(*intercept, {heap_.str(std::string(name)), value});
  } else {
    store_attribute(object, name, value);
  }
}

void Interpreter::store_attribute(Value object, std::string_view name, Value value) {
  if (object.is_unknown() && (sets_layout(name) || name == "requires_grad")) {
    object = as_tensor(object);
  }
  if (object.is_tensor() && sets_layout(name)) {
    if (name == "data" && value.is_tensor()) {
      object.as<TensorObject>().node = value.as_node();
    } else if (name == "shape" && is_numpy_array(graph_, object.as_node())) {
      const Value view =
          call(attribute(object, "reshape"), {{value}, {{"copy", Value::boolean(false)}}});
      heap_.replace(object, view);
    } else if (name == "dtype" && is_numpy_array(graph_, object.as_node())) {
      heap_.replace(object, call_method(object, "view", {value}));
    } else {
      heap_.replace(
          object,
          miss(value.is_unknown()
                   ? derived(value)
                   : unknown(fmt::format("assigning to a tensor's {} is not planned", name))));
    }
  } else if (object.is_tensor() && name == "requires_grad") {
    tensor_op("requires_grad_", {object, value});
  } else if (object.is_unknown()) {
    if (const std::string_view path = object.as<Unknown>().free_name; !path.empty()) {
      free_names_[heap_.keep(join_name(path, name))] = value;
    }
  } else if (object.is(Kind::Foreign)) {
    resolved_[heap_.keep(join_name(object.as<Foreign>().path, name))] = value;
  } else if (object.is(Kind::Module)) {
    object.as<Module>().globals[name].bindings[kModuleEnd] = value;
  } else if (Names* own = own_attributes(object)) {
    const auto member =
        object.is(Kind::Instance) ? inherited(class_of(object), name) : std::nullopt;
    if (const auto set = member ? special_method(*member, "__set__") : std::nullopt) {
      call(*set, {object, value});
      return;
    }
    heap_.charge(own->find(name) == nullptr ? 2 * sizeof(Names::Entry) : 0);
    own->set(name, value);
  } else {
    raise("AttributeError", "the attribute '{}' of a {} cannot be set", name, type_name(object));
  }
}

void Interpreter::delete_attribute(Value object, std::string_view name) {
  Names* own = own_attributes(known(object));
  tick(own == nullptr ? 0 : own->entries().size());
  if (own == nullptr || !own->erase(name)) {
    raise("AttributeError", "{} has no attribute '{}'", type_name(object), name);
  }
}

}  // namespace tenspect::python
