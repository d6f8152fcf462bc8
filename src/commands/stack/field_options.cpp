#include "commands/stack/field_options.hpp"

#include <algorithm>
#include <map>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/text_fields.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

bool pad_rule_names(const std::string& rule_name, const std::string& field) {
  return field == rule_name || field.starts_with(rule_name + ".") || glob_matches(rule_name, field);
}

void require_pad_names_match(std::span<const PadRule> rules,
                             const std::vector<std::string>& names) {
  for (const PadRule& rule : rules) {
    if (rule.name && std::none_of(names.begin(), names.end(), [&](const std::string& name) {
          return pad_rule_names(*rule.name, name);
        })) {
      fail("--pad names '{}', which is not a field (nearest: {})", excerpt(*rule.name),
           joined(nearest_names(*rule.name, names), ", "));
    }
  }
}

std::optional<Padding> padding_of_field(const FieldRules& rules, const std::string& field) {
  const PadRule* chosen = nullptr;
  for (const PadRule& rule : rules.pads) {
    if (rule.name ? pad_rule_names(*rule.name, field) : chosen == nullptr || !chosen->name) {
      chosen = &rule;
    }
  }
  if (chosen == nullptr) {
    return std::nullopt;
  }
  Padding padding = rules.padding;
  padding.value = chosen->value;
  return padding;
}

FieldOptions options_for_field(const ItemSet& items, const ItemField& field,
                               const FieldRules& rules) {
  const std::string name = field.stacked_name();
  const CastScope scope =
      items.fields.size() == 1 ? CastScope::SingleTensor : CastScope::SeveralTensors;
  const std::optional<DType> inferred = inferred_dtype_of(field);
  if (inferred && !cast_target(rules.casts, name, *inferred, scope)) {
    require_integers_fit(items, field, *inferred);
  }
  std::map<DType, DType> targets;
  const auto after_cast = [&](DType dtype) {
    const auto [target, is_new] = targets.try_emplace(dtype, dtype);
    if (is_new) {
      target->second = cast_target(rules.casts, name, dtype, scope).value_or(dtype);
    }
    return target->second;
  };

  FieldOptions options{{rules.axis, rules.joining, padding_of_field(rules, name), {}}, {}};
  for (const Tensor& tensor : field.tensors) {
    std::optional<DType> dtype;
    if (!holds_no_written_number(tensor)) {
      const bool is_inferred = tensor.provenance().dtype_basis == DTypeBasis::Inferred;
      dtype = after_cast(is_inferred ? *inferred : tensor.dtype());
    }
    options.item_dtypes.push_back(dtype);
    if (!options.stack.dtype) {
      options.stack.dtype = dtype;
    }
  }
  if (!options.stack.dtype) {
    options.stack.dtype = after_cast(field.tensors.front().dtype());
  }
  return options;
}

}  // namespace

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
      fail("--pad takes a number or NAME=NUMBER, not '{}' (try --pad 0)", excerpt(text));
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

std::vector<FieldOptions> options_for_fields(const ItemSet& items, const FieldRules& rules) {
  std::vector<std::string> names;
  names.reserve(items.fields.size());
  for (const ItemField& field : items.fields) {
    names.push_back(field.stacked_name());
  }
  require_pad_names_match(rules.pads, names);
  require_cast_globs_match(rules.casts, names);

  std::vector<FieldOptions> options;
  options.reserve(items.fields.size());
  for (const ItemField& field : items.fields) {
    options.push_back(options_for_field(items, field, rules));
  }
  return options;
}

}  // namespace tenspect
