#pragma once

#include <cstdint>
#include <string_view>

namespace tenspect {

/// What a column's or a key's name says that it holds. It settles only what the values leave open:
/// whether a field that is always empty is unset text or NaN, and whether "1984" is a title.
enum class FieldSense : std::uint8_t { Unknown, Text, Measure };

/// By the words of `name`, in snake case, camel case or plain prose.
[[nodiscard]] FieldSense sense_of_field(std::string_view name);

}  // namespace tenspect
