#include "layout/basic_index.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

template <class Kind>
std::size_t count_index_items(std::span<const IndexItem> items) {
  return static_cast<std::size_t>(std::count_if(items.begin(), items.end(), [](const auto& item) {
    return std::holds_alternative<Kind>(item);
  }));
}

Layout keep_range(const Layout& layout, std::size_t axis, const IndexRange& range) {
  const std::int64_t extent = layout.shape()[axis];
  const std::int64_t step = range.step.value_or(1);
  if (step == 0) {
    fail("a slice's step cannot be 0");
  }
  // Going backwards, -1 stands for "before the first element".
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = extent + lowest;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const std::int64_t start = bound(range.start, step > 0 ? lowest : highest);
  const std::int64_t stop = bound(range.stop, step > 0 ? highest : lowest);
  if (step > 0 ? start >= stop : start <= stop) {
    return layout.sliced(axis, std::max<std::int64_t>(start, 0), 0);
  }
  const std::int64_t count = (stop - start + (step > 0 ? -1 : 1)) / step + 1;
  return layout.sliced(axis, start, count, step);
}

}  // namespace

Layout apply_index(const Layout& layout, std::span<const IndexItem> items) {
  const std::size_t named_axes =
      count_index_items<std::int64_t>(items) + count_index_items<IndexRange>(items);
  if (named_axes > layout.rank()) {
    fail("too many indices: {} for shape {}, which has rank {}", named_axes,
         list_text(layout.shape()), layout.rank());
  }
  if (count_index_items<IndexEllipsis>(items) > 1) {
    fail("an index can hold only one '...'");
  }
  Layout result = layout;
  std::size_t axis = 0;
  for (const IndexItem& item : items) {
    if (const auto* index = std::get_if<std::int64_t>(&item)) {
      const std::int64_t extent = result.shape()[axis];
      if (*index < -extent || *index >= extent) {
        fail("index {} is out of range for axis {} of shape {}", *index,
             layout.rank() - (result.rank() - axis), list_text(layout.shape()));
      }
      result = result.selected(axis, *index < 0 ? *index + extent : *index);
    } else if (const auto* range = std::get_if<IndexRange>(&item)) {
      result = keep_range(result, axis++, *range);
    } else if (std::holds_alternative<IndexNewAxis>(item)) {
      result = result.unsqueezed(axis++);
    } else {
      axis += layout.rank() - named_axes;
    }
  }
  return result;
}

}  // namespace tenspect
