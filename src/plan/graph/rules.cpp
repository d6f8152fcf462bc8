#include "plan/graph/rules.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr std::array<std::string_view, 3> kRulesNames{"torch", "numpy", "burn"};

/// Unlike `Layout::is_contiguous`, this looks at the strides of unit axes too.
bool is_strictly_row_major(const Layout& layout) {
  return layout.strides() == Layout::contiguous(layout.shape()).strides();
}

bool only_adds_leading_unit_axes(const Shape& from, const Shape& to) {
  const auto kept = to.end() - std::ssize(from);
  return std::equal(kept, to.end(), from.begin()) &&
         std::all_of(to.begin(), kept, [](std::int64_t extent) { return extent == 1; });
}

std::optional<std::string_view> burn_split_objection(const Shape& from, const Shape& to) {
  std::size_t axis = 0;
  std::int64_t gathered = 1;
  for (const std::int64_t extent : to) {
    if (extent == 1 || axis == from.size()) {
      continue;
    }
    gathered *= extent;
    if (gathered > from[axis]) {
      return from[axis] == 1 ? "a unit axis in the source defeats its test for a split"
                             : "a higher rank must only add leading unit axes or split axes";
    }
    if (gathered == from[axis]) {
      gathered = 1;
      ++axis;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Rules rules) { return kRulesNames.at(static_cast<std::size_t>(rules)); }

Rules parse_rules(std::string_view name) {
  const auto* found = std::find(kRulesNames.begin(), kRulesNames.end(), name);
  if (found == kRulesNames.end()) {
    fail("unknown rules '{}'; choose torch, numpy or burn", excerpt(name));
  }
  return static_cast<Rules>(found - kRulesNames.begin());
}

std::optional<std::string_view> burn_objection(const Layout& from, const Shape& to) {
  if (is_strictly_row_major(from) || to == from.shape()) {
    return std::nullopt;
  }
  if (to.size() < from.rank()) {
    return "the rank goes down";
  }
  if (to.size() == from.rank()) {
    return "the shape changes at the same rank";
  }
  if (only_adds_leading_unit_axes(from.shape(), to)) {
    return std::nullopt;
  }
  return burn_split_objection(from.shape(), to);
}

ReshapeAction plan_reshape_under(Rules rules, const Layout& from, const Shape& to) {
  ReshapeAction action = plan_reshape(from, to);
  if (rules != Rules::Burn) {
    return action;
  }
  if (is_strictly_row_major(from)) {
    return UpdateStrides{Layout::contiguous(to).strides()};
  }
  return burn_objection(from, to) ? Recompute{} : action;
}

}  // namespace tenspect
