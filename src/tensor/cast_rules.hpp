#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/cast.hpp"

namespace tenspect {

inline constexpr std::string_view kIdleCastNote =
    "the cast changed no dtype; among several tensors it touches only those of its own kind, "
    "unless it is written GLOB=DTYPE";

enum class CastScope : std::uint8_t { SingleTensor, SeveralTensors };

[[nodiscard]] inline CastScope cast_scope_of(std::size_t tensor_count) {
  return tensor_count == 1 ? CastScope::SingleTensor : CastScope::SeveralTensors;
}

/// The dtype that the rules give a tensor, if any.
[[nodiscard]] std::optional<DType> cast_target(std::span<const CastRule> rules,
                                               const std::string& name, DType dtype,
                                               CastScope scope);

/// Throws an `Error` with the nearest names if a rule's glob matches none of `names`.
void require_cast_globs_match(std::span<const CastRule> rules,
                              const std::vector<std::string>& names);

/// Whether a rule without a glob takes both for one kind.
[[nodiscard]] bool is_same_kind(DType first, DType second);

/// Whether `to` holds every possible value of `from` exactly.
[[nodiscard]] bool holds_every_value(DType from, DType to);

/// Whether `to` holds each of the tensor's values exactly. It reads them unless the dtypes tell.
[[nodiscard]] bool survives_cast(const Tensor& tensor, DType to);

}  // namespace tenspect
