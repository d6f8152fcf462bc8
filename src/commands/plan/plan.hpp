#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/advice/explanation.hpp"
#include "plan/advice/warnings.hpp"
#include "plan/graph/chain.hpp"
#include "plan/python/value.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// Python, as `--ops` takes it.
struct OpsCode {
  std::string text;
};

struct PlanRequest {
  /// A shape to reshape to, where one extent may be -1, or code.
  std::variant<Shape, OpsCode> goal;
  Rules rules = Rules::Torch;
  NamedValues names;
};

struct PlanStep {
  /// As it was written.
  std::string op;
  ReshapeAction action;
  Layout result;
  std::int64_t bytes_copied = 0;
  /// The op allows no copy but needs one; the plan goes on as after `reshape`.
  bool is_refused = false;
  /// For `Recompute`.
  std::optional<Explanation> explanation;
};

struct Plan {
  Tensor input;
  Rules rules = Rules::Torch;
  /// `Recompute` if any step copies.
  ReshapeAction action;
  /// At least one.
  std::vector<PlanStep> steps;
  std::int64_t bytes_copied = 0;
  /// What each copy reads from the storage before it: row-major, that is the next storage.
  std::vector<Layout> copy_sources;
  /// Set only if the chain copies.
  std::optional<Strides> copy_free_input_strides;
  std::vector<Warning> warnings;
  /// What was assumed in reading the code.
  std::vector<std::string> notes;
  /// An op that copies but is no step, since it does not lead to the result.
  std::optional<std::string> side_copy;

  [[nodiscard]] const Layout& result() const { return steps.back().result; }
  [[nodiscard]] bool copies() const { return !copy_sources.empty(); }
  [[nodiscard]] bool is_refused() const;
};

/// Reads no values, so `input` may be `NotInit`. Throws `Error` on an op that is invalid.
[[nodiscard]] Plan make_plan(const Tensor& input, const PlanRequest& request);

/// The result, at the input's location. Lazy: values move when it is read or saved.
[[nodiscard]] Tensor carry_out(const Plan& plan);

}  // namespace tenspect
