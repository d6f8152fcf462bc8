#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

// As much of XML as S3's answers and a web server's index use.

/// What stands between each `<name>` and its `</name>`. Such elements do not nest.
[[nodiscard]] std::vector<std::string_view> elements_named(std::string_view xml,
                                                           std::string_view name);
/// The text of the first of them; empty if there is none.
[[nodiscard]] std::string element_text(std::string_view xml, std::string_view name);
/// Decodes XML's five named entities, and the numbered ones of ASCII.
[[nodiscard]] std::string without_entities(std::string_view text);

}  // namespace tenspect
