#pragma once

#include <string>

#include "formats/json/json_collector.hpp"

namespace tenspect {

/// Adds the tensors and the metadata in `node` under `name`, which is empty at the top of a file.
/// It tells each object's dialect; an object of none is a group, whose keys join the name.
void add_json_value(JsonCollector& collector, const std::string& name, const JsonNode& node);

/// Adds `object` if it is of a known dialect; else adds no tensor and returns false.
bool add_known_object(JsonCollector& collector, const std::string& name, const JsonNode& object);

}  // namespace tenspect
