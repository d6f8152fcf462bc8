#include "commands/casting.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

bool is_same_kind(DType first, DType second) {
  return (is_real_float(first) && is_real_float(second)) ||
         (is_integer(first) && is_integer(second)) || kind_of(first) == kind_of(second);
}

bool is_forced_by(const CastRule& rule, const std::string& name) {
  return rule.glob && picks_name(*rule.glob, name);
}

}  // namespace

std::vector<CastRule> parse_cast_rules(std::span<const std::string> texts) {
  std::vector<CastRule> rules;
  for (const std::string& text : texts) {
    const std::size_t equals = text.rfind('=');
    const bool has_glob = equals != std::string::npos && equals > 0;
    const std::string spelling = has_glob ? text.substr(equals + 1) : text;
    CastRule rule{std::nullopt, parse_dtype(spelling)};
    if (trimmed(spelling).starts_with('>')) {
      fail("cannot cast to {}: tenspect writes only little-endian values (use {})", spelling,
           name_of(rule.dtype));
    }
    if (kind_of(rule.dtype) == DTypeKind::Quantised) {
      fail("cannot cast to {}: tenspect reads quantised types but does not make them",
           name_of(rule.dtype));
    }
    if (has_glob) {
      rule.glob = text.substr(0, equals);
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

std::optional<DType> cast_target(std::span<const CastRule> rules, const std::string& name,
                                 DType dtype, CastScope scope) {
  std::optional<DType> forced;
  std::optional<DType> of_own_kind;
  std::optional<DType> of_any_kind;
  for (const CastRule& rule : rules) {
    if (is_forced_by(rule, name)) {
      forced = rule.dtype;
    } else if (!rule.glob && is_same_kind(dtype, rule.dtype)) {
      of_own_kind = rule.dtype;
    } else if (!rule.glob && scope == CastScope::SingleTensor) {
      of_any_kind = rule.dtype;
    }
  }
  return forced ? forced : of_own_kind ? of_own_kind : of_any_kind;
}

void require_cast_globs_match(std::span<const CastRule> rules,
                              const std::vector<std::string>& names) {
  for (const CastRule& rule : rules) {
    if (rule.glob && std::none_of(names.begin(), names.end(), [&](const std::string& name) {
          return is_forced_by(rule, name);
        })) {
      fail("--cast '{}' matches no tensor (nearest: {})", *rule.glob,
           joined(nearest_names(*rule.glob, names), ", "));
    }
  }
}

NamedTensors apply_casts(std::span<const CastRule> rules, const NamedTensors& tensors) {
  require_cast_globs_match(rules, tensors.ids());
  const CastScope scope = tensors.size() == 1 ? CastScope::SingleTensor : CastScope::SeveralTensors;
  NamedTensors result;
  for (const auto& [name, tensor] : tensors) {
    const std::optional<DType> target = cast_target(rules, name, tensor.dtype(), scope);
    result.register_tensor(name, target ? tensor.cast(*target) : tensor);
  }
  return result;
}

}  // namespace tenspect
