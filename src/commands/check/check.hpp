#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "checkpoint/operand.hpp"
#include "commands/check/spec.hpp"
#include "commands/check/value_rules.hpp"

namespace tenspect {

struct CheckOptions {
  /// For every tensor.
  CheckRules flags;
  /// For each file on its own.
  Spec spec;
  /// A tensor that it leaves out is not checked, and is neither missing nor extra.
  Selection selection;
};

struct CheckFailure {
  std::string file;
  /// The spec's glob for `Rule::Missing`.
  std::string name;
  Violation violation;
};

struct CheckResult {
  std::int64_t tensor_count = 0;
  /// File by file: the tensors in natural order, then what is missing.
  std::vector<CheckFailure> failures;
  /// What could not be read, and so cannot pass.
  std::vector<Error> errors;

  [[nodiscard]] bool passes() const { return failures.empty() && errors.empty(); }
};

/// Throws `Error` on an `--only` that matches nothing, or if no tensor is left to check.
[[nodiscard]] CheckResult check(std::span<const TensorFile> files, const CheckOptions& options);

}  // namespace tenspect
