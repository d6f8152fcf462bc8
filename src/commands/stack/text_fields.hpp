#pragma once

#include <optional>
#include <vector>

#include "commands/stack/item_set.hpp"

namespace tenspect {

// Numbers written as text state no dtype, and `[]` states no rank: all of a field's items decide.

/// True for `[]`, `[[], []]` and `torch.tensor([])`, whose dtype is a default and so has no say.
[[nodiscard]] bool holds_no_written_number(const Tensor& tensor);

/// Moves JSON's non-finite `values` to `blocks`, if those hold only written scalars.
void take_non_finite_values(std::vector<BadValue>& values, std::vector<ItemBlock>& blocks);

/// Makes each `[]` a row of length 0 of the other items' rank. Its other extents are those that
/// the other items share, or 0.
void widen_empty_lists(ItemField& field);

/// The dtype that the field's written numbers need, if it has any.
[[nodiscard]] std::optional<DType> inferred_dtype_of(const ItemField& field);

/// Throws an `Error` that names the item if `dtype` would change one of the written integers.
void require_integers_fit(const ItemSet& items, const ItemField& field, DType dtype);

}  // namespace tenspect
