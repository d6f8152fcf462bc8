#pragma once

#include <optional>
#include <string_view>

#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// Float or complex.
[[nodiscard]] bool is_inexact(DType dtype);
/// The complex dtype whose halves are `dtype`; a complex one itself.
[[nodiscard]] DType complex_dtype(DType dtype);

/// `torch.name` or `numpy.name`, if that is a dtype.
[[nodiscard]] std::optional<DType> dtype_constant(Library library, std::string_view name);

// These follow the library of `call`.

/// A `dtype` argument: a dtype, a Python type, or one of NumPy's strings.
[[nodiscard]] DType dtype_named(const OpCall& call, Value name);
/// What a tensor made of this Python number gets.
[[nodiscard]] DType dtype_of_number(const OpCall& call, Value number);
[[nodiscard]] DType promoted(const OpCall& call, DType left, DType right);
/// Whether an op in place may store a result of dtype `from` as `to`.
[[nodiscard]] bool can_write(const OpCall& call, DType from, DType to);

// The rules.

[[nodiscard]] DType default_float(const OpCall& call);
/// The first argument's.
[[nodiscard]] DType same_dtype(const OpCall& call);
/// The first argument's, which must be inexact.
[[nodiscard]] DType inexact_dtype(const OpCall& call);
/// The first argument's, which every tensor must share, as in PyTorch's `matmul`.
[[nodiscard]] DType matching_dtype(const OpCall& call);
/// Type promotion over the operands.
[[nodiscard]] DType common_dtype(const OpCall& call);
/// As `common_dtype`, and then from an integer to a float, as `sin` does.
[[nodiscard]] DType float_dtype(const OpCall& call);
/// As `float_dtype`, but NumPy divides all integers in float64.
[[nodiscard]] DType quotient_dtype(const OpCall& call);
/// As `quotient_dtype`, and then from complex to real.
[[nodiscard]] DType magnitude_dtype(const OpCall& call);
/// Integers are summed in 64 bits.
[[nodiscard]] DType sum_dtype(const OpCall& call);

template <DType Fixed>
[[nodiscard]] DType always(const OpCall& /*call*/) {
  return Fixed;
}

}  // namespace tenspect::op
