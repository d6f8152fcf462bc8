#pragma once

#include <cstddef>
#include <cstdint>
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

enum class FoldReach : std::uint8_t {
  Numbers,
  /// Last parts too, as in "bn.{bias,weight}".
  NumbersAndWords,
};

/// Folds names that differ only in numbers. Each fold stands where its first member stood.
/// Only in a long list do two or three numbers inside words fold, as in "norm1" and "norm2", and
/// only if it is still long, words.
[[nodiscard]] std::vector<Fold> fold_names(const std::vector<FoldCandidate>& candidates,
                                           FoldReach reach);

}  // namespace tenspect
