// The methods of `object`, the containers and generators.

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// The built-in value that the method is called on, which must be of kind `kind`.
Value receiver(const Call& call, Kind kind) {
  const Value value = known(plain(argument(call, 0)));
  if (!value.is(kind)) {
    fail("{} does not apply to a {}", call.name, type_name(value));
  }
  return value;
}

Value content(const Call& call) { return known(plain(argument(call, 0))); }

Value new_object(Call& call) {
  if (!known(argument(call, 0)).is(Kind::Class)) {
    fail("__new__ takes a class");
  }
  auto& object = call.heap.make<Instance>();
  object.type = &call.arguments[0].as<Class>();
  const Kind kind = object.type->kind;
  if (kind == Kind::Tensor || kind == Kind::Class) {
    return call.unknown(
        fmt::format("{} derives from a type that is not evaluated", object.type->name));
  }
  if (kind != Kind::Instance && kind != Kind::Module) {
    // `__init__` fills a mutable one.
    const auto given =
        is_mutable({kind, nullptr}) ? call.arguments.first(0) : call.arguments.subspan(1);
    object.content =
        known(call.invoke(call.interpreter.builtin_class(type_name({kind, nullptr}))->value(),
                          {given.begin(), given.end()}));
  }
  return {Kind::Instance, &object};
}

Value nothing(Call& /*call*/) { return {}; }

Value get_stored(Call& call) {
  const std::string_view name = argument(call, 1).as_str();
  const std::optional<Value> value =
      call.interpreter.stored_attribute(known(argument(call, 0)), name);
  if (!value) {
    call.interpreter.raise("AttributeError", "{} has no attribute '{}'",
                           type_name(call.arguments[0]), name);
  }
  return *value;
}

Value store(Call& call) {
  call.interpreter.store_attribute(argument(call, 0), plain(argument(call, 1)).as_str(),
                                   argument(call, 2));
  return {};
}

Value get_item(Call& call) { return call.interpreter.item(content(call), argument(call, 1)); }

Value set_item(Call& call) {
  call.interpreter.set_item(content(call), argument(call, 1), argument(call, 2));
  return {};
}

Value delete_item(Call& call) {
  call.interpreter.delete_item(content(call), argument(call, 1));
  return {};
}

Value length_of(Call& call) { return Value::integer(call.interpreter.length(content(call))); }

Value iterator_of(Call& call) {
  return call.invoke(call.resolve("builtins.iter"), {content(call)});
}

Value contains(Call& call) {
  return call.interpreter.compare(Operator::In, argument(call, 1), content(call));
}

void append_all(Call& call, const std::vector<Value>& added) {
  call.heap.charge(2 * added.size() * sizeof(Value));
  std::vector<Value>& items = receiver(call, Kind::List).as<Sequence>().items;
  items.insert(items.end(), added.begin(), added.end());
}

Value extend(Call& call) {
  for (const Value iterable : call.arguments.subspan(1)) {
    append_all(call, call.interpreter.collect(iterable));
  }
  return {};
}

Value update_dict(Call& call) {
  auto& table = receiver(call, Kind::Dict).as<Dict>();
  if (call.arguments.size() > 1) {
    call.interpreter.update(table, call.arguments[1]);
  }
  for (const Keyword& keyword : call.keywords) {
    call.interpreter.put(table, call.heap.str(std::string(keyword.name)), keyword.value);
  }
  return {};
}

Value update_set(Call& call) {
  for (const Value iterable : call.arguments.subspan(1)) {
    for (const Value member : call.interpreter.collect(iterable)) {
      call.interpreter.put(receiver(call, Kind::Set).as<Dict>(), member, {});
    }
  }
  return {};
}

Value get_or_default(Call& call) {
  auto& table = receiver(call, Kind::Dict).as<Dict>();
  const std::optional<std::size_t> position = call.interpreter.find_key(table, argument(call, 1));
  return position ? table.entries[*position].value : call.find(2, "default").value_or(Value());
}

Value pop_key(Call& call) {
  const Value table = receiver(call, Kind::Dict);
  if (call.arguments.size() > 2 && !call.interpreter.contains(table, call.arguments[1])) {
    return call.arguments[2];
  }
  const Value value = get_item(call);
  delete_item(call);
  return value;
}

Value discard(Call& call) {
  auto& table = receiver(call, Kind::Set).as<Dict>();
  if (const auto position = call.interpreter.find_key(table, argument(call, 1))) {
    call.interpreter.erase_entry(table, *position);
  }
  return {};
}

/// A list stands in for the view that Python gives.
template <bool HasKey, bool HasValue>
Value entries_of(Call& call) {
  std::vector<Value> items;
  for (const Dict::Entry& entry : receiver(call, Kind::Dict).as<Dict>().entries) {
    call.interpreter.tick();
    items.push_back(HasKey && HasValue ? call.heap.tuple({entry.key, entry.value})
                    : HasKey           ? entry.key
                                       : entry.value);
  }
  const Value list = call.heap.list(std::move(items));
  list.as<Sequence>().is_keys = HasKey && !HasValue;
  return list;
}

/// An unknown exception is one that may have been raised: the generator goes on, in that doubt.
Value throw_into(Call& call) {
  auto& generator = receiver(call, Kind::Iterator).as<Iterator>();
  const Value exception = argument(call, 1);
  if (generator.is_running || !(exception.is(Kind::Instance) || exception.is_unknown())) {
    fail("throw takes a paused generator and an exception");
  }
  const Scoped running(generator.is_running, true);
  return generator.next(exception).value_or(Value());
}

constexpr auto kMethods = std::to_array<Builtin>({
    {"object.__new__", new_object},
    {"object.__init__", nothing},
    {"object.__init_subclass__", nothing},
    {"object.__getattribute__", get_stored},
    {"object.__setattr__", store},
    {"object.__delattr__",
     [](Call& call) {
       call.interpreter.delete_attribute(argument(call, 0), argument(call, 1).as_str());
       return Value();
     }},
    {"tuple.__getitem__", get_item},
    {"tuple.__len__", length_of},
    {"tuple.__iter__", iterator_of},
    {"list.__init__", extend},
    {"list.__getitem__", get_item},
    {"list.__setitem__", set_item},
    {"list.__len__", length_of},
    {"list.__iter__", iterator_of},
    {"list.extend", extend},
    {"list.append",
     [](Call& call) {
       append_all(call, {argument(call, 1)});
       return Value();
     }},
    {"dict.__init__", update_dict},
    {"dict.__getitem__", get_item},
    {"dict.__setitem__", set_item},
    {"dict.__delitem__", delete_item},
    {"dict.__contains__", contains},
    {"dict.__len__", length_of},
    {"dict.__iter__", iterator_of},
    {"dict.update", update_dict},
    {"dict.get", get_or_default},
    {"dict.pop", pop_key},
    {"dict.keys", entries_of<true, false>},
    {"dict.values", entries_of<false, true>},
    {"dict.items", entries_of<true, true>},
    {"set.__init__", update_set},
    {"set.__contains__", contains},
    {"set.update", update_set},
    {"set.discard", discard},
    {"generator.throw", throw_into},
});

/// A container that an unknown would have changed is unknown.
Value run_method(Call& call) {
  const Value self = argument(call, 0);
  try {
    return static_cast<const Builtin*>(call.row)->run(call);
  } catch (const Undecided& undecided) {
    if (is_mutating_method(call.name) && is_mutable(self)) {
      call.heap.replace(self, call.interpreter.derived(undecided.unknown));
    }
    throw;
  }
}

}  // namespace

void add_builtin_methods(Interpreter& interpreter, Class& type) {
  for (const std::span<const Builtin> rows : {std::span<const Builtin>(kMethods), text_methods()}) {
    for (const Builtin& row : rows) {
      const std::size_t dot = row.path.find('.');
      if (const std::string_view name = row.path.substr(dot + 1);
          row.path.substr(0, dot) == type.name) {
        type.attributes.set(name, interpreter.native(name, {run_method, &row, true}));
      }
    }
  }
  if (!is_word_of("int float str tuple list dict set slice generator dtype Size", type.name)) {
    return;
  }
  const Value written = interpreter.resolve(fmt::format("_methods.of_{}", type.name));
  for (const auto& [name, value] : written.as<Class>().attributes.entries()) {
    if (!name.starts_with("__")) {
      type.attributes.set(name, value);
    }
  }
}

bool is_builtin_method(Value native) {
  return native.as<NativeFunction>().native.run == run_method;
}

bool is_mutating_method(std::string_view name) {
  return is_word_of(
      "__delitem__ __init__ __setitem__ add append appendleft clear difference_update discard "
      "extend "
      "insert intersection_update move_to_end pop popitem popleft remove reverse setdefault sort "
      "update",
      name);
}

bool is_unevaluated_method(std::string_view name) {
  return is_word_of(
      "as_integer_ratio bit_count casefold center conjugate encode expandtabs format_map hex imag "
      "isascii isidentifier isprintable istitle real send swapcase title to_bytes translate",
      name);
}

std::optional<Value> builtin_attribute(Value object, std::string_view name) {
  if (object.is(Kind::Slice) && is_word_of("start stop step", name)) {
    const auto& slice = object.as<Slice>();
    return name == "start" ? slice.start : name == "stop" ? slice.stop : slice.step;
  }
  if (object.is(Kind::Range) && (name == "start" || name == "step")) {
    return Value::integer(name == "start" ? object.as<Range>().start : object.as<Range>().step);
  }
  if (object.is(Kind::DType) && name == "itemsize") {
    return Value::integer(packed_bytes(object.as_dtype(), 1));
  }
  if (object.is(Kind::Tuple)) {
    const std::vector<std::string_view>& fields = object.as<Sequence>().fields;
    if (const auto found = std::find(fields.begin(), fields.end(), name); found != fields.end()) {
      return object.items()[static_cast<std::size_t>(found - fields.begin())];
    }
  }
  return std::nullopt;
}

}  // namespace tenspect::python
