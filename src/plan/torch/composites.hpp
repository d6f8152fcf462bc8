#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// Evaluates the body of `op`, a `Composite` or a `Shorthand`, on the arguments of `call`.
[[nodiscard]] Value run_body(const OpCall& call, const Op& op);

/// The `def` that `run_body` knows as `path`; empty if it is no such path.
[[nodiscard]] std::string body_definition(std::string_view path);

/// Runs `work`, and puts one computed node for each tensor that it returns in place of the nodes
/// that it added, so that a library's inner copies are not laid at the user's door. Where it
/// returns a view of an argument, its nodes stay. `work` must change no older tensor.
[[nodiscard]] Value folded(const OpCall& call, std::string_view stride_rule, Following following,
                           const std::function<Value()>& work);

/// `lines`, each after `depth` spaces and before a newline. Empty lines are dropped.
[[nodiscard]] std::string indented(std::string_view lines, std::size_t depth);

}  // namespace tenspect::op
