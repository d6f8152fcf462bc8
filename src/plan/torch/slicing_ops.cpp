#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"

namespace tenspect::op {
namespace {

Moves indexing_axis(std::size_t axis, IndexItem item) {
  std::vector<IndexItem> items(axis, IndexRange{});
  items.push_back(item);
  return {indexing(std::move(items))};
}

/// As a slice's bound, it may be left out.
using Edge = std::optional<std::int64_t>;

/// Part `i` runs from `edge(i)` up to `edge(i + 1)`, and the last one to the axis's end.
Parts parts_between(std::size_t axis, std::int64_t count, std::function<Edge(std::int64_t)> edge) {
  return {count, [=, edge = std::move(edge)](std::int64_t index) {
            const Edge stop = index + 1 < count ? edge(index + 1) : std::nullopt;
            return indexing_axis(axis, IndexRange{edge(index), stop});
          }};
}

Parts parts_starting_at(std::size_t axis, std::vector<Edge> starts) {
  starts.insert(starts.begin(), 0);
  return parts_between(axis, std::ssize(starts), [starts](auto index) { return starts[index]; });
}

Parts parts_of_size(std::size_t axis, std::int64_t count, std::int64_t size) {
  return parts_between(axis, count, [size](std::int64_t index) { return index * size; });
}

std::int64_t positive_count(const OpCall& call, std::string_view parameter) {
  // NumPy also takes a count such as `n / 2`.
  const bool is_real = call.is_numpy() && call.value(parameter).is(Kind::Float) &&
                       std::abs(call.real(parameter)) < 0x1p53;
  const std::int64_t count =
      is_real ? static_cast<std::int64_t>(call.real(parameter)) : call.integer(parameter);
  if (count < 1) {
    fail("'{}' must be 1 or more, not {}", parameter, count);
  }
  return count;
}

/// Whether the argument lists sizes or indices, rather than being one number.
bool is_listed(const OpCall& call, std::string_view parameter) {
  const Value given = call.value(parameter);
  return given.is_sequence() || (given.is_tensor() && !call.node_of(given).shape().empty());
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
  const std::size_t axis = call.axis("dim");
  const std::int64_t extent = call.shape()[axis];
  if (call.name() == "split" ? !is_listed(call, "split_size") : call.name() == "unsafe_split") {
    const std::int64_t size =
        extent == 0 && call.integer("split_size") == 0 ? 1 : positive_count(call, "split_size");
    return parts_of_size(axis, std::max<std::int64_t>(divide_rounding_up(extent, size), 1), size);
  }
  const Shape sizes = call.list("split_size");
  std::vector<std::int64_t> ends(sizes.size());
  std::partial_sum(sizes.begin(), sizes.end(), ends.begin(), checked_add);
  if (ends.empty() || ends.back() != extent || *std::min_element(sizes.begin(), sizes.end()) < 0) {
    fail("the sizes {} do not add up to axis {}, which has {}", list_text(sizes), axis, extent);
  }
  ends.pop_back();
  return parts_starting_at(axis, {ends.begin(), ends.end()});
}

Parts array_split(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  if (const Value listed = call.value("indices_or_sections");
      call.is_numpy() && listed.is_sequence()) {
    std::vector<Edge> starts;
    for (const Value item : listed.items()) {
      starts.push_back(item.is_none() ? Edge() : call.integer_of(item));
    }
    return parts_starting_at(axis, std::move(starts));
  }
  if (is_listed(call, "indices_or_sections")) {
    const std::vector<std::int64_t> starts = call.integers("indices_or_sections");
    return parts_starting_at(axis, {starts.begin(), starts.end()});
  }
  const std::int64_t count = positive_count(call, "indices_or_sections");
  return parts_between(axis, count, [count, extent = call.shape()[axis]](std::int64_t index) {
    return index * (extent / count) + std::min(index, extent % count);
  });
}

Parts numpy_split(const OpCall& call) {
  Parts parts = array_split(call);
  const std::size_t axis = call.axis("dim");
  if (!is_listed(call, "indices_or_sections") && call.shape()[axis] % parts.count != 0) {
    fail(
        "axis {} has {}, which gives no {} equal parts; NumPy's split counts parts, and "
        "array_split allows unequal ones",
        axis, call.shape()[axis], parts.count);
  }
  return parts;
}

Parts chunk(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  const std::int64_t extent = call.shape()[axis];
  const std::int64_t wanted = positive_count(call, "chunks");
  const std::int64_t size = divide_rounding_up(extent, wanted);
  // Equal chunks can use the axis up early, and there are then fewer than were asked for.
  return parts_of_size(axis, size == 0 ? wanted : divide_rounding_up(extent, size), size);
}

Parts unbind(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  return {call.shape()[axis], [axis](std::int64_t index) { return indexing_axis(axis, index); }};
}

// clang-format off
constexpr auto kSlicingOps = std::to_array<Op>({
  {"torch,x: narrow", "input dim start length", LayoutRule{OpKind::Slice, narrow}},
  {"torch,x: select", "input dim index", LayoutRule{OpKind::Slice, select}},
  {"torch,x: split unsafe_split",  "input|tensor split_size|split_size_or_sections dim=0", PartsRule{torch_split}},
  {"torch,x: split_with_sizes", "input split_size|split_sizes dim=0", PartsRule{torch_split}},
  {"np: split", "input indices_or_sections dim=0", PartsRule{numpy_split}},
  {"torch,x: tensor_split np: array_split",
   "input indices_or_sections|sections|indices|tensor_indices_or_sections dim=0", PartsRule{array_split}},
  {"torch,x: chunk unsafe_chunk", "input chunks dim=0", PartsRule{chunk}},
  {"torch,x: unbind", "input dim=0", PartsRule{unbind}},
  {"x,a: __iter__", "input * dim=0", PartsRule{unbind}},
  {"np: unstack", "input * dim=0", PartsRule{unbind}},
  {"torch,x,np: hsplit vsplit dsplit", "input indices_or_sections|sections|indices", Shorthand{R"(
least = {'hsplit': 1, 'vsplit': 2, 'dsplit': 3}[name]
if input.ndim < least:
  raise ValueError(f'{name} needs rank {least} or more, not {input.ndim}')
dim = {'hsplit': min(1, input.ndim - 1), 'vsplit': 0, 'dsplit': 2}[name]
if isinstance(indices_or_sections, int) and input.shape[dim] % indices_or_sections:
  raise ValueError(f'axis {dim} of {list(input.shape)} has no {indices_or_sections} equal parts')
return (np.split if library is np else torch.tensor_split)(input, indices_or_sections, dim))"}},
});
// clang-format on

}  // namespace

std::span<const Op> slicing_ops() { return kSlicingOps; }

}  // namespace tenspect::op
