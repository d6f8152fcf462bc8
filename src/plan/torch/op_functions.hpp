#pragma once

#include <vector>

#include "layout/basic_index.hpp"
#include "plan/torch/op_call.hpp"

/// What the rows of op_table.cpp point to.
namespace tenspect::op {

// reshaping_ops.cpp
Moves view(const OpCall& call);
Moves reshape(const OpCall& call);
Moves torch_flatten(const OpCall& call);
Moves numpy_flatten(const OpCall& call);
Moves ravel(const OpCall& call);
Moves unflatten(const OpCall& call);
Moves squeeze(const OpCall& call);
Moves unsqueeze(const OpCall& call);

// reordering_ops.cpp
Moves permute(const OpCall& call);
Moves torch_transpose(const OpCall& call);
Moves numpy_transpose(const OpCall& call);
Moves swap_axes(const OpCall& call);
Moves move_axes(const OpCall& call);
Moves reverse_axes(const OpCall& call);
Moves swap_last_axes(const OpCall& call);
Moves transpose_matrix(const OpCall& call);
Moves einsum(const OpCall& call);
[[nodiscard]] ViewMove permuting(AxisOrder axes);

// rearrange.cpp
Moves rearrange(const OpCall& call);

// striding_ops.cpp
Moves expand(const OpCall& call);
Moves flip(const OpCall& call);
Moves diagonal(const OpCall& call);
Moves unfold(const OpCall& call);
Moves sliding_windows(const OpCall& call);
Moves torch_as_strided(const OpCall& call);
Moves numpy_as_strided(const OpCall& call);

// slicing_ops.cpp
Moves narrow(const OpCall& call);
Moves select(const OpCall& call);
Parts torch_split(const OpCall& call);
Parts numpy_split(const OpCall& call);
Parts array_split(const OpCall& call);
Parts chunk(const OpCall& call);
Parts unbind(const OpCall& call);
/// `x[items]`
[[nodiscard]] Moves subscript(std::vector<IndexItem> items, Dialect dialect);

// copying_ops.cpp
Moves contiguous(const OpCall& call);
Moves as_contiguous_array(const OpCall& call);
Moves as_fortran_array(const OpCall& call);
Moves clone(const OpCall& call);
Moves numpy_copy(const OpCall& call);
Moves alias(const OpCall& call);
[[nodiscard]] AxisOrder row_major_order_for(const Layout& layout);

}  // namespace tenspect::op
