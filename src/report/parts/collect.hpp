#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json_tree.hpp"
#include "report/style.hpp"
#include "tenspect/error.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// The answer of a whole run.
struct Collected {
  /// Empty if a part stopped before it could answer; `errors` then says why.
  std::string command;
  /// The document, less the keys below and "ok".
  JsonTree keys;
  bool passes = false;
  std::vector<Error> errors;
  std::vector<Skipped> skipped;
  std::vector<std::string> notes;
};

/// Merges the JSON reports at `paths`. Throws `Error` unless they are all the parts of one run.
[[nodiscard]] Collected collect_parts(std::span<const std::string> paths);

/// The tensors, or those that fail, and the verdict.
void write_collected_text(const TextOutput& out, const Collected& whole);

}  // namespace tenspect
