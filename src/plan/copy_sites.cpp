#include "plan/copy_sites.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "base/text.hpp"

namespace tenspect {

std::int64_t bytes_copied_by(const Node& node) {
  std::int64_t bytes = 0;
  for (const PlannedCopy& copy : node.copies) {
    bytes = checked_add(bytes, packed_bytes(node.dtype, copy.source.element_count()));
  }
  return bytes;
}

std::shared_ptr<const ExplainedCopy> explained_copy(const Graph& graph, NodeId id,
                                                    const Explanation& explanation,
                                                    std::string file) {
  const Node& node = graph[id];
  return std::make_shared<const ExplainedCopy>(
      ExplainedCopy{{std::move(file), node.place.line, node.step.text, bytes_copied_by(node),
                     node.action == Action::Refused, joined(explanation.sentences, " "),
                     joined(explanation.cures, " ")},
                    id,
                    op_text(node),
                    graph[node.inputs.front()].layout(),
                    explanation.sentences,
                    explanation.cures});
}

bool CopySites::add(const std::shared_ptr<const ExplainedCopy>& copy) {
  const auto [position, is_new] =
      positions_.try_emplace({copy->file, copy->line, copy->op, copy->is_refused}, sites_.size());
  CopySite& site = is_new ? sites_.emplace_back(CopySite{copy}) : sites_[position->second];
  if (!copy->is_refused && copy->size_bytes > site.example->size_bytes) {
    site.example = copy;
  }
  ++site.times;
  site.bytes = checked_add(site.bytes, copy->size_bytes);
  return is_new;
}

std::vector<CopySite> CopySites::ranked() const {
  std::vector<CopySite> sites = sites_;
  std::stable_sort(sites.begin(), sites.end(), [](const CopySite& left, const CopySite& right) {
    return !right.example->is_refused && (left.example->is_refused || left.bytes > right.bytes);
  });
  return sites;
}

}  // namespace tenspect
