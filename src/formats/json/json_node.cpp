#include "formats/json/json_node.hpp"

#include <algorithm>

#include "formats/text/decimal.hpp"

namespace tenspect {

const JsonNode* JsonNode::find(std::string_view name) const {
  if (kind != JsonKind::Object) {
    return nullptr;
  }
  const auto found = std::find_if(children.begin(), children.end(),
                                  [&](const JsonNode& child) { return child.key == name; });
  return found == children.end() ? nullptr : &*found;
}

const JsonNode* JsonNode::find(std::string_view name, JsonKind wanted) const {
  const JsonNode* member = find(name);
  return member != nullptr && member->kind == wanted ? member : nullptr;
}

const JsonNode* JsonNode::find_given(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const JsonNode* member = find(name); member != nullptr && member->kind != JsonKind::Null) {
      return member;
    }
  }
  return nullptr;
}

const JsonNode* JsonNode::find_other(std::initializer_list<std::string_view> known) const {
  const auto found = std::find_if(children.begin(), children.end(), [&](const JsonNode& child) {
    return std::find(known.begin(), known.end(), child.key) == known.end();
  });
  return found == children.end() ? nullptr : &*found;
}

bool JsonNode::holds_only_nulls() const {
  return kind == JsonKind::Null ||
         (kind == JsonKind::Numbers &&
          numbers.find_first_not_of("[nul,] \t\r\n") == std::string_view::npos);
}

bool JsonNode::holds_quoted_numbers() const {
  if (kind != JsonKind::List) {
    return is_decimal(string) || non_finite_value(string);
  }
  return std::all_of(children.begin(), children.end(), [](const JsonNode& child) {
    return child.kind == JsonKind::Numbers || child.kind == JsonKind::Null ||
           child.holds_quoted_numbers();
  });
}

std::string JsonNode::unquoted() const {
  if (kind != JsonKind::List) {
    return kind == JsonKind::Null ? "null" : string + std::string(numbers);
  }
  std::string text = "[";
  for (const JsonNode& child : children) {
    text.append(text.size() > 1 ? "," : "").append(child.unquoted());
  }
  return text + ']';
}

bool JsonNode::contains(JsonKind wanted) const {
  return kind == wanted ||
         std::any_of(children.begin(), children.end(),
                     [&](const JsonNode& child) { return child.contains(wanted); });
}

}  // namespace tenspect
