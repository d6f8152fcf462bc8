#pragma once

#include <string>

#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

// What the report says of a training run: its optimiser, and which modules moved.

/// The pair's name, printable, with its parameter's if the file gives that.
[[nodiscard]] std::string name_text(const TensorDiff& tensor);

/// Such as "the state of one of h.{0..11}.bias, wte"; empty if it has no candidates.
[[nodiscard]] std::string candidates_text(const TensorDiff& tensor);

/// A row for each of `DiffResult::modules`.
void write_module_table(const TextOutput& out, const DiffResult& result);

/// Names the widest modules in which every tensor should have changed and none did.
void write_frozen_modules(const TextOutput& out, const DiffResult& result);

}  // namespace tenspect
