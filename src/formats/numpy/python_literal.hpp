#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

/// The part of Python's literal syntax that a .npy header uses.
struct PythonLiteral {
  enum class Kind : std::uint8_t { Bool, Integer, Text, Tuple, List, Dict };

  Kind kind = Kind::Integer;
  /// An integer, or 0 or 1.
  std::int64_t number = 0;
  /// UTF-8, with escapes resolved.
  std::string text;
  /// A dict's keys and values alternate.
  std::vector<PythonLiteral> items;
};

enum class LiteralEncoding : std::uint8_t { Latin1, Utf8 };

/// Throws `Error` unless `text` is one literal, with only padding after it.
[[nodiscard]] PythonLiteral parse_python_literal(std::string_view text, LiteralEncoding encoding);

}  // namespace tenspect
