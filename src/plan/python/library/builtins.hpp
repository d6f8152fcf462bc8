#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/python/native.hpp"
#include "plan/python/objects.hpp"

namespace tenspect::python {

// The parts of Python's library that are written in C++. The rest is in stand_ins.hpp.

struct Builtin {
  /// "builtins.len", "math.sqrt" or, for a method, "list.append".
  std::string_view path;
  Value (*run)(Call&);
};

[[nodiscard]] std::span<const Builtin> builtin_functions();
[[nodiscard]] std::span<const Builtin> number_functions();
[[nodiscard]] std::span<const Builtin> reflection_functions();
[[nodiscard]] std::span<const Builtin> text_functions();
[[nodiscard]] std::span<const Builtin> text_methods();

[[nodiscard]] std::optional<Native> find_builtin(std::string_view path);
/// Throws `Error` if the call has too few.
[[nodiscard]] Value argument(const Call& call, std::size_t position);

/// Whether a built-in name such as "int" is a class.
[[nodiscard]] bool is_builtin_type_name(std::string_view name);
void add_builtin_methods(Interpreter& interpreter, Class& type);
/// Whether the native function takes its receiver first.
[[nodiscard]] bool is_builtin_method(Value native);
/// Of a list, a dict or a set.
[[nodiscard]] bool is_mutating_method(std::string_view name);
/// Whether Python's built-in types have such a method, and tenspect does not.
[[nodiscard]] bool is_unevaluated_method(std::string_view name);
/// Such as a slice's `start` and a named tuple's fields.
[[nodiscard]] std::optional<Value> builtin_attribute(Value object, std::string_view name);

// What PyTorch 2.10 and NumPy 2 call a tensor's methods and attributes, with a row or without.
[[nodiscard]] bool is_tensor_attribute(std::string_view name, bool is_numpy);
/// In either library.
[[nodiscard]] bool is_tensor_attribute(std::string_view name);
[[nodiscard]] std::vector<std::string> tensor_attribute_names(bool is_numpy);
[[nodiscard]] bool changes_layout_in_place(std::string_view method);
/// Whether assigning to it changes a tensor's layout.
[[nodiscard]] bool sets_layout(std::string_view attribute);

}  // namespace tenspect::python
