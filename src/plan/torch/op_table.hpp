#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plan/graph/chain.hpp"

namespace tenspect {

class OpCall;

/// Whose signature and behaviour an op has, where one name means two things.
enum class Dialect : std::uint8_t { Any, Torch, NumPy };

/// The tuple of views that an op such as `split` gives.
struct Parts {
  std::int64_t count = 0;
  std::function<Moves(std::int64_t index)> moves_of;
};

/// These check the arguments against the input's shape, and throw `Error`.
using MovesFunction = Moves (*)(const OpCall&);
using PartsFunction = Parts (*)(const OpCall&);

/// As `Op::parameters`: the op is written without brackets, like `x.T`.
inline constexpr std::string_view kProperty = "property";

struct Op {
  /// With spaces between. A name of one dialect alone works in the other too.
  std::string_view names;
  Dialect dialect;
  /// After the tensor, in order, with spaces between. "dim|axis" has two keywords, and is asked
  /// for by the first. "*shape" takes a tuple, or all the integers. "**" takes any other keyword.
  std::string_view parameters;
  OpKind kind;
  std::variant<MovesFunction, PartsFunction> function;
};

/// Null if there is none.
[[nodiscard]] const Op* find_op(std::string_view name, Dialect dialect);
[[nodiscard]] std::vector<std::string> op_names();

}  // namespace tenspect
