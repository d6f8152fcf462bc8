#include "formats/json/json_node.hpp"

#include <algorithm>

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

bool JsonNode::contains(JsonKind wanted) const {
  return kind == wanted ||
         std::any_of(children.begin(), children.end(),
                     [&](const JsonNode& child) { return child.contains(wanted); });
}

}  // namespace tenspect
