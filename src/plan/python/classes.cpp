#include <algorithm>
#include <array>
#include <memory>

#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

struct BuiltinType {
  std::string_view name;
  Kind kind;
  std::string_view base = "object";
  std::string_view module = "builtins";
};

constexpr auto kBuiltinTypes = std::to_array<BuiltinType>({
    {"object", Kind::Instance, ""},
    {"NoneType", Kind::None},
    {"ellipsis", Kind::Ellipsis},
    {"NotImplementedType", Kind::NotImplemented},
    {"bool", Kind::Bool, "int"},
    {"int", Kind::Int},
    {"float", Kind::Float},
    {"str", Kind::Str},
    {"tuple", Kind::Tuple},
    {"list", Kind::List},
    {"dict", Kind::Dict},
    {"set", Kind::Set},
    {"slice", Kind::Slice},
    {"range", Kind::Range},
    {"builtin_function", Kind::Native},
    {"function", Kind::Function},
    {"method", Kind::Method},
    {"type", Kind::Class},
    {"module", Kind::Module},
    {"super", Kind::Super},
    {"generator", Kind::Iterator},
    {"dtype", Kind::DType, "object", "torch"},
    {"Size", Kind::Tuple, "tuple", "torch"},
    {"Tensor", Kind::Tensor, "object", "torch"},
    {"ndarray", Kind::Tensor, "object", "numpy"},
});

/// Python's C3 merge of the bases' orders. Empty if they conflict.
std::vector<Class*> merged_order(std::vector<std::vector<Class*>> orders) {
  std::vector<Class*> result;
  while (true) {
    std::erase_if(orders, [](const auto& order) { return order.empty(); });
    if (orders.empty()) {
      return result;
    }
    const auto next = std::find_if(orders.begin(), orders.end(), [&](const auto& candidate) {
      return std::none_of(orders.begin(), orders.end(), [&](const auto& order) {
        return std::find(order.begin() + 1, order.end(), candidate[0]) != order.end();
      });
    });
    if (next == orders.end()) {
      return {};
    }
    result.push_back(next->front());
    for (auto& order : orders) {
      std::erase(order, result.back());
    }
  }
}

/// `Generic[T]`, `ABC` and the like, which add no behaviour.
bool is_typing_base(Value base) {
  if (!base.is(Kind::Foreign)) {
    return false;
  }
  const std::string& path = base.as<Foreign>().path;
  return path.starts_with("typing.") || path.starts_with("abc.");
}

}  // namespace

Class* Interpreter::builtin_class(std::string_view name) {
  if (const auto found = builtin_classes_.find(name); found != builtin_classes_.end()) {
    return found->second;
  }
  const auto* row = std::find_if(kBuiltinTypes.begin(), kBuiltinTypes.end(),
                                 [&](const BuiltinType& type) { return type.name == name; });
  if (row == kBuiltinTypes.end()) {
    return nullptr;
  }
  auto& type = heap_.make<Class>();
  type.name = row->name;
  type.kind = row->kind;
  type.is_builtin = true;
  if (Class* base = builtin_class(row->base)) {
    type.bases = {base->value()};
    type.resolution_order = base->resolution_order;
  }
  type.resolution_order.insert(type.resolution_order.begin(), &type);
  type.attributes.set("__module__", heap_.str(std::string(row->module)));
  builtin_classes_[row->name] = &type;
  add_builtin_methods(*this, type);
  return &type;
}

Class& Interpreter::class_of(Value value) {
  value = value.current();
  if (value.is(Kind::Instance)) {
    return *value.as<Instance>().type;
  }
  if (value.is_unknown()) {
    const Kind kind = value.as<Unknown>().type;
    if (kind == Kind::Unknown || kind == Kind::Instance) {
      throw Undecided{value};
    }
    return *builtin_class(type_name({kind, nullptr}));
  }
  if (value.is_tensor() && value.as<TensorObject>().is_parameter) {
    return resolve("torch.nn.Parameter").as<Class>();
  }
  if (value.is_tensor() && is_numpy_array(graph_, value.as_node())) {
    return *builtin_class("ndarray");
  }
  const bool is_size = value.is(Kind::Tuple) && value.as<Sequence>().is_size;
  return *builtin_class(is_size ? "Size" : type_name(value));
}

Value Interpreter::define_class(const Syntax& definition, Frame& frame) {
  Arguments header = evaluate_arguments(definition[1].children(), frame);
  // Methods see `__class__`, and not the other names of the body.
  const auto cell = std::make_shared<Scope>();
  const bool is_nested = frame.scope && frame.scope->owner == Scope::Owner::Class;
  cell->parent = is_nested ? frame.scope->parent : frame.scope;
  cell->class_name = definition.text;
  Frame body;
  body.module = frame.module;
  body.scope = std::make_shared<Scope>();
  body.scope->owner = Scope::Owner::Class;
  body.scope->parent = cell;
  body.scope->class_name = definition.text;
  body.scope->names.set("__module__", heap_.str(frame.module->name));
  body.scope->names.set("__annotations__", dict());
  execute_block(definition[3].children(), body);

  Names attributes;
  for (const auto& [name, value] : body.scope->names.entries()) {
    attributes.set(mangled(name, body), value);
  }
  locate(definition, frame);
  const Value type =
      make_class(definition.text, header.positional, std::move(attributes), header.keywords);
  cell->names.set("__class__", type);
  return type;
}

Value Interpreter::make_class(std::string_view name, const std::vector<Value>& bases,
                              Names attributes, std::vector<Keyword> keywords) {
  for (const Keyword& keyword : keywords) {
    if (keyword.name == "metaclass" && !is_typing_base(keyword.value)) {
      return unknown(fmt::format("the metaclass of {} is not evaluated", name));
    }
  }
  std::erase_if(keywords, [](const Keyword& keyword) { return keyword.name == "metaclass"; });
  auto& type = heap_.make<Class>();
  type.name = name;
  type.attributes = std::move(attributes);
  type.intercepts_reads = type.attributes.find("__getattribute__") != nullptr;
  std::vector<std::vector<Class*>> orders;
  std::vector<Class*> direct;
  for (const Value base : bases) {
    if (base.is(Kind::Class)) {
      Class& parent = base.as<Class>();
      type.bases.push_back(base);
      direct.push_back(&parent);
      orders.push_back(parent.resolution_order);
      type.kind = type.kind == Kind::Instance ? parent.kind : type.kind;
      type.intercepts_reads = type.intercepts_reads || parent.intercepts_reads;
      type.unknown_base = type.unknown_base ? type.unknown_base : parent.unknown_base;
      tick(parent.resolution_order.size() * parent.resolution_order.size() * bases.size());
    } else if (base.is_unknown()) {
      type.unknown_base = derived(base);
    } else if (!is_typing_base(base)) {
      type.unknown_base = unknown(fmt::format(
          "{} derives from {}, which is not known", name,
          base.is(Kind::Foreign) ? std::string_view(base.as<Foreign>().path) : type_name(base)));
    }
  }
  orders.push_back(direct);
  orders.push_back({builtin_class("object")});
  type.resolution_order = merged_order(std::move(orders));
  if (type.resolution_order.empty()) {
    raise("TypeError", "the bases of {} have no consistent order", name);
  }
  type.resolution_order.insert(type.resolution_order.begin(), &type);
  heap_.charge(type.attributes.entries().size() * sizeof(Names::Entry) +
               type.resolution_order.size() * sizeof(void*));

  for (std::size_t i = 0; i < type.attributes.entries().size(); ++i) {
    const auto [member_name, member] = type.attributes.entries()[i];
    if (const auto hook = special_method(member, "__set_name__"); hook && !hook->is_unknown()) {
      call(*hook, {type.value(), heap_.str(std::string(member_name))});
    }
  }
  if (const auto hook = inherited(type, "__init_subclass__", &type); !hook->is_unknown()) {
    const Scoped quiet(is_importing_, true);
    call(hook->is(Kind::Instance) ? bind_member(*hook, {}, type) : bind_method(*hook, type.value()),
         {{}, std::move(keywords)});
  }
  return type.value();
}

Value Interpreter::instantiate(Class& type, Arguments arguments) {
  if (type.is_builtin && type.kind != Kind::Instance) {
    return call(resolve(fmt::format("_native.{}", type.name)), std::move(arguments));
  }
  Value create = *inherited(type, "__new__");
  if (create.is_unknown()) {
    create = *inherited(*builtin_class("object"), "__new__");
  }
  Arguments with_class = arguments;
  with_class.positional.insert(with_class.positional.begin(), type.value());
  const Value object = call(bind_member(create, {}, type), std::move(with_class));
  if (object.is(Kind::Instance) && is_subclass(class_of(object), type.value())) {
    call(bind_member(*inherited(type, "__init__"), object, type), std::move(arguments));
  }
  return object.current();
}

bool Interpreter::is_subclass(Class& derived_type, Value type) {
  tick();
  type = known(type);
  if (type.is(Kind::Tuple)) {
    const std::vector<Value>& options = type.items();
    return std::any_of(options.begin(), options.end(),
                       [&](Value option) { return is_subclass(derived_type, option); });
  }
  if (type.is(Kind::Class)) {
    const std::vector<Class*>& order = derived_type.resolution_order;
    if (std::find(order.begin(), order.end(), &type.as<Class>()) != order.end()) {
      return true;
    }
  } else if (type.is_none()) {
    return derived_type.kind == Kind::None;
  } else if (is_typing_base(type)) {
    throw Undecided{unknown(type.as<Foreign>().path + " is not evaluated", Kind::Bool)};
  } else if (!type.is(Kind::Foreign)) {
    // Such as `np.float32`, a function here and a class in NumPy.
    throw Undecided{unknown(fmt::format("a {} is used as a class", type_name(type)), Kind::Bool)};
  }
  if (derived_type.unknown_base && !(type.is(Kind::Class) && type.as<Class>().is_builtin)) {
    throw Undecided{*derived_type.unknown_base};
  }
  // Nothing that is known was made by a class that is not.
  return false;
}

bool Interpreter::is_instance(Value value, Value type) {
  tick();
  type = known(type);
  if (type.is(Kind::Tuple)) {
    std::optional<Undecided> undecided;
    for (const Value option : type.items()) {
      try {
        if (is_instance(value, option)) {
          return true;
        }
      } catch (const Undecided& problem) {
        undecided = problem;
      }
    }
    return undecided ? throw Undecided(*undecided) : false;
  }
  const bool is_plain_type =
      type.is(Kind::Class) && type.as<Class>().is_builtin && class_name(type) != "type";
  if (is_unread(value) || (value.is(Kind::Foreign) && !is_plain_type)) {
    throw Undecided{unknown(value.as<Foreign>().path + " is not known", Kind::Bool)};
  }
  if (is_subclass(class_of(value), type)) {
    return true;
  }
  // The library's abstract classes, such as `Iterable`, test for themselves.
  const Value* test = type.is(Kind::Class) ? type.as<Class>().attributes.find("_accepts") : nullptr;
  return test != nullptr && is_true(call(*test, {value}));
}

}  // namespace tenspect::python
