#include "plan/torch/op_table.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect {
namespace {

constexpr Dialect kAnyDialect = Dialect::Any;
constexpr Dialect kTorchOp = Dialect::Torch;
constexpr Dialect kNumPyOp = Dialect::NumPy;

// clang-format off
constexpr auto kOps = std::to_array<Op>({
  {"view view_as", kAnyDialect, "*size|shape|other", OpKind::Reshape, op::view},
  {"reshape reshape_as", kAnyDialect, "*shape|newshape|other order copy", OpKind::Reshape, op::reshape},
  {"flatten", kTorchOp, "start_dim end_dim", OpKind::Reshape, op::torch_flatten},
  {"flatten", kNumPyOp, "order", OpKind::Reshape, op::numpy_flatten},
  {"ravel", kAnyDialect, "order", OpKind::Reshape, op::ravel},
  {"unflatten", kAnyDialect, "dim sizes", OpKind::Reshape, op::unflatten},
  {"squeeze squeeze_", kAnyDialect, "*dim|axis", OpKind::Reshape, op::squeeze},
  {"unsqueeze unsqueeze_ expand_dims", kAnyDialect, "dim|axis", OpKind::Reshape, op::unsqueeze},

  {"permute permute_dims", kAnyDialect, "*dims|axes", OpKind::Reorder, op::permute},
  {"transpose transpose_", kTorchOp, "*axes dim0 dim1", OpKind::Reorder, op::torch_transpose},
  {"transpose", kNumPyOp, "*axes", OpKind::Reorder, op::numpy_transpose},
  {"swapaxes swapdims swap_dims", kTorchOp, "dim0|axis0 dim1|axis1", OpKind::Reorder, op::swap_axes},
  {"swapaxes", kNumPyOp, "dim0|axis1 dim1|axis2", OpKind::Reorder, op::swap_axes},
  {"movedim moveaxis", kAnyDialect, "source destination", OpKind::Reorder, op::move_axes},
  {"T", kAnyDialect, kProperty, OpKind::Reorder, op::reverse_axes},
  {"mT", kAnyDialect, kProperty, OpKind::Reorder, op::swap_last_axes},
  {"matrix_transpose", kAnyDialect, "", OpKind::Reorder, op::swap_last_axes},
  {"t t_", kAnyDialect, "", OpKind::Reorder, op::transpose_matrix},
  {"einsum", kAnyDialect, "equation", OpKind::Reorder, op::einsum},
  {"rearrange Rearrange", kAnyDialect, "pattern **", OpKind::Reorder, op::rearrange},

  {"expand expand_as broadcast_to", kAnyDialect, "*size|shape|other", OpKind::Broadcast, op::expand},
  {"narrow", kAnyDialect, "dim start length", OpKind::Slice, op::narrow},
  {"select", kAnyDialect, "dim index", OpKind::Slice, op::select},
  {"flip", kAnyDialect, "*dims|axis", OpKind::Reverse, op::flip},
  {"diagonal", kAnyDialect, "offset dim1|axis1 dim2|axis2", OpKind::Restride, op::diagonal},
  {"unfold", kAnyDialect, "dimension size step", OpKind::Restride, op::unfold},
  {"sliding_window_view", kAnyDialect, "window_shape axis", OpKind::Restride, op::sliding_windows},
  {"as_strided", kTorchOp, "size stride storage_offset", OpKind::Restride, op::torch_as_strided},
  {"as_strided", kNumPyOp, "shape strides subok writeable", OpKind::Restride, op::numpy_as_strided},

  {"split", kTorchOp, "split_size|split_size_or_sections dim", OpKind::Slice, op::torch_split},
  {"split", kNumPyOp, "indices_or_sections dim|axis", OpKind::Slice, op::numpy_split},
  {"tensor_split array_split", kAnyDialect, "indices_or_sections|sections|indices dim|axis", OpKind::Slice, op::array_split},
  {"chunk", kAnyDialect, "chunks dim", OpKind::Slice, op::chunk},
  {"unbind unstack", kAnyDialect, "dim|axis", OpKind::Slice, op::unbind},

  {"contiguous", kAnyDialect, "memory_format", OpKind::Contiguous, op::contiguous},
  {"ascontiguousarray", kAnyDialect, "", OpKind::Contiguous, op::as_contiguous_array},
  {"asfortranarray", kAnyDialect, "", OpKind::Contiguous, op::as_fortran_array},
  {"clone", kAnyDialect, "memory_format", OpKind::Copy, op::clone},
  {"copy", kAnyDialect, "order", OpKind::Copy, op::numpy_copy},
  {"detach", kAnyDialect, "", OpKind::Reshape, op::alias},
});
// clang-format on

}  // namespace

const Op* find_op(std::string_view name, Dialect dialect) {
  const Op* found = nullptr;
  for (const Op& row : kOps) {
    if (row.names.find(name) == std::string_view::npos) {
      continue;
    }
    const std::vector<std::string_view> names = words_of(row.names);
    if (std::find(names.begin(), names.end(), name) != names.end() &&
        (found == nullptr || row.dialect == dialect)) {
      found = &row;
    }
  }
  return found;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const Op& row : kOps) {
    for (const std::string_view name : words_of(row.names)) {
      if (std::find(names.begin(), names.end(), name) == names.end()) {
        names.emplace_back(name);
      }
    }
  }
  return names;
}

}  // namespace tenspect
