#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Every axis once: a permutation, or the order of axes in storage from the outermost.
using AxisOrder = std::vector<std::size_t>;

[[nodiscard]] AxisOrder row_major_order(std::size_t rank);
[[nodiscard]] AxisOrder column_major_order(std::size_t rank);
/// Axis 1 innermost, and the others in order. For rank 2 or more.
[[nodiscard]] AxisOrder channels_last_order(std::size_t rank);
/// The permutation that undoes `order`.
[[nodiscard]] AxisOrder inverse_of(const AxisOrder& order);

/// `shape` with no gaps, its axes stored in `order`.
[[nodiscard]] Layout dense_layout(const Shape& shape, const AxisOrder& order);
/// Whether some order of the axes has no gaps and no overlap.
[[nodiscard]] bool is_dense(const Layout& layout);

// The order in which each library stores what it computes from `operands`, which have been
// broadcast to `shape`. A stride of 0 has no say.

/// As `TensorIterator` sorts axes: the first operand with an opinion decides.
[[nodiscard]] AxisOrder torch_operand_order(const Shape& shape, std::span<const Strides> operands);
/// As `nditer` sorts axes under `order="K"`: where operands disagree, row-major wins.
[[nodiscard]] AxisOrder numpy_operand_order(const Shape& shape, std::span<const Strides> operands);
/// As `np.concatenate` sorts axes: like `nditer`, but a stride of 0 is the smallest.
[[nodiscard]] AxisOrder numpy_joined_order(std::span<const Layout> parts);

}  // namespace tenspect
