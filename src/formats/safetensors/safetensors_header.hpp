#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/layout.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// A field is empty if the header lacks it.
struct SafetensorsEntry {
  std::string name;
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<std::vector<std::int64_t>> data_offsets;
};

struct SafetensorsHeader {
  /// In the header's order, repeated names included.
  std::vector<SafetensorsEntry> entries;
  Metadata metadata;
};

/// Throws `Error` if `json` is malformed or a field has the wrong type.
[[nodiscard]] SafetensorsHeader parse_safetensors_header(std::string_view json);

}  // namespace tenspect
