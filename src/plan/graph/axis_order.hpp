#pragma once

#include <cstddef>
#include <vector>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Every axis once: a permutation, or the order of axes in storage from the outermost.
using AxisOrder = std::vector<std::size_t>;

[[nodiscard]] AxisOrder row_major_order(std::size_t rank);
[[nodiscard]] AxisOrder column_major_order(std::size_t rank);

/// `shape` with no gaps, its axes stored in `order`.
[[nodiscard]] Layout dense_layout(const Shape& shape, const AxisOrder& order);

/// The order that PyTorch gives a copy under `torch.preserve_format`.
[[nodiscard]] AxisOrder torch_preserved_order(const Layout& layout);
/// The order that NumPy gives a copy under `order="K"`.
[[nodiscard]] AxisOrder numpy_kept_order(const Layout& layout);

}  // namespace tenspect
