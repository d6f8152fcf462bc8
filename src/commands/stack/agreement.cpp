#include "commands/stack/agreement.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/save.hpp"
#include "commands/hint_trial.hpp"
#include "formats/format.hpp"
#include "tensor/stack_plan.hpp"

namespace tenspect {
namespace {

void require_pad_values_fit(const ItemSet& items, std::span<const FieldOptions> options) {
  for (std::size_t number = 0; number < options.size(); ++number) {
    const ItemField& field = items.fields[number];
    const StackOptions& stack = options[number].stack;
    try {
      if (stack.padding && field.samples.front().rank() > 0) {
        static_cast<void>(pad_element(stack.dtype.value(), stack.padding->value));
      }
    } catch (const Error& error) {
      throw Error(ErrorKind::BadUsage,
                  error.message() + " (give this field another pad value, or cast it)", {}, {},
                  field.name);
    }
  }
}

Agreement untried_agreement(const ItemSet& items, const StackRequest& request) {
  Agreement agreement{options_for_fields(items, request.fields)};
  agreement.entries = batch_entries(items, agreement.options, request);
  agreement.mismatches = find_mismatches(items, agreement.options);
  const std::optional<OutputPattern>& output = request.items.output;
  if (output && (agreement.mismatches.empty() || !agreement.mismatches[0].is_about_fields())) {
    require_room_for(output->path_of(0), items.fields.size());
  }
  if (!agreement.mismatches.empty()) {
    return agreement;
  }
  require_pad_values_fit(items, agreement.options);
  NamedTensors outline;
  for (std::string& name : written_names(agreement.entries, request)) {
    const DType dtype = agreement.entries[outline.size()].dtype;
    outline.register_tensor(std::move(name), Tensor::from_bytes(dtype, {0}, {}));
  }
  if (output) {
    require_writable(output->path_of(0), outline);
  }
  return agreement;
}

/// The fixes of all mismatches. Where the fields disagree it is that fix alone, which removes
/// fields.
std::vector<Setting> fixes_of(std::span<const Mismatch> mismatches) {
  std::vector<Setting> settings;
  for (const Mismatch& mismatch : mismatches) {
    for (const Setting& fix : mismatch.fix) {
      // All fields share one length, which must be the longest.
      const auto length = std::ranges::find(settings, "pad_to", &Setting::name);
      if (fix.name != "pad_to" || length == settings.end()) {
        settings.push_back(fix);
      } else if (to_integer(fix.value) > to_integer(length->value)) {
        *length = fix;
      }
    }
    if (mismatch.is_about_fields()) {
      break;
    }
  }
  return settings;
}

void attempt_stacking(ItemSet items, StackRequest request, std::span<const Setting> settings) {
  BatchOptions& options = request.fields;
  for (const Setting& setting : settings) {
    if (setting.name == "cast") {
      options.casts.push_back(parse_cast_rules({&setting.value, 1}).front());
    } else if (setting.name == "pad") {
      options.pads.push_back(parse_pad_rules({&setting.value, 1}).front());
    } else if (setting.name == "pad_to") {
      options.padding.length = to_integer(setting.value);
    } else if (setting.name == "concat") {
      options.joining = Joining::ExistingAxis;
    } else if (setting.name == "axis") {
      options.axis = to_integer(setting.value).value();
    } else if (setting.name == "exclude") {
      std::erase_if(items.fields, [&](const ItemField& field) {
        return picks_name(setting.value, field.stacked_name());
      });
    } else {
      fail("{} cannot be tried", setting.name);
    }
  }
  if (items.fields.empty()) {
    fail("no field is left");
  }
  if (const auto mismatches = untried_agreement(items, request).mismatches; !mismatches.empty()) {
    fail(ErrorKind::BadInput, hint_to_add(fixes_of(mismatches)), "the items still disagree");
  }
}

void try_remedies(Agreement& agreement, const Attempt& attempt) {
  const std::vector<Setting> fixes = fixes_of(agreement.mismatches);
  if (auto settings = settings_that_pass(fixes, attempt)) {
    agreement.advice = hint_to_add(std::move(*settings));
  }
  bool is_alternative_tried = false;
  for (Mismatch& mismatch : agreement.mismatches) {
    if (agreement.advice.pattern.empty() && !mismatch.fix.empty()) {
      mismatch.remedy = {};
    }
    if (mismatch.alternative.settings.empty()) {
      continue;
    }
    // It acts on all fields, so one trial is enough.
    std::vector<Setting> settings = fixes;
    std::erase_if(settings, [](const Setting& setting) { return setting.name == "pad"; });
    settings.insert(settings.end(), mismatch.alternative.settings.begin(),
                    mismatch.alternative.settings.end());
    const auto passing = std::exchange(is_alternative_tried, true)
                             ? std::nullopt
                             : settings_that_pass(settings, attempt);
    if (!passing || passing->size() > settings.size()) {
      mismatch.alternative = {};
    }
  }
}

}  // namespace

Agreement check_agreement(const ItemSet& items, const StackRequest& request) {
  const Attempt attempt = [&](std::span<const Setting> settings) {
    attempt_stacking(items, request, settings);
  };
  Agreement agreement;
  try {
    agreement = untried_agreement(items, request);
  } catch (const Error& error) {
    throw with_tried_hint(error, attempt);
  }
  try_remedies(agreement, attempt);
  return agreement;
}

}  // namespace tenspect
