#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"

namespace tenspect {

/// A small document, such as a spec or a shard index. Members keep their order and a repeated key
/// stays, so its reader decides what that means. Files of tensors have a parser of their own.
struct JsonTree {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, List, Object };

  Kind kind = Kind::Null;
  /// For a member of an object.
  std::string key;
  /// A string's content, or a number or a boolean as it was written.
  std::string text;
  std::vector<JsonTree> children;

  /// For a message: "null", "true", "a number", "an object".
  [[nodiscard]] std::string_view description() const;
  /// The last member with this key, as in Python; a null if there is none.
  [[nodiscard]] const JsonTree& member(std::string_view wanted) const;
};

/// Python's bare `NaN`, `Infinity` and `-Infinity` become strings. Values inside more than
/// `kept_depth` lists and objects are checked and dropped. Throws an `Error` that starts with
/// `subject`, such as "the spec", on bad syntax.
[[nodiscard]] JsonTree parse_json_tree(std::string_view text, std::string_view subject,
                                       std::int64_t kept_depth = kNestingLimit.maximum);

}  // namespace tenspect
