#include "base/fail.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/check/check.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/check/check_report.hpp"

namespace tenspect {
namespace {

/// Hands the value of `flag`, if it has one, to `read`, and names the flag in any error.
template <class Read>
void read_rule_flag(const Arguments& arguments, std::string_view flag, const Read& read) {
  try {
    if (const std::optional<std::string> text = arguments.text(flag)) {
      read(*text);
    }
  } catch (const Error& error) {
    fail("{}: {}", flag, error.message());
  }
}

CheckRules rules_of_flags(const Arguments& arguments) {
  using Text = const std::string&;
  CheckRules rules;
  rules.is_finite = arguments.has("--finite");
  rules.is_contiguous = arguments.has("--contiguous");
  read_rule_flag(arguments, "--shape", [&](Text text) { rules.shape.emplace(split_shape(text)); });
  read_rule_flag(arguments, "--dtype", [&](Text text) { rules.dtype = parse_dtype_label(text); });
  read_rule_flag(arguments, "--min", [&](Text text) { rules.min = parse_scalar(text); });
  read_rule_flag(arguments, "--max", [&](Text text) { rules.max = parse_scalar(text); });
  read_rule_flag(arguments, "--location",
                 [&](Text text) { rules.location = parse_location(text); });
  require_valid(rules);
  return rules;
}

CheckOptions check_options(const Arguments& arguments) {
  CheckOptions options{rules_of_flags(arguments), {}, selection_of(arguments)};
  const std::optional<std::string> spec_path = arguments.text("--spec");
  if (spec_path) {
    options.spec = read_spec(*spec_path);
  }
  if (options.flags.empty() && !options.spec.has_rule() && !arguments.has("--write-spec")) {
    if (spec_path) {
      throw Error("the spec has no rule, so every file would pass", *spec_path);
    }
    fail(
        "check needs a rule: --finite, --shape, --dtype, --min, --max, --contiguous, --location, "
        "--spec or --write-spec");
  }
  return options;
}

/// One file that cannot be opened does not hide the failures of the others.
std::vector<TensorFile> open_for_check(const Arguments& arguments, Console& console,
                                       std::vector<Error>& errors) {
  const OpenOptions options = open_options(arguments);
  std::vector<TensorFile> files;
  for (const std::string& operand : arguments.operands()) {
    try {
      files.push_back(open_operand(parse_operand(operand), options));
      console.notes(files.back().notes);
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  return files;
}

ExitCode run_check(const Arguments& arguments, Console& console) {
  const std::optional<std::string> new_spec_path = arguments.text("--write-spec");
  if (arguments.operands().empty()) {
    fail("check needs a file or a folder to check");
  }
  if (new_spec_path && arguments.operands().size() > 1) {
    fail("--write-spec records one file or folder, not {}", arguments.operands().size());
  }
  if (new_spec_path == "-") {
    fail("--write-spec takes a file's name, such as model.spec.json, not standard output");
  }
  const CheckOptions options = check_options(arguments);
  std::vector<Error> errors;
  std::vector<TensorFile> files = open_for_check(arguments, console, errors);
  CheckResult result;
  if (!files.empty()) {
    const ProgressBar progress;
    result = check(files, options);
  }
  result.errors.insert(result.errors.begin(), errors.begin(), errors.end());
  for (const Error& error : result.errors) {
    console.error(error);
  }
  if (new_spec_path && result.passes()) {
    apply_selection(options.selection, files);
    write_spec(*new_spec_path, files.front(), options.flags);
  } else if (new_spec_path) {
    console.note(fmt::format("{} was not written, since the check did not pass", *new_spec_path));
  }
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_check_keys(json.begin_object(), result);
    if (!result.errors.empty()) {
      write_errors(json, result.errors);
    }
    json.end_object();
  } else if (result.tensor_count > 0) {
    write_check_text(console.text(), result);
  }
  if (!result.errors.empty()) {
    return ExitCode::BadInput;
  }
  return result.passes() ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command check_command() {
  return {
      "check",
      "Check tensors against rules, for scripts and CI",
      "OPERAND...",
      {"tenspect check model.safetensors --finite",
       "tenspect check batch.npy --shape 'B,3,224,224' --dtype f32 --min 0 --max 1",
       "tenspect check good.safetensors --write-spec model.spec.json",
       "tenspect check new.safetensors --spec model.spec.json"},
      {{"--finite", "", "No value is NaN or infinite"},
       {"--shape", "SHAPE", "The shape fits: numbers, names, * for any extent, ... for any axes"},
       {"--dtype", "DTYPE", "The dtype is this one"},
       {"--min", "X", "No value is below X, or NaN"},
       {"--max", "X", "No value is above X, or NaN"},
       {"--contiguous", "", "The layout is row-major with no gaps"},
       {"--location", "host|device", "The file says that the tensor lived there"},
       {"--spec", "FILE", "Apply the rules in this JSON file, tensor by tensor"},
       {"--write-spec", "FILE", "Record the names, shapes and dtypes as a spec"},
       kOnlyFlag,
       kExcludeFlag},
      run_check};
}

}  // namespace tenspect
