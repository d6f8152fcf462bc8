#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/casting.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

struct ConvertOptions {
  std::string output_path;
  /// Their globs see the names from before `renames`.
  std::vector<CastRule> casts;
  std::vector<std::string> renames;
};

/// What to `save`.
struct Conversion {
  NamedTensors tensors;
  Metadata metadata;
  std::vector<std::string> notes;
  /// Of all the tensors that have values.
  std::int64_t size_bytes = 0;
};

/// Merges, casts and renames lazily. Throws `Error` if two inputs share a name, or if the output
/// could not hold the result or would replace an input with less.
[[nodiscard]] Conversion plan_conversion(std::span<const TensorFile> inputs,
                                         const ConvertOptions& options);

}  // namespace tenspect
