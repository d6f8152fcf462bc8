#include "tenspect/check.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "checkpoint/operand.hpp"
#include "commands/check/findings.hpp"
#include "commands/check/graph_fit.hpp"
#include "commands/check/table_items.hpp"
#include "commands/unread.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Names the option in any error of `parse`.
template <class Parse>
auto parsed_option(const char* name, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw Error(ErrorKind::BadUsage, error.message(), Hint{"in {}", {{name, ""}}});
  }
}

CheckPlan check_plan_of(const CheckOptions& options) {
  CheckPlan plan{{.is_contiguous = options.contiguous,
                  .location = options.location,
                  .is_finite = options.finite,
                  .min = options.min,
                  .max = options.max},
                 options.spec ? read_spec(*options.spec) : Spec{},
                 {options.only, options.exclude},
                 options.fits ? graph_inputs_of(*options.fits) : std::vector<GraphValue>{}};
  if (options.shape) {
    plan.common.shape =
        parsed_option("shape", [&] { return ShapePattern(split_shape(*options.shape)); });
  }
  if (options.dtype) {
    plan.common.dtype = parsed_option("dtype", [&] { return parse_dtype_label(*options.dtype); });
  }
  require_valid(plan.common);
  if (!plan.common.empty() || plan.spec.has_rule() || options.fits || options.write_spec) {
    return plan;
  }
  if (options.spec) {
    throw Error("the spec has no rule, so every file would pass", key_of_path(*options.spec));
  }
  Hint rules{"{}, {}, {}, {}, {}, {}, {}, {}, {} or {}", {}};
  for (const char* name : {"finite", "shape", "dtype", "min", "max", "contiguous", "location",
                           "fits", "spec", "write_spec"}) {
    rules.settings.push_back({name, ""});
  }
  fail(ErrorKind::BadUsage, std::move(rules), "check needs a rule");
}

/// Opens a local file once for a run of operands that each pick one name from it.
class NamePicker {
 public:
  [[nodiscard]] TensorFile opened(const Operand& operand, const OpenOptions& options) {
    if (!operand.selector || is_glob(*operand.selector) || is_url(operand.path) || options.raw ||
        (options.stand_in && options.stand_in(operand.path) != nullptr)) {
      return open_operand_to_judge(operand, options);
    }
    Reading reading{operand.path, options.json_lists, options.dequantize, options.ignored_files};
    if (reading != reading_) {
      whole_.reset();
      reading_ = std::move(reading);
      return open_operand_to_judge(operand, options);
    }
    if (!whole_) {
      whole_ = open_to_pick(operand, options);
    }
    return selected_part(*operand.selector, *whole_);
  }

 private:
  /// What the tensors depend on, besides the options that `check` sets itself.
  struct Reading {
    std::string path;
    JsonLists json_lists;
    bool dequantize;
    std::vector<std::string> ignored_files;
    bool operator==(const Reading&) const = default;
  };

  std::optional<Reading> reading_;
  std::optional<TensorFile> whole_;
};

TensorFile open_for_check(CheckOperand operand, const CheckOptions& options, const CheckPlan& plan,
                          NamePicker& picker) {
  auto* const unopened = std::get_if<CheckOperand::Unopened>(&operand.source);
  if (unopened == nullptr) {
    return std::get<TensorFile>(std::move(operand.source));
  }
  unopened->options.folder_scope = FolderScope::Recursive;
  // A spec or a model may be kept in the folder that it checks.
  for (const std::optional<std::string>& spec : {options.spec, options.write_spec}) {
    if (spec && is_spec_file(*spec)) {
      unopened->options.ignored_files.push_back(*spec);
    }
  }
  if (options.fits) {
    unopened->options.ignored_files.push_back(*options.fits);
  }
  const Operand parsed = parse_operand(unopened->text);
  const auto is_wanted = [&](auto rule) {
    return std::invoke(rule, plan.common) ||
           std::ranges::any_of(plan.spec.entries, rule, &SpecEntry::rules);
  };
  if (is_wanted(&CheckRules::needs_values) && (!parsed.selector || is_glob(*parsed.selector))) {
    unopened->options.scrutiny =
        is_wanted(&CheckRules::is_finite) ? Scrutiny::FindNonFinite : Scrutiny::CompareCopies;
  }
  const bool goes_by_name = parsed.selector || options.write_spec || options.fits;
  unopened->options.item_form = goes_by_name ? ItemForm::Named : ItemForm::Tabled;
  return picker.opened(parsed, unopened->options);
}

/// A file without tensors, such as a scheduler's state, is an error only if all files are so.
void account_for_empty_files(std::span<const TensorFile> files, CheckResult& result) {
  const bool has_verdict = result.tensor_count > 0 || !result.failures.empty();
  for (const TensorFile& file : files) {
    if (file.tensors.empty() && has_verdict) {
      result.notes.push_back(file.path + ": there is no tensor in it");
    } else if (file.tensors.empty()) {
      const auto unread =
          std::ranges::find(file.skipped, SkippedContent::Numbers, &Skipped::content);
      result.errors.emplace_back("there is no tensor to check" +
                                     (unread == file.skipped.end() ? "" : "; " + unread->reason),
                                 file.path);
    }
  }
  if (result.tensor_count == 0 && result.passes()) {
    fail(ErrorKind::NotFound, "there is no tensor to check among those selected");
  }
}

}  // namespace

CheckOperand::CheckOperand(Tensor tensor) {
  auto& file = std::get<TensorFile>(source);
  file.tensors.register_tensor(std::string(kLoneTensorName), std::move(tensor));
  file.naming = Naming::FromStem;
}

CheckOperand::CheckOperand(NamedTensors tensors) {
  std::get<TensorFile>(source).tensors = std::move(tensors);
}

CheckOperand::CheckOperand(TensorFile opened) : source(std::move(opened)) {}

CheckOperand::CheckOperand(std::string operand, OpenOptions options)
    : source(Unopened{std::move(operand), std::move(options)}) {}

CheckOperand::CheckOperand(const char* operand) : CheckOperand(std::string(operand)) {}

CheckResult check(CheckOperand operand, const CheckOptions& options) {
  std::vector<CheckOperand> operands;
  operands.push_back(std::move(operand));
  return check_all(std::move(operands), options);
}

CheckResult check_all(std::vector<CheckOperand> operands, const CheckOptions& options) {
  return check_share(std::move(operands), options, nullptr);
}

CheckResult check_share(std::vector<CheckOperand> operands, const CheckOptions& options,
                        Share* share) {
  if (operands.empty()) {
    fail(ErrorKind::BadUsage, "check needs a file or a folder to check");
  }
  if (options.write_spec && operands.size() > 1) {
    fail(ErrorKind::BadUsage, "a spec records one file or folder, not {}", operands.size());
  }
  const CheckPlan plan = check_plan_of(options);
  CheckResult result;
  std::vector<TensorFile> files;
  NamePicker picker;
  for (CheckOperand& operand : operands) {
    try {
      TensorFile& file =
          files.emplace_back(open_for_check(std::move(operand), options, plan, picker));
      if (options.write_spec && !file.tables.empty()) {
        throw Error(ErrorKind::PastLimit,
                    "its items are too many to record one by one (write a spec with a key for each "
                    "field, such as \"*.label\")",
                    {}, file.path);
      }
      sift_table_items(file, plan, result);
      if (share != nullptr) {
        share->identify(file.tensors);
        // Every part sifts the same items, and the first counts them.
        result.tensor_count = share->is_first() ? result.tensor_count : 0;
      }
      std::ranges::copy(file.notes, std::back_inserter(result.notes));
      std::ranges::copy(plan.selection.skipped_in(file), std::back_inserter(result.skipped));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      result.errors.push_back(error);
    }
  }
  if (!files.empty()) {
    if (!options.only.empty()) {
      require_every_choice(options.only, ids_in(files), files.size() == 1 ? files[0].path : "");
    }
    apply_rules(files, plan, share, result);
    if (share != nullptr && !share->is_first()) {
      return result;
    }
    account_for_empty_files(files, result);
  }
  if (result.passes()) {
    const UnreadNumbers policy =
        options.allow_skipped ? UnreadNumbers::Allowed : UnreadNumbers::PreventPass;
    if (std::optional<Error> unread = unearned_pass(result.skipped, policy)) {
      result.errors.push_back(std::move(*unread));
      if (share != nullptr) {
        share->withholds_pass = true;
      }
    }
  }
  if (options.write_spec && result.passes()) {
    apply_selection(plan.selection, files);
    write_spec(*options.write_spec, files.front(), plan.common, options.spec);
  } else if (options.write_spec) {
    result.notes.push_back(*options.write_spec + " was not written, since the check did not pass");
  }
  return result;
}

}  // namespace tenspect
