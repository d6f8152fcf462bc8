#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tenspect {

/// Something that a file holds besides tensors. `std::monostate` is null.
struct MetadataValue {
  using List = std::vector<MetadataValue>;
  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, List> value;
};

struct MetadataEntry {
  /// Nested keys are joined with ".".
  std::string key;
  MetadataValue value;
};

/// In the file's order.
using Metadata = std::vector<MetadataEntry>;

}  // namespace tenspect
