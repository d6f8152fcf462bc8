#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "commands/diff/needs.hpp"
#include "commands/parts/share.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

class MappedDiff;

/// What a part adds to the whole diff's coverage and advice.
struct DiffTally {
  SideTally expected;
  SideTally actual;
  Needs needs;
};

/// The pairs of one part of a diff. The first part has those that lack a side, so that it can
/// still find a renamed tensor.
class DiffShare {
 public:
  /// All of them, for a run that is not shared.
  DiffShare() = default;
  explicit DiffShare(Share& share) : share_(&share) {}

  [[nodiscard]] bool is_whole() const { return share_ == nullptr; }
  [[nodiscard]] bool is_first() const { return is_whole() || share_->is_first(); }
  /// Not of a whole run.
  [[nodiscard]] Share& share() const { return *share_; }

  /// Removes the other parts' pairs. Those that are reported together stay together: the pairs of
  /// one module under `DiffOptions::depth`, and those that a map makes of the same tensors.
  void take(std::vector<TensorDiff>& pairs, const MappedDiff* mapped, const DiffOptions& options);
  /// Whether `take` removed it.
  [[nodiscard]] bool is_elsewhere(const TensorDiff& pair) const;
  /// Tells the share what `collect` must know of the result.
  void place(const DiffResult& result) const;

  DiffTally tally;

 private:
  Share* share_ = nullptr;
  std::set<std::pair<std::string, std::string>> elsewhere_;
  std::map<std::string, std::int64_t> ranks_;
};

/// As `diff`, for one part: it gives no advice, and leaves the least coverage to `collect`.
[[nodiscard]] DiffResult diff_part(const DiffOperand& expected, const DiffOperand& actual,
                                   DiffOptions options, DiffShare& share);

}  // namespace tenspect
