#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "commands/match/embedding.hpp"

namespace tenspect::match {

// Turns embeddings into a map's ops, as a person would write them.

/// One tensor in a join.
struct JoinedPart {
  /// Its place in `x`.
  std::size_t source = 0;
  Shape shape;
  Embedding embedding;
  /// What follows its layout ops, such as " * 2".
  std::string arithmetic;
};

/// The ops that make a whole of `shape` from its parts, with `fill` wherever none lies. Empty text
/// for no change; nothing if the parts are not boxes that cuts can separate.
[[nodiscard]] std::optional<std::string> spell_join(const std::vector<JoinedPart>& parts,
                                                    const Shape& shape, double fill);

/// The ops that take a part of `part_shape` out of a whole.
[[nodiscard]] std::optional<std::string> spell_slice(const Shape& whole_shape,
                                                     const Embedding& embedding,
                                                     const Shape& part_shape);

/// Such as ".float() * 0.125 + 1"; empty for no change. It computes in the wider of the dtypes.
[[nodiscard]] std::string spell_arithmetic(const Affine& line, DType from, DType to);

}  // namespace tenspect::match
