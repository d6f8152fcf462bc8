#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wide.hpp"
#include "commands/map/apply_map.hpp"
#include "tenspect/diff.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

/// EXPECTED under a map. Each result of a rule is compared once, and then reported under the
/// tensors that it was made from.
class MappedDiff {
 public:
  /// `map` and `options` must outlive it.
  MappedDiff(const TensorMap& map, const NamedTensors& expected, const DiffOptions& options);

  /// One for each selected result, named as its first source, and one for each tensor of ACTUAL
  /// that nothing gives. `lone_partner`, if not null, pairs with a lone result whatever its name.
  [[nodiscard]] std::vector<TensorDiff> pairs(const NamedTensors& actual,
                                              const std::vector<std::string>& actual_names,
                                              const NamedTensors::Entry* lone_partner) const;

  [[nodiscard]] const std::vector<MappedTensor>& results() const { return results_; }
  /// The result behind one of the `pairs` that has an expected side.
  [[nodiscard]] const MappedTensor& result_of(const TensorDiff& pair) const;
  [[nodiscard]] Wide compared_in_expected(const std::vector<TensorDiff>& judged) const;

  /// One entry for each tensor of EXPECTED. Of those that were joined, only the ones whose own
  /// values differ fail; one that was split fails if any part does.
  [[nodiscard]] std::vector<TensorDiff> by_source(std::vector<TensorDiff> judged) const;

  void add_notes(std::vector<std::string>& notes) const;

 private:
  [[nodiscard]] bool keeps(const std::string& source, const std::string& target) const;

  const TensorMap* map_;
  const DiffOptions* options_;
  std::vector<MappedTensor> results_;
  /// By the first source's name and the result's.
  std::map<std::pair<std::string_view, std::string_view>, const MappedTensor*> by_names_;
};

}  // namespace tenspect
