#include "plan/graph/axis_order.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "layout/axis_fusion.hpp"

namespace tenspect {
namespace {

/// On whether two axes should change places.
enum class Vote : std::uint8_t { Abstain, Keep, Swap };

Vote torch_vote(const Shape& shape, std::span<const Strides> operands, std::size_t inner,
                std::size_t outer) {
  for (const Strides& strides : operands) {
    const std::int64_t inside = std::abs(strides[inner]);
    const std::int64_t outside = std::abs(strides[outer]);
    if (inside == 0 || outside == 0) {
      continue;
    }
    if (inside != outside) {
      return inside > outside ? Vote::Swap : Vote::Keep;
    }
    if (shape[inner] > shape[outer]) {
      return Vote::Swap;
    }
  }
  return Vote::Abstain;
}

Vote numpy_vote(const Shape& shape, std::span<const Strides> operands, std::size_t inner,
                std::size_t outer) {
  Vote vote = Vote::Abstain;
  for (const Strides& strides : operands) {
    if (strides[inner] != 0 && strides[outer] != 0 && shape[inner] != 1 && shape[outer] != 1) {
      if (std::abs(strides[inner]) <= std::abs(strides[outer])) {
        return Vote::Keep;
      }
      vote = Vote::Swap;
    }
  }
  return vote;
}

/// NumPy's insertion sort. `vote_on` gets an axis, and one that stands before it.
template <class VoteOn>
AxisOrder sorted_by_votes(AxisOrder axes, const VoteOn& vote_on) {
  for (auto next = axes.begin(); next != axes.end(); ++next) {
    auto place = next;
    for (auto other = next; other != axes.begin();) {
      const Vote vote = vote_on(*next, *--other);
      if (vote == Vote::Keep) {
        break;
      }
      place = vote == Vote::Swap ? other : place;
    }
    std::rotate(place, next, next + 1);
  }
  return axes;
}

}  // namespace

AxisOrder row_major_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder column_major_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

AxisOrder channels_last_order(std::size_t rank) {
  AxisOrder order = row_major_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder inverse_of(const AxisOrder& order) {
  AxisOrder inverse(order.size());
  for (std::size_t place = 0; place < order.size(); ++place) {
    inverse[order[place]] = place;
  }
  return inverse;
}

Layout dense_layout(const Shape& shape, const AxisOrder& order) {
  Shape stored;
  for (const std::size_t axis : order) {
    stored.push_back(shape[axis]);
  }
  return Layout::contiguous(std::move(stored)).permuted(inverse_of(order));
}

bool is_dense(const Layout& layout) {
  return layout.is_contiguous() ||
         layout.permuted(axes_by_stride(layout.strides())).is_contiguous();
}

// Abstentions make these no strict orders, so `std::sort` cannot do them. All are insertion sorts
// which look past an axis on which every operand abstains.

AxisOrder torch_operand_order(const Shape& shape, std::span<const Strides> operands) {
  AxisOrder inner_first = column_major_order(shape.size());
  for (std::size_t next = 1; next < inner_first.size(); ++next) {
    std::size_t place = next;
    for (std::size_t other = next; other-- > 0;) {
      const Vote vote = torch_vote(shape, operands, inner_first[other], inner_first[place]);
      if (vote == Vote::Keep) {
        break;
      }
      if (vote == Vote::Swap) {
        std::swap(inner_first[other], inner_first[place]);
        place = other;
      }
    }
  }
  return {inner_first.rbegin(), inner_first.rend()};
}

AxisOrder numpy_operand_order(const Shape& shape, std::span<const Strides> operands) {
  const AxisOrder inner_first =
      sorted_by_votes(column_major_order(shape.size()), [&](std::size_t outer, std::size_t inner) {
        return numpy_vote(shape, operands, inner, outer);
      });
  return {inner_first.rbegin(), inner_first.rend()};
}

AxisOrder numpy_joined_order(std::span<const Layout> parts) {
  const auto vote_on = [&](std::size_t inner, std::size_t outer) {
    Vote vote = Vote::Abstain;
    for (const Layout& part : parts) {
      if (vote != Vote::Keep && part.shape()[inner] != 1 && part.shape()[outer] != 1) {
        const bool is_sorted = std::abs(part.strides()[inner]) <= std::abs(part.strides()[outer]);
        vote = is_sorted ? Vote::Keep : Vote::Swap;
      }
    }
    return vote;
  };
  return sorted_by_votes(row_major_order(parts.front().rank()), vote_on);
}

}  // namespace tenspect
