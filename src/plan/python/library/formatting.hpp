#pragma once

#include <string>
#include <string_view>

#include "plan/python/value.hpp"

namespace tenspect::python {

class Interpreter;

// Each throws `Undecided` where the text is not known, as of a tensor's values.

[[nodiscard]] std::string repr_of(Interpreter& interpreter, Value value);
[[nodiscard]] std::string str_of(Interpreter& interpreter, Value value);
/// As `f"{value!conversion:spec}"`.
[[nodiscard]] std::string formatted(Interpreter& interpreter, Value value,
                                    std::string_view conversion, std::string_view spec);
/// As `pattern % values`.
[[nodiscard]] std::string percent_formatted(Interpreter& interpreter, std::string_view pattern,
                                            Value values);

}  // namespace tenspect::python
