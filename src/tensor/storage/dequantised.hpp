#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "kernels/codes.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// Groups that are listed, and need not be runs, as under GPTQ's activation order.
struct GroupIndex {
  /// Integers: the group of each index along `axis`.
  Tensor groups;
  std::size_t axis = 0;
};

/// What every scheme comes to: `(book[code] - (zero + zero_offset)) * scale + bias`. Scales, zeros
/// and biases are grids with one entry for each group. Any part may itself be computed.
struct Quantised {
  /// Of rank 1 or more.
  Tensor codes;
  Tensor scales;
  /// A group's extent on each axis of the codes. The last group of an axis may be short.
  Shape group;
  std::optional<Tensor> zeros;
  float zero_offset = 0;
  std::optional<Tensor> biases;
  /// The value of each uint8 code, with 16 or 256 entries. If empty, a code is its own value.
  std::vector<float> book;
  ScaleUse scale_use = ScaleUse::Multiply;
  /// Takes the place of `group` on its axis.
  std::optional<GroupIndex> index;
  /// A stored zero that has no one meaning, which fails when it is read.
  std::optional<float> ambiguous_zero;
  /// How far the scheme's quantisers stray, in steps. The rest follows from the parts.
  Rounding rounding = kRoundedToNearest;

  /// A scale that was itself rounded clips the largest values, by up to a step. An error that is
  /// spread evenly over a step has an rms of 0.29; the rest is room for that clipping.
  static inline const Rounding kRoundedToNearest{.most_steps = 1, .rms_steps = 0.35};
  /// GPTQ passes each value's error on to the others in its row, and AWQ clips on purpose. On two
  /// layers of MiniLM, AutoGPTQ left an rms of 0.35 to 0.5 steps and errors of up to 9.2.
  static inline const Rounding kCalibrated{.most_steps = 16, .rms_steps = 0.7};
};

/// The shape of a grid for `shape` in groups of `group`. Throws `Error` unless they are positive.
[[nodiscard]] Shape grid_shape(const Shape& shape, const Shape& group);

/// The group that holds all of `shape`.
[[nodiscard]] Shape whole_group(Shape shape);

/// The float32 values in the shape of the codes, computed when they are read. A grid may have any
/// shape if it has one element. Throws `Error` if the parts do not fit together.
[[nodiscard]] Tensor dequantised(Quantised parts);

/// As `dequantised`, for codes of any rank with one scale, and perhaps one zero point.
[[nodiscard]] Tensor dequantised_per_tensor(const Tensor& codes, Tensor scale,
                                            std::optional<Tensor> zero);

/// For a weight that is stored transposed. The result is row-major, and lazy.
[[nodiscard]] Tensor with_last_axes_swapped(const Tensor& weight);

/// A tensor of GGUF blocks as float32, which still states the blocks' rounding.
[[nodiscard]] Tensor dequantised_blocks(const Tensor& blocks);

}  // namespace tenspect
