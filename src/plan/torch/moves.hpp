#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "layout/basic_index.hpp"
#include "plan/graph/chain.hpp"

/// The moves that ops of several files are made of.
namespace tenspect::op {

[[nodiscard]] ViewMove permuting(AxisOrder axes);
/// `x[items]`
[[nodiscard]] ViewMove indexing(std::vector<IndexItem> items);
/// Inserts unit axes, which become `axes`.
[[nodiscard]] ViewMove unsqueezing(AxisOrder axes);
/// To a shape that the input broadcasts to.
[[nodiscard]] ViewMove expanding(Shape to);
/// Drops two axes, and adds a last one along their diagonal.
[[nodiscard]] ViewMove taking_diagonal(std::size_t rows, std::size_t columns, std::int64_t offset);

/// What PyTorch makes of `layout` by `moves`, inside an op.
[[nodiscard]] Layout moved(const Layout& layout, Moves moves);

}  // namespace tenspect::op
