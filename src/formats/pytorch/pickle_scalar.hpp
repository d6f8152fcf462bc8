#pragma once

#include <optional>
#include <string>

#include "formats/pytorch/pickle.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// A number, text, a class, a path, a device or a date; empty for a container or another object.
/// Bytes, and text or an integer that is too long, give a placeholder such as "<bytes>".
[[nodiscard]] std::optional<MetadataValue> pickled_scalar(PickleValue value);

/// `pickled_scalar` as Python would print it.
[[nodiscard]] std::optional<std::string> pickled_scalar_text(PickleValue value);

}  // namespace tenspect
