#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/json_tree.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

// Parts of Zarr's metadata. Each throws `Error` if a value is not what it asks for.

[[nodiscard]] std::int64_t zarr_integer(const JsonTree& value);
/// Also "NaN", "Infinity" and "-Infinity".
[[nodiscard]] double zarr_real(const JsonTree& value);
[[nodiscard]] Shape zarr_integers(const JsonTree& object, std::string_view key);

/// A codec, a grid or a data type, as either version writes one.
struct ZarrExtension {
  explicit ZarrExtension(const JsonTree& value);

  std::string name;
  const JsonTree* settings;

  [[nodiscard]] const JsonTree& operator[](std::string_view key) const {
    return settings->member(key);
  }
  /// Throws an `Error` of kind `Unsupported` that calls it a `kind`, such as "codec".
  [[noreturn]] void refuse(std::string_view kind, std::string_view condition = {}) const;
};

}  // namespace tenspect
