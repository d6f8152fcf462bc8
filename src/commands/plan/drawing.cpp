#include "commands/plan/drawing.hpp"

#include <span>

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

Drawing draw_plan(const Plan& plan) {
  return {input_positions(plan.input.layout(), {}),
          input_positions(plan.result(), plan.copy_sources)};
}

}  // namespace tenspect
