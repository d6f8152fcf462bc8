#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/graph/chain.hpp"
#include "plan/python/value.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

// Python as people paste it. It is only read, never run. Errors name the flag and the column.

/// Adds the names of "B=8, T=128, D=C // 12". Each may use those before it.
void define_names(std::string_view text, NamedValues& names);

/// A shape or strides in any form that `parse_integers` reads, or with names and arithmetic.
[[nodiscard]] std::vector<std::int64_t> evaluate_integers(std::string_view flag,
                                                          std::string_view text,
                                                          const NamedValues& names);

/// What a chain starts from.
struct ChainStart {
  Placement input;
  DType dtype = DType::Float32;
  Rules rules = Rules::Torch;
  NamedValues names;
};

struct CompiledChain {
  Chain chain;
  /// What was assumed in reading the code.
  std::vector<std::string> notes;
  /// The first op that copies but does not lead to the result, as on `q` where `v` comes last.
  std::optional<std::string> side_copy;
};

/// The chain has at least one step, and can be planned.
[[nodiscard]] CompiledChain compile_ops(std::string_view text, const ChainStart& start);

/// A chain of one reshape. One extent of `shape` may be -1.
[[nodiscard]] Chain compile_reshape(const Shape& shape, const ChainStart& start);

}  // namespace tenspect
