#include "commands/map/map_file.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "commands/map/name_pattern.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/output_file.hpp"
#include "io/store.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kMapVersion = 1;

using JsonKind = JsonTree::Kind;

void require_kind(const JsonTree& value, JsonKind kind, std::string_view what,
                  std::string_view wanted) {
  if (value.kind != kind) {
    fail("{} is {}, not {}", what, value.description(), wanted);
  }
}

/// A misspelt or repeated key would otherwise change a conversion silently.
void require_keys(const JsonTree& object, std::set<std::string> allowed,
                  std::initializer_list<const char*> required) {
  const std::vector<std::string> names(allowed.begin(), allowed.end());
  for (const JsonTree& member : object.children) {
    if (allowed.erase(member.key) == 0) {
      fail("the key '{}' is unknown or repeated (the keys are {})", excerpt(member.key),
           joined(names, ", "));
    }
  }
  for (const char* key : required) {
    if (allowed.contains(key)) {
      fail("the key '{}' is missing", key);
    }
  }
}

MapRule rule_from(const JsonTree& object) {
  require_kind(object, JsonKind::Object, "it", "an object");
  require_keys(object, {"from", "to", "ops", "comment"}, {"from", "to"});
  MapRule rule;
  for (const JsonTree& member : object.children) {
    if (member.kind == JsonKind::Null || member.key == "comment") {
      continue;
    }
    if (member.key == "from" && member.kind == JsonKind::List) {
      for (const JsonTree& name : member.children) {
        require_kind(name, JsonKind::String, "a name in 'from'", "a string");
        rule.from.push_back(name.text);
      }
      rule.is_list_of_one = rule.from.size() == 1;
      continue;
    }
    require_kind(member, JsonKind::String, "'" + member.key + "'", "a string");
    if (member.key == "from") {
      rule.from = {member.text};
    } else if (member.key == "to") {
      rule.to = member.text;
    } else {
      rule.ops = trimmed(member.text);
    }
  }
  require_valid(rule);
  return rule;
}

const JsonTree* member_of(const JsonTree& object, std::string_view key) {
  const auto found = std::find_if(object.children.begin(), object.children.end(),
                                  [&](const JsonTree& member) { return member.key == key; });
  return found == object.children.end() ? nullptr : &*found;
}

}  // namespace

void require_valid(const MapRule& rule) {
  if (rule.from.empty() && !rule.to) {
    fail("it names no tensor");
  }
  if (!rule.ops.empty() && (rule.from.empty() || !rule.to)) {
    fail("it has ops, but no partner");
  }
  if (rule.takes_list() && rule.to && rule.ops.empty()) {
    fail("a list needs ops that join it, such as torch.cat(x)");
  }
  const std::set<std::string> bound =
      NamePattern(rule.from.empty() ? *rule.to : rule.from.front()).placeholders();
  for (const std::string& name : rule.from) {
    if (NamePattern(name).placeholders() != bound) {
      fail("'{}' and '{}' have different placeholders", excerpt(rule.from.front()), excerpt(name));
    }
  }
  for (const std::string& name : NamePattern(rule.to.value_or("")).placeholders()) {
    if (!bound.contains(name)) {
      fail("'to' has the placeholder {{{}}}, and 'from' does not", excerpt(name));
    }
  }
}

TensorMap TensorMap::parse(std::string_view json) {
  const JsonTree root = parse_json_tree(json, "the map");
  require_kind(root, JsonKind::Object, "the map", "an object with 'version' and 'rules'");
  // Before the keys, which a later version may add to.
  if (const JsonTree* version = member_of(root, "version");
      version != nullptr &&
      (version->kind != JsonKind::Number || to_integer(version->text) != kMapVersion)) {
    fail(ErrorKind::Unsupported, "the map's version is '{}', and this release reads the number {}",
         excerpt(version->text), kMapVersion);
  }
  require_keys(root, {"version", "rules", "comment"}, {"version", "rules"});
  const JsonTree& rules = *member_of(root, "rules");
  require_kind(rules, JsonKind::List, "'rules'", "a list");
  TensorMap map;
  for (const JsonTree& rule : rules.children) {
    map.rules.push_back(in_context({}, fmt::format("rule {}", map.rules.size() + 1),
                                   [&] { return rule_from(rule); }));
  }
  return map;
}

TensorMap TensorMap::read(const std::string& path) {
  return in_context(key_of_path(path), {}, [&] {
    const SourcePtr source = as_utf8(store_for(path).open(path));
    require_within(kHeaderLimit, source->size_bytes());
    return parse(TextFile(*source).text());
  });
}

void write_rule(JsonWriter& json, const MapRule& rule) {
  json.begin_object().key("from");
  if (rule.takes_list()) {
    json.begin_array();
    for (const std::string& name : rule.from) {
      json.string(name);
    }
    json.end_array();
  } else {
    rule.from.empty() ? json.null() : json.string(rule.from.front());
  }
  json.key("to");
  rule.to ? json.string(*rule.to) : json.null();
  if (!rule.ops.empty()) {
    json.key("ops").string(rule.ops);
  }
  json.end_object();
}

std::string TensorMap::json() const {
  std::vector<std::string> lines;
  for (const MapRule& rule : rules) {
    std::string line;
    JsonWriter json([&](std::string_view piece) { line += piece; });
    write_rule(json, rule);
    lines.push_back(fmt::format("\n  {}", trimmed(line)));
  }
  return fmt::format("{{\"version\": {}, \"rules\": [{}\n]}}\n", kMapVersion, joined(lines, ","));
}

void TensorMap::write(const std::string& path) const {
  const std::string text = json();
  OutputFile file(path);
  file.append(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace tenspect
