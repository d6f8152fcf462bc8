#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "commands/check/spec.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

using SpecKind = JsonTree::Kind;

/// A misspelt or repeated key would otherwise drop a rule unnoticed.
void require_spec_keys(const JsonTree& object, const std::vector<std::string>& known) {
  std::set<std::string_view> seen;
  for (const JsonTree& member : object.children) {
    if (std::ranges::find(known, member.key) == known.end()) {
      fail("unknown key \"{}\" in the spec: the keys here are {}", excerpt(member.key),
           joined(known, ", "));
    }
    if (!seen.insert(member.key).second) {
      fail("the key \"{}\" comes twice in one object of the spec", member.key);
    }
  }
}

const std::string& spec_value(const JsonTree& member, std::initializer_list<SpecKind> kinds,
                              std::string_view wanted) {
  if (std::ranges::find(kinds, member.kind) == kinds.end()) {
    fail("\"{}\" takes {}, not {}", member.key, wanted, member.description());
  }
  return member.text;
}

bool spec_switch(const JsonTree& member) {
  return spec_value(member, {SpecKind::Boolean}, "true or false") == "true";
}

std::vector<std::string> spec_extents(const JsonTree& shape) {
  constexpr std::string_view kWanted = "a string or a list of extents";
  if (shape.kind != SpecKind::List) {
    const std::string& text = spec_value(shape, {SpecKind::String, SpecKind::Number}, kWanted);
    return shape.kind == SpecKind::String ? split_shape(text) : std::vector{text};
  }
  require_within(kRankLimit, std::ssize(shape.children) - 1);  // One may be "...".
  std::vector<std::string> extents;
  for (JsonTree extent : shape.children) {
    extent.key = shape.key;
    extents.emplace_back(
        extent.kind == SpecKind::Null
            ? "*"
            : trimmed(spec_value(extent, {SpecKind::String, SpecKind::Number}, kWanted)));
  }
  return extents;
}

CheckRules spec_rules(const JsonTree& entry) {
  if (entry.kind != SpecKind::Object) {
    fail("expected an object of rules, such as {{\"finite\": true}}, not {}", entry.description());
  }
  require_spec_keys(entry, {"shape", "dtype", "finite", "min", "max", "contiguous", "location"});
  CheckRules rules;
  for (const JsonTree& rule : entry.children) {
    if (rule.key == "shape") {
      rules.shape.emplace(spec_extents(rule));
    } else if (rule.key == "dtype") {
      rules.dtype = parse_dtype_label(spec_value(rule, {SpecKind::String}, "a string"));
    } else if (rule.key == "location") {
      rules.location = parse_location(spec_value(rule, {SpecKind::String}, "a string"));
    } else if (rule.key == "min" || rule.key == "max") {
      (rule.key == "min" ? rules.min : rules.max) =
          parse_scalar(spec_value(rule, {SpecKind::Number, SpecKind::String}, "a number"));
    } else {
      (rule.key == "finite" ? rules.is_finite : rules.is_contiguous) = spec_switch(rule);
    }
  }
  require_valid(rules);
  return rules;
}

}  // namespace

Spec parse_spec(std::string_view json) {
  // The document, "tensors", a glob's rules, and a shape's list.
  constexpr std::int64_t kSpecDepth = 4;
  const JsonTree document = parse_json_tree(json, "the spec", kSpecDepth);
  if (document.kind != SpecKind::Object) {
    fail("a spec is an object with the key \"tensors\", not {}", document.description());
  }
  require_spec_keys(document, {"tensors", "allow_extra"});
  Spec spec;
  for (const JsonTree& member : document.children) {
    if (member.key == "allow_extra") {
      spec.allows_extra = spec_switch(member);
      continue;
    }
    spec_value(member, {SpecKind::Object}, "an object");
    require_within(kTensorCountLimit, std::ssize(member.children));
    for (const JsonTree& entry : member.children) {
      require_within(kNameLimit, std::ssize(entry.key));
      spec.entries.push_back(
          {entry.key, in_context({}, entry.key, [&] { return spec_rules(entry); })});
    }
  }
  return spec;
}

Spec read_spec(const std::string& path) {
  return in_context(key_of_path(path), {}, [&] {
    const SourcePtr source = as_utf8(store_for(path).open(path));
    require_within(kHeaderLimit, source->size_bytes());
    return parse_spec(TextFile(*source).text());
  });
}

}  // namespace tenspect
