#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json_tree.hpp"
#include "base/json_writer.hpp"

namespace tenspect {

/// The value at a path of keys such as "part.index", or null.
[[nodiscard]] const JsonTree* find_member(const JsonTree& tree, std::string_view path);

// These throw `Error` if there is no such value.
[[nodiscard]] const JsonTree& member_at(const JsonTree& tree, std::string_view path);
[[nodiscard]] double number_at(const JsonTree& tree, std::string_view path);
[[nodiscard]] bool boolean_at(const JsonTree& tree, std::string_view path);

/// Also reads the strings that `JsonWriter` gives for what is not finite.
[[nodiscard]] double number_of(const JsonTree& value);

/// Gives `object` the members that `write` writes, each in place of any of its key.
void set_members(JsonTree& object, const std::function<void(JsonWriter&)>& write);

void write_tree(JsonWriter& json, const JsonTree& tree);
/// As one line of JSON.
[[nodiscard]] std::string text_of(const JsonTree& tree);

}  // namespace tenspect
