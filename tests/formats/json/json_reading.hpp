#pragma once

#include <string>

#include "formats/text/reading.hpp"

namespace tenspect::test {

[[nodiscard]] inline std::string json_reading(const std::string& text) {
  return reading_of("t.json", text);
}

}  // namespace tenspect::test
