#include "tensor/cast_rules.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/scaled_codes.hpp"

namespace tenspect {
namespace {

bool is_forced_by(const CastRule& rule, const std::string& name) {
  return rule.glob && picks_name(*rule.glob, name);
}

/// The bits of the largest magnitude of a bool or an integer.
std::int64_t magnitude_bits(DType dtype) {
  const DTypeInfo& info = info_of(dtype);
  return dtype == DType::Bool ? 1
                              : 8 * info.block_bytes / info.block_elements -
                                    (info.kind == DTypeKind::Signed ? 1 : 0);
}

/// A float holds every integer of this many bits. It is 1 for the types of one byte or less.
std::int64_t significand_bits(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Float64:  return 53;
    case DType::Float32:  return 24;
    case DType::Float16:  return 11;
    case DType::BFloat16: return 8;
    default:              return dtype == DType::Float8E8M0FNU ? 0 : 1;
  }
  // clang-format on
}

}  // namespace

void CastCounter::add(const CastLosses& losses) {
  if (losses != CastLosses{}) {
    underflowed_ += losses.underflowed;
    changed_integers_ += losses.changed_integers;
    rounded_fractions_ += losses.rounded_fractions;
  }
}

CastLosses CastCounter::losses() const {
  return {underflowed_, changed_integers_, rounded_fractions_};
}

bool is_same_kind(DType first, DType second) {
  return (is_real_float(first) && is_real_float(second)) ||
         (is_integer(first) && is_integer(second)) || kind_of(first) == kind_of(second);
}

bool holds_every_value(DType from, DType to) {
  const DTypeKind kind = kind_of(to);
  if (from == to || kind == DTypeKind::Quantised || kind == DTypeKind::Opaque) {
    return from == to;
  }
  const bool is_to_float = kind == DTypeKind::Float || kind == DTypeKind::Complex;
  if (from == DType::Bool || is_integer(from)) {
    return is_to_float ? magnitude_bits(from) <= significand_bits(part_dtype(to))
                       : magnitude_bits(from) <= magnitude_bits(to) &&
                             (kind == DTypeKind::Signed || kind_of(from) != DTypeKind::Signed);
  }
  const std::size_t width = unpacked_width(part_dtype(to));
  return is_to_float && width >= sizeof(float) && width >= unpacked_width(part_dtype(from)) &&
         (kind == DTypeKind::Complex || kind_of(from) != DTypeKind::Complex);
}

bool survives_cast(const Tensor& tensor, DType to) {
  if (holds_every_value(tensor.dtype(), to) || tensor.element_count() == 0) {
    return true;
  }
  if (!tensor.unreadable_reason().empty()) {
    return false;
  }
  const DType from =
      kind_of(tensor.dtype()) == DTypeKind::Quantised ? DType::Float32 : tensor.dtype();
  return !find_first(tensor, [&](std::span<const std::byte> run) -> std::optional<std::size_t> {
    const std::size_t count = run.size() / unpacked_width(from);
    std::vector<std::byte> there(count * unpacked_width(to));
    std::vector<std::byte> back(run.size());
    try {
      cast_elements(from, run.data(), to, there.data(), count);
      cast_elements(to, there.data(), from, back.data(), count);
    } catch (const Error&) {
      return 0;
    }
    return std::ranges::equal(back, run) ? std::nullopt : std::optional<std::size_t>(0);
  });
}

std::vector<CastRule> parse_cast_rules(std::span<const std::string> texts) {
  std::vector<CastRule> rules;
  for (const std::string& text : texts) {
    const std::size_t equals = text.rfind('=');
    const bool has_glob = equals != std::string::npos && equals > 0;
    const std::string spelling = has_glob ? text.substr(equals + 1) : text;
    CastRule rule{std::nullopt, parse_dtype(spelling)};
    if (trimmed(spelling).starts_with('>')) {
      fail(ErrorKind::BadUsage,
           "cannot cast to {}: tenspect writes only little-endian values (use {})", spelling,
           name_of(rule.dtype));
    }
    if (kind_of(rule.dtype) == DTypeKind::Quantised) {
      fail(ErrorKind::BadUsage,
           "cannot cast to {}: tenspect reads quantised types but does not make them",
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
      fail(ErrorKind::NotFound, "the cast of '{}' matches no tensor (nearest: {})", *rule.glob,
           joined(nearest_names(*rule.glob, names), ", "));
    }
  }
}

NamedTensors apply_casts(std::span<const CastRule> rules, const NamedTensors& tensors,
                         CastCounters* counters) {
  require_cast_globs_match(rules, tensors.ids());
  const HasName has_name = [&](const std::string& name) { return tensors.get(name) != nullptr; };
  NamedTensors result;
  for (const NamedTensors::Entry& entry : tensors) {
    const DType from = entry.tensor.dtype();
    const DType to =
        cast_target(rules, entry.id, from, cast_scope_of(tensors.size())).value_or(from);
    std::shared_ptr<CastCounter> counter;
    if (to != from) {
      if (const auto scales = scales_of(entry.id, entry.tensor, has_name)) {
        in_context(entry.tensor.provenance().file, entry.id,
                   [&] { require_codes_stay_codes(from, to, *scales); });
      }
      if (counters != nullptr) {
        counter = (*counters)[entry.id] = std::make_shared<CastCounter>();
      }
    }
    result.register_tensor(entry.id, entry.tensor.cast(to, std::move(counter)));
  }
  return result;
}

}  // namespace tenspect
