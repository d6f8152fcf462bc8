#pragma once

#include "base/json_writer.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect {

/// As one object of a map's "rules".
void write_rule(JsonWriter& json, const MapRule& rule);

/// Throws `Error` if its names' placeholders disagree, or if it says nothing.
void require_valid(const MapRule& rule);

}  // namespace tenspect
