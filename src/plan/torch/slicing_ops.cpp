#include <algorithm>
#include <numeric>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

Moves indexing_axis(std::size_t axis, IndexItem item) {
  std::vector<IndexItem> items(axis, IndexRange{});
  items.push_back(item);
  return subscript(std::move(items), Dialect::NumPy);
}

/// Part `i` runs from `edge(i)` up to `edge(i + 1)`, and the last one to the axis's end.
Parts parts_between(std::size_t axis, std::int64_t count,
                    std::function<std::int64_t(std::int64_t)> edge) {
  return {count, [=, edge = std::move(edge)](std::int64_t index) {
            const auto stop = index + 1 < count ? std::optional(edge(index + 1)) : std::nullopt;
            return indexing_axis(axis, IndexRange{edge(index), stop});
          }};
}

Parts parts_starting_at(std::size_t axis, std::vector<std::int64_t> starts) {
  starts.insert(starts.begin(), 0);
  return parts_between(axis, std::ssize(starts), [starts](auto index) { return starts[index]; });
}

Parts parts_of_size(std::size_t axis, std::int64_t count, std::int64_t size) {
  return parts_between(axis, count, [size](std::int64_t index) { return index * size; });
}

std::int64_t positive_count(const OpCall& call, std::string_view parameter) {
  const std::int64_t count = call.integer(parameter);
  if (count < 1) {
    fail("'{}' must be 1 or more, not {}", parameter, count);
  }
  return count;
}

}  // namespace

Moves subscript(std::vector<IndexItem> items, Dialect dialect) {
  for (const IndexItem& item : items) {
    const auto* range = std::get_if<IndexRange>(&item);
    if (range != nullptr && range->step.value_or(1) < 0 && dialect != Dialect::NumPy) {
      fail("PyTorch refuses a negative step; use flip, which copies, or --rules numpy");
    }
  }
  return {ViewMove{
      [items = std::move(items)](const Layout& layout) { return apply_index(layout, items); }}};
}

Moves narrow(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  const std::int64_t extent = call.shape()[axis];
  const std::int64_t given = call.integer("start");
  const std::int64_t start = given < 0 ? given + extent : given;
  const std::int64_t length = call.integer("length");
  if (start < 0 || length < 0 || length > extent - start) {
    fail("a length of {} from index {} does not fit axis {}, which has {}", length, given, axis,
         extent);
  }
  return indexing_axis(axis, IndexRange{start, start + length});
}

Moves select(const OpCall& call) { return indexing_axis(call.axis("dim"), call.integer("index")); }

Parts torch_split(const OpCall& call) {
  const std::size_t axis = call.axis("dim", 0);
  const std::int64_t extent = call.shape()[axis];
  if (!call.value("split_size").is<Sequence>()) {
    const std::int64_t size = extent == 0 ? 1 : positive_count(call, "split_size");
    return parts_of_size(axis, std::max<std::int64_t>(divide_rounding_up(extent, size), 1), size);
  }
  const Shape sizes = call.integers("split_size");
  std::vector<std::int64_t> ends(sizes.size());
  std::partial_sum(sizes.begin(), sizes.end(), ends.begin(), checked_add);
  if (ends.empty() || ends.back() != extent || *std::min_element(sizes.begin(), sizes.end()) < 0) {
    fail("the sizes {} do not add up to axis {}, which has {}", list_text(sizes), axis, extent);
  }
  ends.pop_back();
  return parts_starting_at(axis, std::move(ends));
}

Parts numpy_split(const OpCall& call) {
  Parts parts = array_split(call);
  const std::size_t axis = call.axis("dim", 0);
  if (!call.value("indices_or_sections").is<Sequence>() && call.shape()[axis] % parts.count != 0) {
    fail(
        "axis {} has {}, which gives no {} equal parts; NumPy's split counts parts, and "
        "array_split allows unequal ones",
        axis, call.shape()[axis], parts.count);
  }
  return parts;
}

Parts array_split(const OpCall& call) {
  const std::size_t axis = call.axis("dim", 0);
  if (call.value("indices_or_sections").is<Sequence>()) {
    return parts_starting_at(axis, call.integers("indices_or_sections"));
  }
  const std::int64_t count = positive_count(call, "indices_or_sections");
  return parts_between(axis, count, [count, extent = call.shape()[axis]](std::int64_t index) {
    return index * (extent / count) + std::min(index, extent % count);
  });
}

Parts chunk(const OpCall& call) {
  const std::size_t axis = call.axis("dim", 0);
  const std::int64_t extent = call.shape()[axis];
  const std::int64_t wanted = positive_count(call, "chunks");
  const std::int64_t size = divide_rounding_up(extent, wanted);
  // Equal chunks can use the axis up early, and there are then fewer than were asked for.
  return parts_of_size(axis, size == 0 ? wanted : divide_rounding_up(extent, size), size);
}

Parts unbind(const OpCall& call) {
  const std::size_t axis = call.axis("dim", 0);
  return {call.shape()[axis], [axis](std::int64_t index) { return indexing_axis(axis, index); }};
}

}  // namespace tenspect::op
