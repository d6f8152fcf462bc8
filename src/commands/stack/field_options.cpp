#include "commands/stack/field_options.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "commands/stack/text_fields.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/cast_rules.hpp"
#include "tensor/pad_rules.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/scaled_codes.hpp"

namespace tenspect {
namespace {

FieldOptions options_for_field(const ItemSet& items, const ItemField& field,
                               const BatchOptions& rules, const HasName& has_name) {
  const std::string name = field.stacked_name();
  const CastScope scope = cast_scope_of(items.fields.size());
  const std::optional<DType> inferred = inferred_dtype_of(field);
  if (inferred && !cast_target(rules.casts, name, *inferred, scope)) {
    require_integers_fit(items, field, *inferred);
  }
  const auto after_cast = [&](DType dtype) {
    const DType target = cast_target(rules.casts, name, dtype, scope).value_or(dtype);
    const std::string scales = field.scales.empty() && target != dtype
                                   ? scales_of(name, dtype, has_name).value_or("")
                                   : field.scales;
    if (!scales.empty()) {
      in_context({}, name, [&] { require_codes_stay_codes(dtype, target, scales); });
    }
    return target;
  };

  FieldOptions options;
  options.stack.axis = rules.axis;
  options.stack.joining = rules.joining;
  for (const Tensor& sample : field.samples) {
    const DTypeBasis basis = sample.provenance().dtype_basis;
    if (!holds_no_written_number(sample) && !options.dtypes.contains({sample.dtype(), basis})) {
      const DType dtype = after_cast(basis == DTypeBasis::Inferred ? *inferred : sample.dtype());
      options.dtypes[{sample.dtype(), basis}] = dtype;
      options.stack.dtype = options.stack.dtype.value_or(dtype);
    }
  }
  if (!options.stack.dtype) {
    options.stack.dtype = after_cast(field.samples.front().dtype());
  }
  const DType own_dtype = field.samples.front().dtype();
  options.stack.padding = padding_of_field(rules, name, own_dtype, items.fields.size());
  const PadRule* const rule = pad_rule_for(rules.pads, name);
  if (rule != nullptr && field.samples.front().rank() > 0 &&
      spares_mask(*rule, name, own_dtype, items.fields.size())) {
    options.is_spared_mask = to_double(rule->value) != 0;
    if (is_additive_mask(field)) {
      throw Error(ErrorKind::BadUsage,
                  "this mask is additive, so padding with 0 would switch it on",
                  {"add {}", {{"pad", escape_glob(name) + "=-inf"}}}, {}, name);
    }
  }
  return options;
}

}  // namespace

std::optional<DType> FieldOptions::dtype_of(const Tensor& item) const {
  return holds_no_written_number(item)
             ? std::nullopt
             : std::optional(dtypes.at({item.dtype(), item.provenance().dtype_basis}));
}

bool is_additive_mask(const ItemField& field) {
  // BERT's -10000, the least fill in use, as bfloat16 rounds it.
  constexpr double kLeastFill = -9984;
  if (!has_word_mask(field.name)) {
    return false;
  }
  bool has_fill = false;
  std::vector<double> values;
  // A positive value shows a mask of ones, so a dataset is seldom read twice.
  bool has_positive = false;
  for (const ItemBlock& block : field.column->blocks()) {
    const Tensor& mask = block.values();
    if (has_fill || has_positive) {
      break;
    }
    if (is_real_float(mask.dtype()) && mask.unreadable_reason().empty()) {
      read_in_order(mask, [&](std::span<const std::byte> run) {
        values.resize(run.size() / unpacked_width(mask.dtype()));
        decode(mask.dtype(), run.data(), values);
        has_fill |= std::ranges::any_of(values, [](double x) { return x <= kLeastFill; });
        has_positive |= std::ranges::any_of(values, [](double x) { return x > 0; });
      });
    }
  }
  return has_fill;
}

Setting setting_for(const ItemSet& items, const ItemField& field, std::string name,
                    std::string_view value) {
  const std::string glob = items.fields.size() == 1 ? "" : escape_glob(field.stacked_name()) + "=";
  return {std::move(name), glob + std::string(value)};
}

std::vector<FieldOptions> options_for_fields(const ItemSet& items, const BatchOptions& rules) {
  std::vector<std::string> names;
  names.reserve(items.fields.size());
  for (const ItemField& field : items.fields) {
    names.push_back(field.stacked_name());
  }
  require_pad_names_match(rules.pads, names);
  std::ranges::sort(names);
  const HasName has_name = [&](const std::string& name) {
    return std::ranges::binary_search(names, name);
  };

  std::vector<FieldOptions> options;
  options.reserve(items.fields.size());
  for (const ItemField& field : items.fields) {
    options.push_back(options_for_field(items, field, rules, has_name));
  }
  return options;
}

}  // namespace tenspect
