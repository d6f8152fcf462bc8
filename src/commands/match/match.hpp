#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tenspect/diff.hpp"

namespace tenspect {

/// What samples suggest. It earns nothing until the map has been applied and compared in full.
struct Matching {
  /// A tied tensor has a rule to the partner that it shares, so that it is compared too.
  TensorMap map;
  /// For each rule, whether it is such a tie.
  std::vector<bool> is_tie;
  /// By EXPECTED's name, where it is not `Settled`.
  std::unordered_map<std::string, Certainty> certainties;
  /// By EXPECTED's name: where its values lie, if its rule says otherwise.
  std::unordered_map<std::string, FoundElsewhere> strays;
};

/// Finds the rules that make `actual` of `expected`, from a few hundred values of each tensor.
[[nodiscard]] Matching find_matching(const NamedTensors& expected, const NamedTensors& actual,
                                     const DiffOptions& options);

}  // namespace tenspect
