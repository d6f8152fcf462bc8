#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "plan/python/value.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// A function on numbers that shapes are computed with, such as `int` or `math.prod`.
using Builtin = Value (*)(const std::vector<Value>& arguments);

/// Null if there is none of that name.
[[nodiscard]] Builtin find_builtin(std::string_view name);

/// Whether `x.NAME` asks about a tensor, as `shape` does. `args.dim` does not.
[[nodiscard]] bool is_query_attribute(std::string_view name);
/// Whether `x.NAME()` does.
[[nodiscard]] bool is_query_method(std::string_view name);

/// `arguments` are empty for an attribute, and a list, perhaps of nothing, for a call.
[[nodiscard]] Value answer_query(std::string_view name, const Layout& layout, DType dtype,
                                 const std::optional<std::vector<Value>>& arguments);

}  // namespace tenspect
