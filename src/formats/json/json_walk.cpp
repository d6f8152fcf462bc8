#include "formats/json/json_walk.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/stated_tensor.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

constexpr std::array kJsonDialects{
    read_tensor_object,    read_ndarray_object,   read_opencv_matrix,
    read_kserve_tensor,    read_kserve_body,      read_burn_tensor_data,
    read_burn_json_record, read_polygraphy_array, read_polygraphy_results};

/// What only the top of a file can hold.
bool add_top_member(JsonCollector& collector, const JsonNode& member) {
  if (member.key == kJsonMetadataKey && member.kind == JsonKind::Object) {
    collector.add_metadata({}, member);
    return true;
  }
  return (member.key == "instances" || member.key == "predictions") &&
         member.kind == JsonKind::List && read_serving_rows(collector, member.key, member);
}

void add_json_group(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  for (const JsonNode& member : object.children) {
    if (!name.empty() || !add_top_member(collector, member)) {
      add_json_value(collector, collector.name_under(name, member.key), member);
    }
  }
}

bool holds_only_quoted_numbers(const JsonNode& node) {
  return node.kind == JsonKind::List
             ? std::all_of(node.children.begin(), node.children.end(), holds_only_quoted_numbers)
             : is_decimal(node.string);
}

void add_json_list(JsonCollector& collector, const std::string& name, const JsonNode& list) {
  if (list.contains(JsonKind::Object)) {
    for (std::size_t i = 0; i < list.children.size(); ++i) {
      add_json_value(collector, collector.name_under(name, std::to_string(i)), list.children[i]);
    }
  } else if (name.empty()) {
    fail("the list {}", why_not_numbers(list));
  } else if (list.contains(JsonKind::Numbers)) {
    collector.add_tensor(
        name, describe_unreadable("object", {std::ssize(list.children)}, why_not_numbers(list)));
  } else {
    collector.add_metadata(name, list);
    if (holds_only_quoted_numbers(list)) {
      collector.note_once(JsonNote::QuotedNumbers,
                          fmt::format("numbers in quotes, as in \"{}\", are text and were read as "
                                      "metadata; remove the quotes to read them as tensors",
                                      excerpt(name)));
    }
  }
}

void add_json_string(JsonCollector& collector, const std::string& name, const JsonNode& node) {
  if (is_non_finite_word(node.string)) {
    collector.add_tensor(name,
                         describe_numbers(collector.parse(JsonText(node.string), node.string)));
  } else if (name.empty()) {
    fail("holds only {}, and no numbers", node.kind == JsonKind::Null ? "null" : "a JSON string");
  } else {
    collector.add_metadata(name, node);
  }
}

}  // namespace

bool add_known_object(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  const auto reads = [&](const auto read) {
    return in_context({}, name, [&] { return read(collector, name, object); });
  };
  if (std::any_of(kJsonDialects.begin(), kJsonDialects.end(), reads)) {
    return true;
  }
  note_near_tensor_object(collector, object);
  return false;
}

void add_json_value(JsonCollector& collector, const std::string& name, const JsonNode& node) {
  switch (node.kind) {
    case JsonKind::Numbers:
      in_context({}, name, [&] {
        collector.add_tensor(name,
                             describe_numbers(collector.parse(collector.text(), node.numbers)));
      });
      break;
    case JsonKind::Object:
      if (!add_known_object(collector, name, node)) {
        add_json_group(collector, name, node);
      }
      break;
    case JsonKind::List:
      add_json_list(collector, name, node);
      break;
    case JsonKind::Null:
    case JsonKind::String:
      add_json_string(collector, name, node);
      break;
  }
}

}  // namespace tenspect
