#pragma once

#include <string>

#include "formats/numpy/saves.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// Adds an attribute as metadata. One with floats, such as a loss or a scale, is also a plain
/// number or a vector of them, unless it only says what marks a missing value.
void add_attribute(std::string key, MetadataValue value, Saves& saves);

}  // namespace tenspect
