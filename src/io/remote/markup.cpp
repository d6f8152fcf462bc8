#include "io/remote/markup.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>
#include <utility>

#include "base/digits.hpp"

namespace tenspect {
namespace {

/// `name` stands between "&" and ";".
std::optional<char> entity_character(std::string_view name) {
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, char>>(
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}});
  for (const auto& [known, character] : kNamed) {
    if (name == known) {
      return character;
    }
  }
  if (!name.starts_with('#')) {
    return std::nullopt;
  }
  const bool is_hexadecimal = name.starts_with("#x");
  name.remove_prefix(is_hexadecimal ? 2 : 1);
  const int code = whole_text_as<int>(name, is_hexadecimal ? 16 : 10).value_or(0);
  return code > 0 && code < 0x80 ? std::optional(static_cast<char>(code)) : std::nullopt;
}

}  // namespace

std::vector<std::string_view> elements_named(std::string_view xml, std::string_view name) {
  const std::string start_tag = fmt::format("<{}>", name);
  const std::string end_tag = fmt::format("</{}>", name);
  std::vector<std::string_view> elements;
  for (std::size_t at = xml.find(start_tag); at != std::string_view::npos;
       at = xml.find(start_tag, at)) {
    const std::size_t start = at + start_tag.size();
    at = xml.find(end_tag, start);
    if (at != std::string_view::npos) {
      elements.push_back(xml.substr(start, at - start));
    }
  }
  return elements;
}

std::string element_text(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> elements = elements_named(xml, name);
  return elements.empty() ? "" : without_entities(elements.front());
}

std::string without_entities(std::string_view text) {
  constexpr std::size_t kLongestEntity = 8;
  std::string plain;
  while (!text.empty()) {
    const std::size_t end = text[0] == '&' ? text.substr(0, kLongestEntity).find(';') : text.npos;
    const std::optional<char> character =
        end == text.npos ? std::nullopt : entity_character(text.substr(1, end - 1));
    plain += character.value_or(text[0]);
    text.remove_prefix(character ? end + 1 : 1);
  }
  return plain;
}

}  // namespace tenspect
