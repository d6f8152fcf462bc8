#pragma once

#include <string>

#include "formats/text/reading.hpp"

namespace tenspect::test {

[[nodiscard]] inline std::string json_reading(const std::string& text) {
  return reading_of("t.json", text);
}

[[nodiscard]] inline std::string repeated_text(const std::string& text, std::size_t count) {
  std::string result;
  for (std::size_t i = 0; i < count; ++i) {
    result += text;
  }
  return result;
}

}  // namespace tenspect::test
