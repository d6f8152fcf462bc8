#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tenspect {

/// The first `depth` parts of `name`, which end at dots and slashes. The slash that starts many
/// ONNX names ends no part.
[[nodiscard]] inline std::string_view name_prefix(std::string_view name, std::int64_t depth) {
  std::size_t end = 0;
  for (std::int64_t part = 0; part < depth && end != std::string_view::npos; ++part) {
    end = name.find_first_of("./", end + 1);
  }
  return name.substr(0, end);
}

}  // namespace tenspect
