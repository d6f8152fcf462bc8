#pragma once

#include <string_view>

namespace tenspect {

/// Advice for a syntax error at `position` in `text`, if it is a mistake that people often make:
/// a phrase in brackets with a space before it. Else empty.
[[nodiscard]] std::string_view advice_on_json_mistake(std::string_view text, const char* position);

}  // namespace tenspect
