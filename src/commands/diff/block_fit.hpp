#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/compare.hpp"
#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

enum class QuantisedSide : std::uint8_t { Expected, Actual, Both };

/// Two tensors of one shape, as views whose last axis is the one that the blocks run along.
struct QuantisedPair {
  Tensor original;
  /// ACTUAL, if both are quantised.
  Tensor rounded;
  /// Of both sides.
  std::vector<Tensor> steps;
  /// The axis that changed places with the last.
  std::size_t block_axis = 0;
  QuantisedSide side = QuantisedSide::Actual;
  ValueTolerance tolerance;
  /// The most that the quantiser leaves over a tensor.
  double rms_steps = 0;
};

/// The sum of the one or two `steps` in `box`.
void read_steps(std::span<const Tensor> steps, const Box& box, std::span<float> out);

struct WrongPatches {
  /// Of the values in them that differ.
  std::int64_t value_count = 0;
  /// The first few of those, with the axes in their own order.
  std::vector<Index> first;
};

/// A quantiser that searches may leave any one value far off, and a few wrong rows or columns
/// barely move a tensor's rms. But it gives up on no whole block, and on no 8 columns of 32 rows.
/// Takes a pass.
[[nodiscard]] WrongPatches find_wrong_patches(const QuantisedPair& pair);

}  // namespace tenspect
