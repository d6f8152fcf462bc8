#include "commands/inspect/inspect_share.hpp"

#include <unordered_map>
#include <utility>

namespace tenspect {

Inspection take_share(Inspection& inspection, SortKey order, Share& share) {
  for (const TensorFile& file : inspection.selections) {
    share.identify(file.tensors);
  }
  share.rank_errors(inspection.errors);
  Inspection whole;
  std::vector<std::int64_t> work_bytes;
  for (const InspectedTensor& each : inspection.tensors) {
    whole.tensors.push_back({.input = each.input, .entry = each.entry, .storage = each.storage});
    share.list(each.tensor().provenance().file, each.name());
    work_bytes.push_back(each.view().size_bytes());
  }
  sort_tensors(whole, order);
  const std::vector<bool> is_mine = share.divide(work_bytes);
  std::vector<InspectedTensor> mine;
  for (std::size_t i = 0; i < is_mine.size(); ++i) {
    if (is_mine[i]) {
      mine.push_back(std::move(inspection.tensors[i]));
    }
  }
  inspection.tensors = std::move(mine);
  return whole;
}

void place_share(const Inspection& inspection, const Inspection& whole, SortKey order,
                 Share& share) {
  share.rank_errors(inspection.errors);
  std::unordered_map<const NamedTensors::Entry*, std::int64_t> ranks;
  for (const InspectedTensor& each : whole.tensors) {
    ranks.emplace(each.entry, std::ssize(ranks));
  }
  for (const InspectedTensor& each : inspection.tensors) {
    share.places.push_back(
        {ranks.at(each.entry), is_statistic(order) ? sort_score(each, order) : 0});
  }
}

}  // namespace tenspect
