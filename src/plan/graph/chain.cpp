#include "plan/graph/chain.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Whether the two are equal but for the strides of unit axes, along which nothing steps.
bool reads_alike(const Layout& left, const Layout& right) {
  if (left.shape() != right.shape() || left.offset() != right.offset()) {
    return false;
  }
  for (std::size_t axis = 0; axis < left.rank(); ++axis) {
    if (left.shape()[axis] != 1 && left.strides()[axis] != right.strides()[axis]) {
      return false;
    }
  }
  return true;
}

/// PyTorch works out a view's strides afresh even for the same shape.
Layout with_unit_strides_reset(const Layout& layout) {
  if (layout.element_count() == 0 || std::ssize(layout.shape()) == kRankLimit.maximum) {
    return layout;
  }
  // One more unit axis in front changes no other stride, and makes the shapes differ.
  Shape longer = layout.shape();
  longer.insert(longer.begin(), 1);
  const Strides strides = std::get<UpdateStrides>(plan_reshape(layout, longer)).strides;
  return {layout.shape(), {strides.begin() + 1, strides.end()}, layout.offset()};
}

Layout retyped(const Layout& layout, std::int64_t from_bytes, std::int64_t to_bytes,
               bool ignores_unit_stride) {
  if (layout.rank() == 0) {
    fail("a scalar cannot be viewed as a dtype of another size");
  }
  Shape shape = layout.shape();
  Strides strides = layout.strides();
  const bool is_exempt = ignores_unit_stride && (shape.back() == 1 || layout.element_count() == 0);
  if (strides.back() != 1 && !is_exempt) {
    fail("a view as a dtype of another size needs a last stride of 1, not {}", strides.back());
  }
  const auto rescaled = [&](std::int64_t elements, std::string_view what) {
    const std::int64_t bytes = checked_multiply(elements, from_bytes);
    if (bytes % to_bytes != 0) {
      fail("{}, {}, is no whole number of {}-byte elements", what, elements, to_bytes);
    }
    return bytes / to_bytes;
  };
  shape.back() = rescaled(shape.back(), "the last extent");
  strides.back() = 1;
  for (std::size_t axis = 0; axis + 1 < strides.size(); ++axis) {
    strides[axis] = rescaled(strides[axis], "a stride");
  }
  return {std::move(shape), std::move(strides), rescaled(layout.offset(), "the offset")};
}

/// Takes the moves of one step in turn.
class StepPlanner {
 public:
  StepPlanner(Placement input, Rules rules) : rules_(rules) { planned_.result = std::move(input); }

  PlannedStep plan(const Step& step) && {
    const Layout input = layout();
    for (; move_ < step.moves.size(); ++move_) {
      std::visit(*this, step.moves[move_]);
    }
    if (!planned_.copies.empty()) {
      planned_.action = Recompute{};
    } else if (!reads_alike(layout(), input) || rewrote_equal_strides_) {
      planned_.action = UpdateStrides{layout().strides()};
    }
    return std::move(planned_);
  }

  void operator()(const ViewMove& move) { layout() = move.apply(layout()); }

  void operator()(const RestrideMove& move) {
    layout() = Layout(move.shape, move.strides, move.offset.value_or(layout().offset()));
    if (layout().storage_end() > planned_.result.storage_elements) {
      fail("it reads up to position {}, outside a storage of {} elements",
           layout().storage_end() - 1, planned_.result.storage_elements);
    }
  }

  void operator()(const ReshapeMove& move) {
    const ReshapeAction action = plan_reshape_under(rules_, layout(), move.shape);
    if (const auto* update = std::get_if<UpdateStrides>(&action)) {
      rewrote_equal_strides_ = move.shape == layout().shape();
      layout() = Layout(move.shape, update->strides, layout().offset());
    } else if (std::holds_alternative<Recompute>(action)) {
      planned_.is_refused = planned_.is_refused || move.on_copy == OnCopy::Refuse;
      copy(Layout::contiguous(layout().shape()));
      layout() = Layout::contiguous(move.shape);
    } else if (rules_ == Rules::Torch) {
      layout() = with_unit_strides_reset(layout());
    }
  }

  void operator()(const DenseMove& move) {
    if (!layout().permuted(move.order).is_contiguous()) {
      copy(dense_layout(layout().shape(), move.order));
    }
  }

  void operator()(const CopyMove& move) { copy(move.layout_for(layout())); }

  void operator()(const RetypeMove& move) {
    const std::int64_t from = packed_bytes(move.from, 1);
    const std::int64_t to = packed_bytes(move.to, 1);
    if (from != to) {
      layout() = retyped(layout(), from, to, move.ignores_unit_stride);
      planned_.result.storage_elements =
          checked_multiply(planned_.result.storage_elements, from) / to;
    }
  }

 private:
  Layout& layout() { return planned_.result.layout; }

  void copy(const Layout& to) {
    planned_.copies.push_back({move_, layout(), layout().permuted(axes_by_stride(to.strides()))});
    planned_.result = Placement::of(to);
  }

  Rules rules_;
  PlannedStep planned_;
  std::size_t move_ = 0;
  /// Burn's verdict on a row-major source is `UpdateStrides` even where nothing changes.
  bool rewrote_equal_strides_ = false;
};

}  // namespace

std::string call_text(std::string_view op, const std::vector<std::int64_t>& integers) {
  const std::string list = list_text(integers);
  return fmt::format("{}({})", op, integers.empty() ? "()" : list.substr(1, list.size() - 2));
}

PlannedStep plan_step(const Placement& input, const Step& step, Rules rules) {
  return StepPlanner(input, rules).plan(step);
}

std::vector<PlannedStep> plan_steps(Placement input, std::span<const Step> steps, Rules rules) {
  std::vector<PlannedStep> outcomes;
  outcomes.reserve(steps.size());
  for (const Step& step : steps) {
    outcomes.push_back(plan_step(input, step, rules));
    input = outcomes.back().result;
  }
  return outcomes;
}

bool reads_storage(std::span<const Step> steps) {
  return std::any_of(steps.begin(), steps.end(),
                     [](const Step& step) { return step.has_move<RestrideMove>(); });
}

}  // namespace tenspect
