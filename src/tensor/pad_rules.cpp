#include "tensor/pad_rules.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

bool pad_rule_names(const std::string& rule_name, const std::string& field) {
  return field == rule_name || field.starts_with(rule_name + ".") || glob_matches(rule_name, field);
}

}  // namespace

bool has_word_mask(const std::string& name) {
  const std::string lower = lower_case(name);
  if (lower.ends_with("_ids")) {
    return false;
  }
  for (auto at = lower.find("mask"); at != std::string::npos; at = lower.find("mask", at + 1)) {
    const std::size_t end = at + (lower.compare(at, 5, "masks") == 0 ? 5 : 4);
    if (end == name.size() || name[end] < 'a' || name[end] > 'z') {
      return true;
    }
  }
  return false;
}

std::vector<PadRule> parse_pad_rules(std::span<const std::string> texts) {
  std::vector<PadRule> rules;
  for (const std::string& text : texts) {
    const std::size_t equals = text.rfind('=');
    PadRule rule;
    std::string_view value = text;
    if (equals != std::string::npos) {
      rule.name = std::string(trimmed(value.substr(0, equals)));
      value.remove_prefix(equals + 1);
    }
    try {
      rule.value = parse_scalar(trimmed(value));
    } catch (const Error&) {
      fail(ErrorKind::BadUsage, "padding takes a number or NAME=NUMBER, not '{}'", excerpt(text));
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

void require_pad_names_match(std::span<const PadRule> rules,
                             const std::vector<std::string>& names) {
  for (const PadRule& rule : rules) {
    if (rule.name && std::none_of(names.begin(), names.end(), [&](const std::string& name) {
          return pad_rule_names(*rule.name, name);
        })) {
      fail(ErrorKind::NotFound, "cannot pad '{}', which is not a field (nearest: {})",
           excerpt(*rule.name), joined(nearest_names(*rule.name, names), ", "));
    }
  }
}

const PadRule* pad_rule_for(std::span<const PadRule> rules, const std::string& field) {
  const PadRule* chosen = nullptr;
  for (const PadRule& rule : rules) {
    if (rule.name ? pad_rule_names(*rule.name, field) : chosen == nullptr || !chosen->name) {
      chosen = &rule;
    }
  }
  return chosen;
}

bool spares_mask(const PadRule& rule, const std::string& field, DType dtype,
                 std::size_t field_count) {
  const bool is_for_it = rule.name && (*rule.name == field || *rule.name == escape_glob(field) ||
                                       has_word_mask(*rule.name));
  return !is_for_it && (has_word_mask(field) || (dtype == DType::Bool && field_count > 1));
}

std::optional<Padding> padding_of_field(const BatchOptions& options, const std::string& field,
                                        DType dtype, std::size_t field_count) {
  const PadRule* const rule = pad_rule_for(options.pads, field);
  if (rule == nullptr) {
    return std::nullopt;
  }
  Padding padding = options.padding;
  padding.value = spares_mask(*rule, field, dtype, field_count) ? std::int64_t{0} : rule->value;
  return padding;
}

}  // namespace tenspect
