#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/wide.hpp"
#include "commands/diff/needs.hpp"
#include "commands/parts/share.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

class MappedDiff;

struct SideTally {
  Wide compared_elements = 0;
  Wide elements = 0;

  [[nodiscard]] double coverage() const {
    return elements > 0 ? static_cast<double>(compared_elements / elements) : 1;
  }
};

/// What a part adds to the whole diff's coverage and advice.
struct DiffTally {
  SideTally expected;
  SideTally actual;
  Needs needs;
  /// Of EXPECTED's elements, with the rename that is needed.
  Wide compared_under_advice = 0;
};

/// The pairs of one part of a diff. The first part has those that lack a side, so that it can
/// still find a renamed tensor.
class DiffShare {
 public:
  explicit DiffShare(Share& share) : share_(&share) {}

  [[nodiscard]] Share& share() const { return *share_; }

  /// Removes the other parts' pairs. Those that are reported together stay together: the pairs of
  /// one module under `DiffOptions::depth`, and those that a map makes of the same tensors.
  void take(std::vector<TensorDiff>& pairs, const MappedDiff* mapped, const DiffOptions& options);
  /// Whether `take` removed it.
  [[nodiscard]] bool is_elsewhere(const TensorDiff& pair) const;
  /// Gives the share the places of the report's entries.
  void place(const std::vector<TensorDiff>& entries) const;

  DiffTally tally;

 private:
  Share* share_;
  std::set<std::pair<std::string, std::string>> elsewhere_;
  std::map<std::string, std::int64_t> ranks_;
};

/// As `diff`, for one part: it gives no advice, and leaves the least coverage to `collect`.
[[nodiscard]] DiffResult diff_part(const DiffOperand& expected, const DiffOperand& actual,
                                   DiffOptions options, DiffShare& share);

}  // namespace tenspect
