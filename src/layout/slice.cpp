#include "layout/slice.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/basic_index.hpp"

namespace tenspect {
namespace {

std::vector<std::string_view> slice_parts(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

[[noreturn]] void fail_slice_item(std::string_view item) {
  fail("cannot read '{}' as an index: write a 64-bit integer, START:STOP:STEP, '...' or None",
       excerpt(item));
}

IndexItem parse_slice_item(std::string_view item) {
  if (item == "..." || item == "\u2026" || item == "Ellipsis") {
    return IndexEllipsis{};
  }
  if (lower_case(item) == "none" || item == "newaxis" || item.ends_with(".newaxis")) {
    return IndexNewAxis{};
  }
  const std::vector<std::string_view> parts = slice_parts(item, ':');
  if (item.empty() || parts.size() > 3) {
    fail_slice_item(item);
  }
  const auto number = [&](std::size_t place) -> std::optional<std::int64_t> {
    if (place >= parts.size() || parts[place].empty() || parts[place] == "None") {
      return std::nullopt;
    }
    const auto value = to_integer(parts[place]);
    if (!value) {
      fail_slice_item(item);
    }
    return value;
  };
  if (parts.size() == 1) {
    return *number(0);
  }
  return IndexRange{number(0), number(1), number(2)};
}

}  // namespace

Layout apply_slice(const Layout& layout, std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) {
    text = trimmed(text.substr(1, text.size() - 2));
  }
  if (text == "()") {
    return layout;
  }
  std::vector<std::string_view> parts = slice_parts(text, ',');
  if (parts.back().empty()) {
    parts.pop_back();
  }
  std::vector<IndexItem> items;
  items.reserve(parts.size());
  for (const std::string_view part : parts) {
    items.push_back(parse_slice_item(part));
  }
  return apply_index(layout, items);
}

}  // namespace tenspect
