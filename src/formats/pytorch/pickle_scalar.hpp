#pragma once

#include <optional>
#include <span>
#include <string>

#include "formats/file_index.hpp"
#include "formats/pytorch/pickle.hpp"
#include "tenspect/metadata.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// A number, text, a class, a path, a device or a date; empty for a container or another object.
/// Bytes, and text or an integer that is too long, give a placeholder such as "<bytes>".
[[nodiscard]] std::optional<MetadataValue> pickled_scalar(PickleValue value);

/// `pickled_scalar` as Python would print it.
[[nodiscard]] std::optional<std::string> pickled_scalar_text(PickleValue value);

/// A bool, an integer within 64 bits, a float, a complex number, a `Decimal` or a NumPy number.
[[nodiscard]] std::optional<Scalar> pickled_number(PickleValue value);

/// A tensor of `numbers`, in the first of bool, int64, uint64, float64 and complex128 that suits
/// them all.
[[nodiscard]] TensorDescriptor describe_numbers(std::span<const Scalar> numbers, Shape shape);

}  // namespace tenspect
