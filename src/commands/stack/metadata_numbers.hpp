#pragma once

#include <optional>
#include <string>

#include "tenspect/metadata.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// Readers list some of an item's numbers as metadata. These make tensors of them, with an inferred
// dtype and `file` as their provenance; they give nothing for any other value.

/// A Python number, or a flat list of them, such as the label in `{"image": tensor, "label": 3}`.
[[nodiscard]] std::optional<Tensor> python_numbers(const MetadataValue& value,
                                                   const std::string& file);

/// JSON's `null`, "NaN", "Infinity" or "-Infinity", as a float64 scalar.
[[nodiscard]] std::optional<Tensor> json_non_finite(const MetadataValue& value,
                                                    const std::string& file);

}  // namespace tenspect
