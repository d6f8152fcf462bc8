#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/container.hpp"

namespace tenspect {

/// One `--cast [GLOB=]DTYPE`.
struct CastRule {
  std::optional<std::string> glob;
  DType dtype;
};

[[nodiscard]] std::vector<CastRule> parse_cast_rules(std::span<const std::string> texts);

inline constexpr std::string_view kIdleCastNote =
    "--cast changed no dtype; among several tensors it touches only those of its own kind, "
    "unless it is written GLOB=DTYPE";

enum class CastScope : std::uint8_t { SingleTensor, SeveralTensors };

/// The dtype that the rules give a tensor, if any. The last matching glob wins over a bare rule,
/// which among several tensors touches only those of its own kind (float or integer).
[[nodiscard]] std::optional<DType> cast_target(std::span<const CastRule> rules,
                                               const std::string& name, DType dtype,
                                               CastScope scope);

/// Throws an `Error` with the nearest names if a rule's glob matches none of `names`.
void require_cast_globs_match(std::span<const CastRule> rules,
                              const std::vector<std::string>& names);

/// The tensors with the rules applied, lazily.
[[nodiscard]] NamedTensors apply_casts(std::span<const CastRule> rules,
                                       const NamedTensors& tensors);

}  // namespace tenspect
