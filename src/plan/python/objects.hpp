#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plan/python/native.hpp"
#include "plan/python/syntax/tree.hpp"
#include "plan/python/value.hpp"

namespace tenspect::python {

// The objects that only the interpreter looks into.

using Syntax = syntax::Node;
using Form = syntax::Kind;
using syntax::Operator;

/// A dict, or a set, whose values are `None`.
struct Dict : Object {
  struct Entry {
    Value key;
    Value value;
    std::size_t hash = 0;
  };

  std::vector<Entry> entries;
  /// From a hash to positions in `entries`. It covers a prefix of them, and grows on a search.
  std::unordered_multimap<std::size_t, std::size_t> positions;
};

/// The local names of a call, a comprehension or a class body.
struct Scope {
  enum class Owner : std::uint8_t { Function, Comprehension, Class };

  Owner owner = Owner::Function;
  Names names;
  std::shared_ptr<Scope> parent;
  /// The `global` and `nonlocal` statements that have run.
  std::vector<const Syntax*> declarations;
  /// The innermost class around it, which private names are mangled with.
  std::string_view class_name;
};

struct Function : Object {
  /// A `def` or a lambda.
  const Syntax* definition = nullptr;
  Module* module = nullptr;
  std::shared_ptr<Scope> closure;
  /// One for each parameter.
  std::vector<std::optional<Value>> defaults;
  Names attributes;

  [[nodiscard]] bool is_lambda() const { return definition->kind == Form::Lambda; }
  [[nodiscard]] std::string_view name() const {
    return is_lambda() ? "<lambda>" : definition->text;
  }
  [[nodiscard]] const Syntax& parameters() const { return (*definition)[is_lambda() ? 0 : 1]; }
};

struct NativeFunction : Object {
  Native native;
  std::string_view name;
  /// It is a row of the tables of ops.
  bool is_op = false;
};

struct Method : Object {
  Value function;
  Value self;
};

struct Class : Object {
  std::string_view name;
  /// Itself first.
  std::vector<Class*> resolution_order;
  std::vector<Value> bases;
  Names attributes;
  bool is_builtin = false;
  /// It or a base defines `__getattribute__`.
  bool intercepts_reads = false;
  /// The kind of the built-in type that it is or derives from.
  Kind kind = Kind::Instance;
  /// Set if it derives from something unknown, which may have any attribute.
  std::optional<Value> unknown_base;

  [[nodiscard]] Value value() { return {Kind::Class, this}; }
};

struct Instance : Object {
  Class* type = nullptr;
  Names attributes;
  /// For a subclass of a built-in type such as `dict`, the built-in value.
  std::optional<Value> content;
};

struct Super : Object {
  Class* after = nullptr;
  Value self;
};

/// A position in anything iterable.
struct Cursor {
  Value source;
  std::size_t position = 0;
};

struct Iterator : Object {
  /// The next item, or empty at the end. A generator raises `thrown`, if given, where it paused.
  std::function<std::optional<Value>(std::optional<Value> thrown)> next;
  bool is_running = false;
};

struct Arguments {
  std::vector<Value> positional;
  std::vector<Keyword> keywords;
};

/// A Python exception on its way up.
struct Raised {
  Value exception;
  Location location;
  /// Set if it comes from an `Error`, whose message is shown as it is.
  std::optional<Error> error;
};

/// The built-in value of an instance of a subclass of `dict`, `tuple` and the like; else `value`.
[[nodiscard]] inline Value plain(Value value) {
  return value.is(Kind::Instance) ? value.as<Instance>().content.value_or(value) : value;
}

[[nodiscard]] inline bool is_mutable(Value value) {
  return value.is(Kind::List) || value.is(Kind::Dict) || value.is(Kind::Set) ||
         value.is(Kind::Instance) || value.is(Kind::Iterator);
}

/// Throws `Undecided` if `value` is unknown.
inline Value known(Value value) {
  value = value.current();
  if (value.is_unknown()) {
    throw Undecided{value};
  }
  return value;
}

/// Whether `node` or anything below it satisfies `test`. It does not enter a function's body.
template <class Test>
[[nodiscard]] bool any_node(const Syntax& node, const Test& test) {
  if (test(node)) {
    return true;
  }
  for (const Syntax& child : node.children()) {
    if (any_node(child, test)) {
      return true;
    }
  }
  return false;
}

/// The `a` of `a.b(c)[d]`.
[[nodiscard]] inline const Syntax& root_of(const Syntax& expression) {
  const Syntax* node = &expression;
  while (node->kind == Form::Attribute || node->kind == Form::Call ||
         node->kind == Form::Subscript) {
    node = &(*node)[0];
  }
  return *node;
}

}  // namespace tenspect::python
