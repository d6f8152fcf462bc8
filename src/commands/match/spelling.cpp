#include "commands/match/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "layout/small_float.hpp"
#include "layout/tiling.hpp"

namespace tenspect::match {
namespace {

/// A digit that moves between two tensors with the same number of elements.
struct Move {
  std::int64_t radix;
  std::int64_t from_stride;
  std::int64_t to_stride;
};

/// From a part to the box that it fills in the whole.
std::vector<Move> moves_into_box(const Embedding& embedding) {
  std::vector<Digit> digits = embedding.digits;
  std::sort(digits.begin(), digits.end(), [](const Digit& left, const Digit& right) {
    return left.whole_stride < right.whole_stride;
  });
  std::vector<Move> moves;
  std::int64_t stride = 1;
  for (const Digit& digit : digits) {
    moves.push_back({digit.radix, digit.part_stride, stride});
    stride *= digit.radix;
  }
  return moves;
}

/// Outermost first, and with neighbours that stay together as one.
std::vector<Move> merged_moves(std::vector<Move> moves) {
  std::sort(moves.begin(), moves.end(), [](const Move& left, const Move& right) {
    return left.from_stride > right.from_stride;
  });
  std::vector<Move> merged;
  for (const Move& move : moves) {
    if (!merged.empty() && merged.back().to_stride == move.radix * move.to_stride) {
      merged.back() = {merged.back().radix * move.radix, move.from_stride, move.to_stride};
    } else {
      merged.push_back(move);
    }
  }
  return merged;
}

/// The moves cut at the axes of `shape`, one for each axis; empty if they cut an axis.
std::optional<std::vector<Move>> moves_by_axis(const std::vector<Move>& merged,
                                               const Shape& shape) {
  const Strides strides = Layout::contiguous(shape).strides();
  std::vector<Move> moves;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto holder = std::find_if(merged.begin(), merged.end(), [&](const Move& move) {
      return strides[axis] % move.from_stride == 0 &&
             move.from_stride * move.radix % (strides[axis] * shape[axis]) == 0;
    });
    if (holder == merged.end()) {
      return std::nullopt;
    }
    moves.push_back(
        {shape[axis], strides[axis], holder->to_stride * (strides[axis] / holder->from_stride)});
  }
  return moves;
}

std::string reshape_text(const Shape& from, const Shape& to) {
  return from == to   ? ""
         : to.empty() ? ".reshape(())"
                      : fmt::format(".reshape({})", fmt::join(to, ", "));
}

std::string permute_text(const std::vector<std::size_t>& order) {
  std::vector<std::size_t> moved;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    if (order[axis] != axis) {
      moved.push_back(axis);
    }
  }
  return order.size() == 2 ? ".t()"
                           : fmt::format(".{}({})", moved.size() == 2 ? "transpose" : "permute",
                                         fmt::join(moved.size() == 2 ? moved : order, ", "));
}

/// At most a reshape, a permutation and a reshape.
std::string rearrangement_text(const Shape& from, std::vector<Move> moves, const Shape& to) {
  moves = merged_moves(std::move(moves));
  if (moves.size() <= 1) {
    // A transposed row or column keeps its order, but is better known as transposed.
    return from.size() == 2 && from != to && to == Shape{from[1], from[0]} &&
                   std::min(from[0], from[1]) == 1
               ? ".t()"
               : reshape_text(from, to);
  }
  moves = moves_by_axis(moves, from).value_or(moves);
  std::vector<std::size_t> order(moves.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return moves[left].to_stride > moves[right].to_stride;
  });
  // Unit axes may go anywhere, so they go where the result has them.
  if (order.size() == to.size()) {
    const auto units = std::stable_partition(
        order.begin(), order.end(), [&](std::size_t axis) { return moves[axis].radix > 1; });
    if (order.end() - units == std::count(to.begin(), to.end(), 1)) {
      std::sort(units, order.end());
      std::vector<std::size_t> placed;
      auto next_long = order.begin();
      auto next_unit = units;
      for (const std::int64_t extent : to) {
        placed.push_back(extent == 1 ? *next_unit++ : *next_long++);
      }
      order = std::move(placed);
    }
  }
  Shape factors;
  Shape permuted;
  for (std::size_t axis = 0; axis < moves.size(); ++axis) {
    factors.push_back(moves[axis].radix);
    permuted.push_back(moves[order[axis]].radix);
  }
  return reshape_text(from, factors) + permute_text(order) + reshape_text(permuted, to);
}

/// A shape for a whole in which each embedding fills a box.
struct Boxed {
  Shape shape;
  std::vector<Box> boxes;
};

std::optional<Boxed> boxes_in(Shape shape, std::span<const Embedding* const> embeddings) {
  Boxed boxed{std::move(shape), {}};
  for (const Embedding* embedding : embeddings) {
    Box box{unravel(embedding->offset, boxed.shape),
            unravel(embedding->position_of(embedding->count() - 1), boxed.shape)};
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
      box.extent[axis] = std::max<std::int64_t>(box.extent[axis] + 1 - box.start[axis], 0);
    }
    if (box.element_count() != embedding->count()) {
      return std::nullopt;
    }
    boxed.boxes.push_back(std::move(box));
  }
  return boxed;
}

/// The whole's own shape if that will do, else that cut where a run starts, else those cuts alone.
std::optional<Boxed> find_boxes(const Shape& shape, std::span<const Embedding* const> embeddings) {
  if (std::optional<Boxed> boxed = boxes_in(shape, embeddings)) {
    return boxed;
  }
  for (const Strides& kept : {Layout::contiguous(shape).strides(), Strides{}}) {
    std::set<std::int64_t, std::greater<>> cuts(kept.begin(), kept.end());
    cuts.insert(1);
    for (const Embedding* embedding : embeddings) {
      for (const Digit& run : embedding->runs()) {
        cuts.insert(run.whole_stride);
      }
    }
    Shape finer;
    std::int64_t above = element_count_of(shape);
    for (const std::int64_t cut : cuts) {
      finer.push_back(above % cut == 0 ? above / cut : 0);
      above = cut;
    }
    if (element_count_of(finer) > 0) {
      if (std::optional<Boxed> boxed = boxes_in(finer, embeddings)) {
        return boxed;
      }
    }
  }
  return std::nullopt;
}

/// Writes nested `cat`, `stack` and `pad` over boxes.
class JoinSpeller {
 public:
  JoinSpeller(const std::vector<JoinedPart>& parts, std::vector<Box> boxes, double fill)
      : parts_(&parts), boxes_(std::move(boxes)), fill_(fill) {
    for (const JoinedPart& part : parts) {
      source_count_ = std::max(source_count_, part.source + 1);
    }
  }

  /// `axes` are those of `region` that its expression has; the others were stacked along.
  [[nodiscard]] std::optional<std::string> spell(const Box& region,
                                                 const std::vector<std::size_t>& axes,
                                                 const std::vector<std::size_t>& inside) const {
    const Box bounds = bounds_of(inside);
    if (bounds.extent != region.extent) {
      const std::optional<std::string> inner = spell(bounds, axes, inside);
      return inner ? std::optional(pad_text(*inner, bounds, region, axes)) : std::nullopt;
    }
    if (inside.size() == 1) {
      const JoinedPart& part = (*parts_)[inside.front()];
      Shape shape;
      for (const std::size_t axis : axes) {
        shape.push_back(region.extent[axis]);
      }
      return source_text(part.source) +
             rearrangement_text(part.shape, moves_into_box(part.embedding), shape) +
             part.arithmetic;
    }
    for (std::size_t dim = 0; dim < axes.size(); ++dim) {
      if (const auto groups = groups_along(axes[dim], inside); groups.size() > 1) {
        return join_text(region, axes, dim, groups);
      }
    }
    return std::nullopt;
  }

 private:
  using Groups = std::vector<std::vector<std::size_t>>;

  [[nodiscard]] std::string source_text(std::size_t source) const {
    return source_count_ == 1 ? "x" : fmt::format("x[{}]", source);
  }

  [[nodiscard]] Box bounds_of(const std::vector<std::size_t>& inside) const {
    Box bounds = boxes_[inside.front()];
    for (const std::size_t part : inside) {
      for (std::size_t axis = 0; axis < bounds.start.size(); ++axis) {
        const Box& box = boxes_[part];
        const std::int64_t end =
            std::max(bounds.start[axis] + bounds.extent[axis], box.start[axis] + box.extent[axis]);
        bounds.start[axis] = std::min(bounds.start[axis], box.start[axis]);
        bounds.extent[axis] = end - bounds.start[axis];
      }
    }
    return bounds;
  }

  [[nodiscard]] Groups groups_along(std::size_t axis, std::vector<std::size_t> inside) const {
    std::stable_sort(inside.begin(), inside.end(), [&](std::size_t left, std::size_t right) {
      return boxes_[left].start[axis] < boxes_[right].start[axis];
    });
    Groups groups;
    std::int64_t end = 0;
    for (const std::size_t part : inside) {
      if (boxes_[part].start[axis] >= end) {
        groups.emplace_back();
      }
      groups.back().push_back(part);
      end = std::max(end, boxes_[part].start[axis] + boxes_[part].extent[axis]);
    }
    return groups;
  }

  [[nodiscard]] std::string pad_text(const std::string& inner, const Box& bounds, const Box& region,
                                     const std::vector<std::size_t>& axes) const {
    std::vector<std::int64_t> widths;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const std::int64_t before = bounds.start[*axis] - region.start[*axis];
      widths.insert(widths.end(), {before, region.extent[*axis] - bounds.extent[*axis] - before});
    }
    while (widths.back() == 0 && widths[widths.size() - 2] == 0) {
      widths.resize(widths.size() - 2);
    }
    const std::string value =
        fill_ == 0
            ? ""
            : fmt::format(fmt::runtime(std::isfinite(fill_) ? ", value={}" : ", value=float('{}')"),
                          fill_);
    return fmt::format("F.pad({}, ({}){})", inner, fmt::join(widths, ", "), value);
  }

  [[nodiscard]] std::optional<std::string> join_text(const Box& region,
                                                     std::vector<std::size_t> axes, std::size_t dim,
                                                     const Groups& groups) const {
    const std::size_t axis = axes[dim];
    const bool is_stack = std::ssize(groups) == region.extent[axis] &&
                          (*parts_)[groups.front().front()].shape.size() < axes.size();
    if (is_stack) {
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(dim));
    }
    std::vector<std::string> items;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      Box slot = region;
      slot.start[axis] = boxes_[groups[i].front()].start[axis];
      const std::int64_t end = i + 1 < groups.size() ? boxes_[groups[i + 1].front()].start[axis]
                                                     : region.start[axis] + region.extent[axis];
      slot.extent[axis] = end - slot.start[axis];
      std::optional<std::string> item = spell(slot, axes, groups[i]);
      if (!item) {
        return std::nullopt;
      }
      items.push_back(*std::move(item));
    }
    return fmt::format("torch.{}({}{})", is_stack ? "stack" : "cat", list_of(items),
                       dim == 0 ? "" : fmt::format(", {}", dim));
  }

  /// "x", or a comprehension, where every source is treated alike.
  [[nodiscard]] std::string list_of(const std::vector<std::string>& items) const {
    const std::string ops =
        items.front().substr(std::min(source_text(0).size(), items.front().size()));
    bool is_uniform = items.size() == source_count_;
    for (std::size_t i = 0; is_uniform && i < items.size(); ++i) {
      is_uniform = items[i] == source_text(i) + ops;
    }
    return !is_uniform   ? fmt::format("[{}]", joined(items, ", "))
           : ops.empty() ? "x"
                         : fmt::format("[t{} for t in x]", ops);
  }

  const std::vector<JoinedPart>* parts_;
  std::vector<Box> boxes_;
  double fill_;
  std::size_t source_count_ = 0;
};

std::vector<std::size_t> first_numbers(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

std::optional<std::string> spell_join(const std::vector<JoinedPart>& parts, const Shape& shape,
                                      double fill) {
  std::vector<const Embedding*> embeddings;
  embeddings.reserve(parts.size());
  for (const JoinedPart& part : parts) {
    embeddings.push_back(&part.embedding);
  }
  const std::optional<Boxed> boxed = find_boxes(shape, embeddings);
  if (!boxed) {
    return std::nullopt;
  }
  const std::size_t rank = boxed->shape.size();
  const std::optional<std::string> text =
      JoinSpeller(parts, boxed->boxes, fill)
          .spell({Index(rank), boxed->shape}, first_numbers(rank), first_numbers(parts.size()));
  return text ? std::optional(*text == "x" ? "" : *text + reshape_text(boxed->shape, shape))
              : std::nullopt;
}

std::optional<std::string> spell_slice(const Shape& whole_shape, const Embedding& embedding,
                                       const Shape& part_shape) {
  const std::optional<Boxed> boxed = find_boxes(whole_shape, std::vector{&embedding});
  if (!boxed) {
    return std::nullopt;
  }
  const Box& box = boxed->boxes.front();
  std::vector<std::string> ranges;
  Shape shape;
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    const std::int64_t start = box.start[axis];
    const std::int64_t extent = box.extent[axis];
    if (extent == 1 && boxed->shape[axis] > 1 && box.start.size() > part_shape.size()) {
      ranges.push_back(std::to_string(start));
      continue;
    }
    ranges.push_back(
        fmt::format("{}:{}", start == 0 ? "" : std::to_string(start),
                    start + extent == boxed->shape[axis] ? "" : std::to_string(start + extent)));
    shape.push_back(extent);
  }
  while (!ranges.empty() && ranges.back() == ":") {
    ranges.pop_back();
  }
  std::vector<Move> moves = moves_into_box(embedding);
  for (Move& move : moves) {
    std::swap(move.from_stride, move.to_stride);
  }
  return fmt::format("x{}{}{}", reshape_text(whole_shape, boxed->shape),
                     ranges.empty() ? "" : "[" + joined(ranges, ", ") + "]",
                     rearrangement_text(shape, std::move(moves), part_shape));
}

std::string spell_arithmetic(const Affine& line, DType from, DType to) {
  std::string text;
  if (line.scale != 1) {
    const std::string factor = fmt::format(" * {}", line.scale);
    const std::string divisor = fmt::format(" / {:.15g}", 1 / line.scale);
    text = divisor.size() < factor.size() ? divisor : factor;
  }
  if (line.shift != 0) {
    text += fmt::format(" {} {}", line.shift < 0 ? '-' : '+', std::abs(line.shift));
  }
  if (text.empty() || from == to) {
    return text;
  }
  // A narrow integer would wrap around.
  const bool is_narrow = is_small_float(from) || (!is_real_float(from) && unpacked_width(from) < 4);
  return (to == DType::Float64 ? ".double()" : is_narrow ? ".float()" : "") + text;
}

}  // namespace tenspect::match
