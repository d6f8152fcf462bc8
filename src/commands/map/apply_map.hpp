#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "commands/map/tensor_ops.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect {

/// One use of a rule, with its placeholders filled in.
struct RuleUse {
  /// Its place in the map; empty for a tensor that no rule names, which keeps its name.
  std::optional<std::size_t> rule;
  /// Positions among the names.
  std::vector<std::size_t> from;
  std::optional<std::string> to;
};

/// Every use of every rule, in the order of their first tensors. Rules with no `from` have none.
/// A null `to` applies only to tensors that no other rule names.
/// Throws `Error` if a rule is not valid, or if `names` hold only some of a list.
[[nodiscard]] std::vector<RuleUse> uses_of(const TensorMap& map,
                                           const std::vector<std::string>& names);

/// For each name, whether a rule with no `from` gives it.
[[nodiscard]] std::vector<bool> made_from_nothing(const TensorMap& map,
                                                  const std::vector<std::string>& names);

struct MappedTensor {
  RuleUse use;
  std::vector<NamedTensors::Entry> sources;
  /// Empty where the rule has none.
  std::optional<TensorOps> ops;
  /// Lazy. Empty where the rule gives no partner.
  std::optional<Tensor> tensor;
};

/// Runs each use's ops. Two results may have one name.
[[nodiscard]] std::vector<MappedTensor> map_tensors(const TensorMap& map,
                                                    const NamedTensors& tensors);

/// Those that have a tensor. Throws `Error` if two have one name.
[[nodiscard]] NamedTensors results_of(const std::vector<MappedTensor>& mapped);

/// A sentence if any rule with a partner named no tensor.
[[nodiscard]] std::optional<std::string> unused_rules_note(const TensorMap& map,
                                                           const std::vector<MappedTensor>& mapped);

}  // namespace tenspect
