#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tenspect {

struct FoldCandidate {
  std::string name;
  /// Only candidates of one kind fold together. One of no kind never folds.
  std::string kind;
};

struct Fold {
  /// A shell expands it to exactly the members' names: "h.{0..11}.bias", "h.{0,{2..5}}.bias".
  std::string name;
  /// Places among the candidates.
  std::vector<std::size_t> members;
};

/// Folds names that differ only in numbers. Each fold stands where its first member stood.
/// Two or three numbers inside words, as in "norm1" and "norm2", fold only if the list is long.
[[nodiscard]] std::vector<Fold> fold_names(const std::vector<FoldCandidate>& candidates);

}  // namespace tenspect
