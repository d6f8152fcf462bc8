#include "tenspect/reshape.hpp"

#include <array>
#include <optional>

#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Neighbouring axes that step through storage as one axis would.
struct EvenRun {
  std::int64_t count = 1;
  std::int64_t stride = 1;
};

/// The stride that continues `run` outwards, unless it overflows; no axis longer than 1 has such.
std::optional<std::int64_t> stride_after(const EvenRun& run) {
  std::int64_t stride = 0;
  if (__builtin_mul_overflow(run.count, run.stride, &stride)) {
    return std::nullopt;
  }
  return stride;
}

/// Innermost first. A unit axis never ends a run, whatever its stride.
std::vector<EvenRun> even_runs(const Layout& layout) {
  std::vector<EvenRun> runs{{1, layout.rank() == 0 ? 1 : layout.strides().back()}};
  for (std::size_t axis = layout.rank(); axis-- > 0;) {
    const EvenRun next{layout.shape()[axis], layout.strides()[axis]};
    if (next.count == 1 || stride_after(runs.back()) == next.stride) {
      runs.back().count *= next.count;
    } else {
      runs.push_back(next);
    }
  }
  return runs;
}

}  // namespace

std::string_view name_of(const ReshapeAction& action) {
  static constexpr std::array<std::string_view, 3> kNames{"NoChange", "UpdateStrides", "Recompute"};
  return kNames.at(action.index());
}

ReshapeAction plan_reshape(const Layout& from, const Shape& shape) {
  const Shape to = resolve_shape(shape, from.element_count());
  if (to == from.shape()) {
    return NoChange{};
  }
  if (from.element_count() == 0) {
    return UpdateStrides{Layout::contiguous(to).strides()};
  }
  // A view exists exactly when the new axes, taken in order, split each run with nothing left.
  Strides strides(to.size());
  std::size_t unplaced = to.size();
  for (const EvenRun& run : even_runs(from)) {
    EvenRun placed{1, run.stride};
    while (unplaced > 0 && (placed.count < run.count || to[unplaced - 1] == 1)) {
      --unplaced;
      strides[unplaced] = stride_after(placed).value_or(run.stride);
      placed.count *= to[unplaced];
    }
    if (placed.count != run.count) {
      return Recompute{};
    }
  }
  return UpdateStrides{std::move(strides)};
}

}  // namespace tenspect
