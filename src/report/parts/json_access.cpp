#include "report/parts/json_access.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

std::string written_by(const std::function<void(JsonWriter&)>& write) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  write(json);
  return std::string(trimmed(text));
}

}  // namespace

const JsonTree* find_member(const JsonTree& tree, std::string_view path) {
  const JsonTree* value = &tree;
  for (const std::string_view key : words_of(path, '.')) {
    const auto found = std::ranges::find(value->children, key, &JsonTree::key);
    if (found == value->children.end()) {
      return nullptr;
    }
    value = &*found;
  }
  return value;
}

const JsonTree& member_at(const JsonTree& tree, std::string_view path) {
  const JsonTree* const value = find_member(tree, path);
  if (value == nullptr) {
    fail("the report lacks '{}'", path);
  }
  return *value;
}

double number_at(const JsonTree& tree, std::string_view path) {
  return number_of(member_at(tree, path));
}

bool boolean_at(const JsonTree& tree, std::string_view path) {
  return member_at(tree, path).text == "true";
}

double number_of(const JsonTree& value) { return to_double(parse_scalar(value.text)); }

void set_members(JsonTree& object, const std::function<void(JsonWriter&)>& write) {
  const std::string text = written_by([&](JsonWriter& json) {
    write(json.begin_object());
    json.end_object();
  });
  JsonTree members = parse_json_tree(text, "the report");
  for (JsonTree& member : members.children) {
    const auto old = std::ranges::find(object.children, member.key, &JsonTree::key);
    (old == object.children.end() ? object.children.emplace_back() : *old) = std::move(member);
  }
}

void write_tree(JsonWriter& json, const JsonTree& tree) {
  switch (tree.kind) {
    case JsonTree::Kind::Null:
      json.null();
      break;
    case JsonTree::Kind::Boolean:
      json.boolean(tree.text == "true");
      break;
    case JsonTree::Kind::Number:
      json.scalar(parse_scalar(tree.text));
      break;
    case JsonTree::Kind::String:
      json.string(tree.text);
      break;
    case JsonTree::Kind::List:
      json.begin_array();
      for (const JsonTree& item : tree.children) {
        write_tree(json, item);
      }
      json.end_array();
      break;
    case JsonTree::Kind::Object:
      json.begin_object();
      for (const JsonTree& member : tree.children) {
        write_tree(json.key(member.key), member);
      }
      json.end_object();
      break;
  }
}

std::string text_of(const JsonTree& tree) {
  return written_by([&](JsonWriter& json) { write_tree(json, tree); });
}

}  // namespace tenspect
