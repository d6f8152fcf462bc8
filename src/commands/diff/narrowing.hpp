#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/diff/rounding.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// Applies `DiffOptions::slice` and `mask` to the pairs of tensors. Throws `Error` if the slice
/// does not fit one, if nothing is left of one, or if the mask fits none.
void narrow_pairs(std::vector<TensorDiff>& pairs, const DiffOptions& options,
                  std::vector<std::string>& notes);

/// Whether a pair of two shapes passes under the mask once one side has the other's shape, as an
/// output does that lacks its batch axis.
[[nodiscard]] bool is_reshaped_under_mask(const TensorDiff& pair, const DiffOptions& options);

/// Those boxes, of one extent, of a pair whose shapes differ. A mask applies to them even if it
/// fits only one side, as when the other is padded to another length.
[[nodiscard]] TensorDiff part_of_pair(const TensorDiff& pair, const Box& in_expected,
                                      const Box& in_actual, const DiffOptions& options);

/// How many elements of the pair's expected side no mask hides.
[[nodiscard]] std::int64_t kept_elements(const TensorDiff& pair);

/// Makes the mean in a `judgement` of the pair, or of a part of it, one over the `kept` elements.
void discount_hidden(const TensorDiff& pair, std::int64_t kept, Judgement& judgement);

}  // namespace tenspect
