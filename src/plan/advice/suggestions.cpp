#include "plan/advice/suggestions.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/limits.hpp"
#include "plan/advice/seams.hpp"

namespace tenspect {
namespace {

/// Up to this rank, every order of the input's axes is tried where none can be derived.
constexpr std::size_t kMostAxesToEnumerate = 6;

struct FirstCopy {
  const Move* move;
  Layout before;
};

std::optional<FirstCopy> first_copy(const Chain& chain, const Layout& input) {
  Placement placement = Placement::of(input);
  for (const Step& step : chain.steps) {
    PlannedStep planned = plan_step(placement, step, chain.rules);
    if (!planned.copies.empty()) {
      return FirstCopy{&step.moves[planned.copies.front().move], planned.copies.front().before};
    }
    placement = std::move(planned.result);
  }
  return std::nullopt;
}

/// An order of the input's axes, as groups that must stay together. It starts row-major, and
/// changes only as far as a copy demands.
class InputOrder {
 public:
  explicit InputOrder(Shape shape) : shape_(std::move(shape)) {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      groups_.push_back({axis});
    }
  }

  [[nodiscard]] Layout layout() const {
    AxisOrder order;
    for (const AxisOrder& group : groups_) {
      order.insert(order.end(), group.begin(), group.end());
    }
    return dense_layout(shape_, order);
  }

  /// Removes one cause of `copy`, which was planned from `layout()`. False if no order can.
  bool repair(const FirstCopy& copy) {
    const Layout& before = copy.before;
    const auto* dense = std::get_if<DenseMove>(copy.move);
    const std::vector<Seam> seams =
        dense != nullptr ? seams_of(before, dense->order)
                         : blocking_seams(before, std::get<ReshapeMove>(*copy.move).shape);
    if (!seams.empty()) {
      const auto [outer, inner, elements_inside] = seams.front();
      return join(axis_spanning(before.strides()[outer]),
                  axis_spanning((before.shape()[inner] - 1) * before.strides()[inner]));
    }
    if (dense == nullptr) {
      return false;
    }
    const auto innermost = std::find_if(dense->order.rbegin(), dense->order.rend(),
                                        [&](std::size_t axis) { return before.shape()[axis] > 1; });
    return move_inside(axis_spanning(before.strides()[*innermost]));
  }

 private:
  /// The outermost input axis that a move by `distance` steps along.
  [[nodiscard]] std::optional<std::size_t> axis_spanning(std::int64_t distance) const {
    const Strides strides = layout().strides();
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::int64_t steps = std::abs(distance) / strides[axis];
      if (steps > 0 && steps < shape_[axis]) {
        return axis;
      }
    }
    return std::nullopt;
  }

  bool join(std::optional<std::size_t> outer, std::optional<std::size_t> inner) {
    const auto ending = std::find_if(groups_.begin(), groups_.end(),
                                     [&](const AxisOrder& group) { return group.back() == outer; });
    const auto starting = std::find_if(groups_.begin(), groups_.end(), [&](const AxisOrder& group) {
      return group.front() == inner;
    });
    if (ending == groups_.end() || starting == groups_.end() || ending == starting) {
      return false;
    }
    starting->insert(starting->begin(), ending->begin(), ending->end());
    groups_.erase(ending);
    return true;
  }

  bool move_inside(std::optional<std::size_t> axis) {
    const auto ending = std::find_if(groups_.begin(), groups_.end(),
                                     [&](const AxisOrder& group) { return group.back() == axis; });
    if (ending == groups_.end() || has_innermost_) {
      return false;
    }
    std::rotate(ending, ending + 1, groups_.end());
    has_innermost_ = true;
    return true;
  }

  Shape shape_;
  std::vector<AxisOrder> groups_;
  bool has_innermost_ = false;
};

std::optional<Strides> derived_input_strides(const Chain& chain) {
  InputOrder order(chain.input.layout.shape());
  while (const auto copy = first_copy(chain, order.layout())) {
    if (!order.repair(*copy)) {
      return std::nullopt;
    }
  }
  return order.layout().strides();
}

/// For axes that merge by coincidence, as a diagonal's can, and for Burn's rules.
std::optional<Strides> enumerated_input_strides(const Chain& chain) {
  const Shape& shape = chain.input.layout.shape();
  AxisOrder order = row_major_order(shape.size());
  do {
    const Layout input = dense_layout(shape, order);
    if (!first_copy(chain, input)) {
      return input.strides();
    }
  } while (std::prev_permutation(order.rbegin(), order.rend()));
  return std::nullopt;
}

}  // namespace

Shape nearest_view(const Layout& from, const Shape& wanted, Rules rules) {
  const std::vector<Seam> seams = blocking_seams(from, wanted);
  // An axis of a view may end only where it neither straddles a seam nor is straddled by one.
  std::vector<std::int64_t> edges = trailing_products(wanted);
  for (const Seam& seam : seams) {
    std::erase_if(edges, [&](std::int64_t edge) {
      return edge % seam.elements_inside != 0 && seam.elements_inside % edge != 0;
    });
    edges.push_back(seam.elements_inside);
  }
  if (seams.empty() || std::ssize(edges) > kRankLimit.maximum) {
    return from.shape();
  }
  std::sort(edges.begin(), edges.end(), std::greater<>());
  Shape nearest = edges;
  for (std::size_t axis = 0; axis + 1 < edges.size(); ++axis) {
    nearest[axis] /= edges[axis + 1];
  }
  const bool copies = std::holds_alternative<Recompute>(plan_reshape_under(rules, from, nearest));
  return copies ? from.shape() : nearest;
}

bool are_tied_to_strides(std::span<const Step> steps) {
  const auto changes_width = [](const Move& move) {
    const auto* retype = std::get_if<RetypeMove>(&move);
    return retype != nullptr && packed_bytes(retype->from, 1) != packed_bytes(retype->to, 1);
  };
  return reads_storage(steps) || std::any_of(steps.begin(), steps.end(), [&](const Step& step) {
           return std::any_of(step.moves.begin(), step.moves.end(), changes_width);
         });
}

std::optional<Strides> copy_free_input_strides(const Chain& chain) {
  const bool always_copies =
      std::any_of(chain.steps.begin(), chain.steps.end(),
                  [](const Step& step) { return step.has_move<CopyMove>(); });
  if (always_copies || are_tied_to_strides(chain.steps)) {
    return std::nullopt;
  }
  std::optional<Strides> strides = derived_input_strides(chain);
  if (!strides && chain.input.layout.rank() <= kMostAxesToEnumerate) {
    strides = enumerated_input_strides(chain);
  }
  return strides;
}

}  // namespace tenspect
