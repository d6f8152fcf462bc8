#include "base/fail.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/part_flag.hpp"
#include "cli/progress_bar.hpp"
#include "commands/check/findings.hpp"
#include "io/opening_plan.hpp"
#include "layout/scalar_text.hpp"
#include "report/check/check_report.hpp"
#include "report/parts/part_key.hpp"
#include "tenspect/check.hpp"

namespace tenspect {
namespace {

/// The value of `flag`, if it has one, as `parse` reads it. Names the flag in any error.
template <class Value>
std::optional<Value> parsed_flag(const Arguments& arguments, std::string_view flag,
                                 Value (*parse)(std::string_view)) {
  try {
    const std::optional<std::string> text = arguments.text(flag);
    return text ? std::optional(parse(*text)) : std::nullopt;
  } catch (const Error& error) {
    fail(ErrorKind::BadUsage, "{}: {}", flag, error.message());
  }
}

CheckOptions check_options(const Arguments& arguments) {
  if (arguments.text("--write-spec") == "-") {
    fail(ErrorKind::BadUsage,
         "--write-spec takes a file's name, such as model.spec.json, not standard output");
  }
  return {.finite = arguments.has("--finite"),
          .shape = arguments.text("--shape"),
          .dtype = arguments.text("--dtype"),
          .min = parsed_flag(arguments, "--min", parse_scalar),
          .max = parsed_flag(arguments, "--max", parse_scalar),
          .contiguous = arguments.has("--contiguous"),
          .location = parsed_flag(arguments, "--location", parse_location),
          .spec = arguments.text("--spec"),
          .write_spec = arguments.text("--write-spec"),
          .allow_skipped = arguments.has("--allow-skipped"),
          .only = arguments.all("--only"),
          .exclude = arguments.all("--exclude"),
          .fits = arguments.text("--fits")};
}

CheckResult check_operands(const Arguments& arguments, Share* share) {
  const OpenOptions options = open_options(arguments);
  std::vector<CheckOperand> operands;
  for (const std::string& operand : arguments.operands()) {
    operands.emplace_back(operand, options);
  }
  const ProgressBar progress;
  const ReadPlan reads = plan_opening(arguments.operands());
  return check_share(std::move(operands), check_options(arguments), share);
}

ExitCode run_check(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Share> share =
      share_of(check_command(), arguments, console, {"--write-spec"});
  const CheckResult result = check_operands(arguments, share.get());
  console.notes(result.notes);
  console.skipped(result.skipped);
  for (const Error& error : result.errors) {
    console.error(error);
  }
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_check_keys(json.begin_object(), result);
    if (share) {
      write_part_key(json, "check", *share);
    }
    if (!result.errors.empty()) {
      write_errors(json, result.errors);
    }
    json.end_object();
  }
  if (console.wants_text() && (result.tensor_count > 0 || !result.failures.empty())) {
    write_check_text(console.text(), result);
  }
  if (!result.errors.empty()) {
    return ExitCode::BadInput;
  }
  return result.passes() ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command check_command() {
  return {"check",
          "Check tensors against rules, for scripts and CI",
          "OPERAND...",
          {"tenspect check model.safetensors --finite",
           "tenspect check batch.npy --shape 'B,3,224,224' --dtype f32 --min 0 --max 1",
           "tenspect check batch.safetensors --fits model.onnx",
           "tenspect check good.safetensors --write-spec model.spec.json",
           "tenspect check new.safetensors --spec model.spec.json"},
          {{"--finite", "", "No value is NaN or infinite"},
           {"--shape", "SHAPE",
            "The shape fits: numbers, names, T<=512, * for any extent, ... for any axes"},
           {"--dtype", "DTYPE", "The dtype is this one"},
           {"--min", "X", "No value is below X, or NaN"},
           {"--max", "X", "No value is above X, or NaN"},
           {"--contiguous", "", "The layout is row-major with no gaps"},
           {"--location", "host|device", "The file says that the tensor lived there"},
           {"--fits", "FILE", "The tensors are this ONNX model's inputs: names, dtypes and shapes"},
           {"--spec", "FILE", "Apply the rules in this JSON file, tensor by tensor"},
           {"--write-spec", "FILE", "Record the names, shapes and dtypes as a spec"},
           kPartFlag,
           kAllowSkippedFlag,
           kOnlyFlag,
           kExcludeFlag},
          run_check};
}

}  // namespace tenspect
