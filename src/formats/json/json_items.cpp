#include "formats/json/json_items.hpp"

#include "base/fail.hpp"
#include "base/names.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/json_walk.hpp"

namespace tenspect {

void JsonItems::add(const JsonNode& item) {
  if (lists_ == JsonLists::Pairs && item.kind != JsonKind::Object) {
    add_pair(item);
  } else {
    add_field({}, item);
  }
  ++count_;
}

void JsonItems::add_pair(const JsonNode& item) {
  std::vector<JsonNode> split;
  if (item.numbers.starts_with('[')) {
    for (const std::string_view side :
         collector_.text().entries_of(item.numbers, kTensorCountLimit)) {
      split.push_back({.kind = JsonKind::Numbers, .numbers = side});
    }
  } else if (item.kind != JsonKind::List) {
    fail("item {} is not an [input, target] list (drop --pairs)", count_);
  }
  const std::vector<JsonNode>& sides = item.kind == JsonKind::List ? item.children : split;
  if (sides.size() != 2) {
    fail("item {} has length {}, but an [input, target] pair has 2 (drop --pairs)", count_,
         sides.size());
  }
  add_field("input", sides[0]);
  add_field("target", sides[1]);
}

void JsonItems::add_field(const std::string& field, const JsonNode& node) {
  if (node.holds_only_nulls() || is_non_finite_word(node.string)) {
    open_fields_.push_back({count_, field, node});
    return;
  }
  const std::string name = join_name(std::to_string(count_), field);
  if (node.kind != JsonKind::Object) {
    if (node.kind == JsonKind::Numbers && !node.numbers.starts_with('[')) {
      scalar_fields_.insert(field);
    } else if (node.kind == JsonKind::List) {
      text_list_fields_.insert(field);
    }
    add_json_value(collector_, name, node);
  } else if (!add_known_object(collector_, name, node)) {
    for (const JsonNode& member : node.children) {
      add_field(collector_.name_under(field, member.key), member);
    }
  }
}

void JsonItems::finish() {
  for (const OpenField& open : open_fields_) {
    const std::string name = join_name(std::to_string(open.item), open.field);
    const bool is_list = open.node.numbers.starts_with('[');
    if (is_list ? text_list_fields_.contains(open.field) : !scalar_fields_.contains(open.field)) {
      collector_.add_metadata(name, open.node);
    } else if (open.node.kind == JsonKind::Null) {
      add_json_value(collector_, name, {.kind = JsonKind::String, .string = "NaN"});
    } else {
      add_json_value(collector_, name, open.node);
    }
  }
  collector_.index().set_item_count(count_);
}

}  // namespace tenspect
