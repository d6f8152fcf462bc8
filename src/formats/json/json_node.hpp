#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

enum class JsonKind : std::uint8_t {
  Null,
  String,
  /// A number, a bool, or nested lists of them; see `JsonText`.
  Numbers,
  /// Holds a string or an object somewhere.
  List,
  Object,
};

/// A JSON value whose numbers are still text.
struct JsonNode {
  JsonKind kind = JsonKind::Null;
  /// For a member of an object.
  std::string key;
  std::string string;
  /// A part of the file's text.
  std::string_view numbers;
  std::vector<JsonNode> children;

  /// The member under `name`; null if there is none, or if this is not an object.
  [[nodiscard]] const JsonNode* find(std::string_view name) const;
  /// As `find`, but also null if the member is of another kind.
  [[nodiscard]] const JsonNode* find(std::string_view name, JsonKind wanted) const;
  /// The first member that has one of `names` and is not JSON's null, or null.
  [[nodiscard]] const JsonNode* find_given(std::initializer_list<std::string_view> names) const;
  /// The first member whose key is not one of `known`, or null.
  [[nodiscard]] const JsonNode* find_other(std::initializer_list<std::string_view> known) const;
  /// Whether this is null, or lists that hold nothing else, such as `[]`.
  [[nodiscard]] bool holds_only_nulls() const;
  /// Whether this is a number in quotes, or lists of them, perhaps among bare ones and nulls.
  [[nodiscard]] bool holds_quoted_numbers() const;
  /// The text of such a value, without the quotes.
  [[nodiscard]] std::string unquoted() const;
  /// Whether this is of the kind, or holds such a value at any depth.
  [[nodiscard]] bool contains(JsonKind wanted) const;
};

}  // namespace tenspect
