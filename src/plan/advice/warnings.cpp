#include "plan/advice/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "layout/overlap.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

Shape extents_over_one(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// A permutation of `from` that differs from `to` in unit axes at most. Axes of equal extent keep
/// their order, as height and width do from [224, 224, 3] to [3, 224, 224].
AxisOrder permutation_towards(const Shape& from, Shape to) {
  while (to.size() > from.size()) {
    to.erase(std::find(to.begin(), to.end(), 1));
  }
  to.insert(to.begin(), from.size() - to.size(), 1);
  AxisOrder unused = row_major_order(from.size());
  AxisOrder axes;
  for (const std::int64_t extent : to) {
    const auto match = std::find_if(unused.begin(), unused.end(),
                                    [&](std::size_t axis) { return from[axis] == extent; });
    axes.push_back(*match);
    unused.erase(match);
  }
  return axes;
}

std::optional<std::string> permutation_warning(const PlannedChain& planned, std::size_t index) {
  const Step& step = planned.chain.steps[index];
  const Layout& from = planned.before(index).layout;
  const Shape& to = planned.outcomes[index].result.layout.shape();
  // Where only unit axes move, reshaping and permuting agree.
  const Shape before = extents_over_one(from.shape());
  const Shape after = extents_over_one(to);
  if (step.kind != OpKind::Reshape || from.element_count() == 0 || before == after ||
      !std::is_permutation(after.begin(), after.end(), before.begin(), before.end())) {
    return std::nullopt;
  }
  const AxisOrder axes = permutation_towards(from.shape(), to);
  std::string advice = call_text(planned.chain.rules == Rules::NumPy ? "transpose" : "permute",
                                 Shape(axes.begin(), axes.end()));
  if (from.permuted(axes).shape() != to) {
    advice += "." + call_text("reshape", to);
  }
  return fmt::format(
      "{} does not move axes: it pours the elements of {} into {} in the same order. "
      "To move the axes, use {}.",
      step.text, list_text(from.shape()), list_text(to), advice);
}

std::optional<std::string> overlap_warning(const PlannedChain& planned, std::size_t index) {
  const Overlap overlap = overlap_of(planned.outcomes[index].result.layout);
  if (overlap == Overlap::None) {
    return std::nullopt;
  }
  const bool is_inherited = overlap_of(planned.before(index).layout) != Overlap::None;
  if (is_inherited && index > 0) {
    return std::nullopt;
  }
  return fmt::format(
      "{} gives a view whose elements {}overlap{}: a write to one can change others. "
      "Copy it before writing in place.",
      planned.chain.steps[index].text, overlap == Overlap::Some ? "" : "may ",
      is_inherited ? ", like the input's" : "");
}

std::optional<std::string> contiguous_warning(const PlannedChain& planned, std::size_t index) {
  const Step& step = planned.chain.steps[index];
  if (step.kind != OpKind::Contiguous || planned.outcomes[index].copies.empty()) {
    return std::nullopt;
  }
  const auto later = std::span(planned.chain.steps).subspan(index + 1);
  const auto view = std::find_if(later.begin(), later.end(),
                                 [](const Step& each) { return each.has_move<ReshapeMove>(); });
  if (view == later.end() || reads_storage(later)) {
    return std::nullopt;
  }
  const auto without = plan_steps(planned.before(index), later, planned.chain.rules);
  for (std::size_t offset = 0; offset < later.size(); ++offset) {
    if (without[offset].copies.size() > planned.outcomes[index + 1 + offset].copies.size()) {
      return std::nullopt;
    }
  }
  const PlannedStep& viewed = without[static_cast<std::size_t>(view - later.begin())];
  if (!viewed.copies.empty()) {
    return fmt::format("{} is not needed: {} copies with it or without it.", step.text, view->text);
  }
  return fmt::format("{} is not needed: without that copy, {} is still a view, with strides {}.",
                     step.text, view->text, list_text(viewed.result.layout.strides()));
}

struct WarningRule {
  WarningKind kind;
  std::string_view name;
  std::optional<std::string> (*check)(const PlannedChain&, std::size_t step);
};

constexpr std::array<WarningRule, 3> kWarningRules{{
    {WarningKind::ReshapeIsNotPermute, "reshape_is_not_permute", permutation_warning},
    {WarningKind::Overlap, "overlap", overlap_warning},
    {WarningKind::NeedlessContiguous, "needless_contiguous", contiguous_warning},
}};

}  // namespace

std::string_view name_of(WarningKind kind) {
  return kWarningRules.at(static_cast<std::size_t>(kind)).name;
}

std::vector<Warning> warnings_about(const PlannedChain& planned) {
  std::vector<Warning> warnings;
  for (std::size_t step = 0; step < planned.outcomes.size(); ++step) {
    for (const WarningRule& rule : kWarningRules) {
      if (auto message = rule.check(planned, step)) {
        warnings.push_back({rule.kind, step, std::move(*message)});
      }
    }
  }
  return warnings;
}

}  // namespace tenspect
