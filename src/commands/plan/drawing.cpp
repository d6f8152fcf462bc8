#include "commands/plan/drawing.hpp"

#include <span>

#include "base/fail.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::optional<std::vector<std::int64_t>> input_positions(const Layout& layout,
                                                         std::span<const Layout> copy_sources) {
  if (layout.element_count() > kMostDrawnElements) {
    return std::nullopt;
  }
  std::vector<std::int64_t> positions;
  for (std::int64_t element = 0; element < layout.element_count(); ++element) {
    std::int64_t position = layout.position_of(unravel(element, layout.shape()));
    for (auto source = copy_sources.rbegin(); source != copy_sources.rend(); ++source) {
      position = source->position_of(unravel(position, source->shape()));
    }
    positions.push_back(position);
  }
  return positions;
}

}  // namespace

Drawing draw_plan(const Plan::Detail& plan) {
  const Graph& graph = plan.graph;
  const Path path = graph.path_to(plan.outcome);
  std::vector<Layout> copy_sources;
  for (const NodeId id : path.nodes) {
    if (packed_bytes(graph[id].dtype, 256) != packed_bytes(graph[path.origin].dtype, 256)) {
      fail(ErrorKind::BadUsage, "{} changes the size of the elements, so it cannot be drawn",
           graph[id].step.text);
    }
    for (const PlannedCopy& copy : graph[id].copies) {
      copy_sources.push_back(copy.source);
    }
  }
  if (graph[path.origin].action == Action::Compute) {
    fail(ErrorKind::BadUsage, "only layout ops can be drawn, and {} computes new values",
         graph[path.origin].step.text);
  }
  const Layout& input = graph[path.origin].layout();
  const Layout& result = graph[plan.outcome].layout();
  return {input, result, !copy_sources.empty(), input_positions(input, {}),
          input_positions(result, copy_sources)};
}

}  // namespace tenspect
