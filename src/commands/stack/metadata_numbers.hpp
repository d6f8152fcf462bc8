#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "commands/stack/file_items.hpp"

namespace tenspect {

// Readers list some of an item's fields as metadata.

/// A Python number, or a flat list of them, such as the label in `{"image": tensor, "label": 3}`,
/// with an inferred dtype and `file` as its provenance. Nothing for any other value.
[[nodiscard]] std::optional<Tensor> python_numbers(const MetadataValue& value,
                                                   const std::string& file);

enum class Spelling : std::uint8_t { Json, Python };

[[nodiscard]] BadValue bad_value_of(std::size_t item, const MetadataValue& value,
                                    Spelling spelling);
/// For a tensor of an `Opaque` dtype.
[[nodiscard]] BadValue bad_value_of(std::size_t item, const Tensor& tensor);

}  // namespace tenspect
