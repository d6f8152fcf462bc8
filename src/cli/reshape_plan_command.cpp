#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "checkpoint/save.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/unpicked_scales.hpp"
#include "layout/byte_strides.hpp"
#include "layout/shape.hpp"
#include "report/plan/plan_report.hpp"
#include "tenspect/cast.hpp"

namespace tenspect {
namespace {

void require_plan_usage(const Arguments& arguments) {
  const bool has_code = arguments.has("--ops") || arguments.has("--code");
  if (arguments.has("--to") == has_code) {
    fail(ErrorKind::BadUsage, "give either --to SHAPE or --ops CODE or --code FILE{}",
         has_code ? ", not both" : "");
  }
  const std::size_t operands = arguments.operands().size();
  if (operands > 1) {
    fail(ErrorKind::BadUsage,
         "reshape-plan takes one operand, not {}; put quotes around a shape or code with spaces",
         operands);
  }
  if (operands == 1 && (arguments.operands().front().ends_with(".py"))) {
    fail(ErrorKind::BadUsage, "the operand is a file of tensors; give source code with --code {}",
         shell_word(arguments.operands().front()));
  }
  if (arguments.has("--shape") ? operands == 1 : operands == 0 && !has_code) {
    fail(ErrorKind::BadUsage, "give either a file or --shape SHAPE{}",
         operands == 1 ? ", not both" : "");
  }
  const std::vector<std::string> code_files = arguments.all("--code");
  if (std::count(code_files.begin(), code_files.end(), "-") +
          (operands == 1 && arguments.operands().front() == "-" ? 1 : 0) >
      1) {
    fail(ErrorKind::BadUsage, "standard input can be read only once");
  }
  for (const std::string_view flag : {"--strides", "--byte-strides", "--offset", "--dtype"}) {
    if (!arguments.has("--shape") && arguments.has(flag)) {
      fail(ErrorKind::BadUsage,
           "{} goes with --shape; a file or the code gives its own layout and dtype", flag);
    }
  }
  for (const std::string_view flag : {"--only", "--exclude"}) {
    if (operands == 0 && arguments.has(flag)) {
      fail(ErrorKind::BadUsage, "{} picks a tensor from a file, and there is none", flag);
    }
  }
  if (operands == 0 && arguments.has("--output")) {
    fail(ErrorKind::BadUsage,
         "-o needs values, and only a file of tensors has them; give one as the operand");
  }
  if (arguments.has("--cast") && !arguments.has("--output")) {
    fail(ErrorKind::BadUsage,
         "--cast converts what -o writes; add -o FILE, or plan with --shape and --dtype");
  }
  if (arguments.has("--byte-strides") && arguments.has("--strides")) {
    fail(ErrorKind::BadUsage, "give either --strides or --byte-strides, not both");
  }
  if (arguments.has("--byte-strides") && !arguments.has("--dtype")) {
    fail(ErrorKind::BadUsage,
         "--byte-strides needs --dtype, which says how many bytes an element takes");
  }
}

/// Runs `work`. An error that gives only a line or a column gains the flag that holds the code.
template <class Work>
auto naming_flag(std::string_view flag, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    const std::string& message = error.message();
    if (!message.starts_with("column ") && !message.starts_with("line ")) {
      throw;
    }
    throw with_message(error, fmt::format("{}, {}", flag, message));
  }
}

std::vector<std::int64_t> integers_of(const Arguments& arguments, std::string_view flag,
                                      const std::vector<Definition>& definitions) {
  return naming_flag(flag, [&] { return evaluate_integers(*arguments.text(flag), definitions); });
}

PlanRequest plan_request_of(const Arguments& arguments) {
  PlanRequest request{.ops = arguments.text("--ops"), .code_files = arguments.all("--code")};
  request.rules = parse_rules(arguments.text("--rules").value_or("torch"));
  for (const std::string& text : arguments.all("--let")) {
    for (Definition& definition : parse_definitions(text)) {
      request.definitions.push_back(std::move(definition));
    }
  }
  return request;
}

/// The `NotInit` tensor that --shape and its companions describe.
Tensor described_tensor(const Arguments& arguments, const std::vector<Definition>& definitions) {
  const auto integers = [&](std::string_view flag) {
    return integers_of(arguments, flag, definitions);
  };
  const DType dtype = parse_dtype(arguments.text("--dtype").value_or("float32"));
  const Shape shape = integers("--shape");
  Strides strides = Layout::contiguous(shape).strides();
  if (arguments.has("--strides")) {
    strides = integers("--strides");
  } else if (arguments.has("--byte-strides")) {
    strides = strides_from_bytes(integers("--byte-strides"), dtype);
  }
  if (strides.size() != shape.size()) {
    fail(ErrorKind::BadUsage,
         "the shape {} has {} axes, and there are {} strides; give one for each axis",
         list_text(shape), shape.size(), strides.size());
  }
  const auto offset = arguments.integer_at_least("--offset", 0);
  return {dtype, offset ? Layout(shape, strides, *offset) : Layout::strided(shape, strides)};
}

PlanReport plan_report_of(PlanRequest request, const Arguments& arguments) {
  if (arguments.has("--to")) {
    const Shape shape = integers_of(arguments, "--to", request.definitions);
    // Its error is about the shape, and not about code that the user never wrote.
    static_cast<void>(resolve_shape(shape, request.input->element_count()));
    request.ops = "." + call_text("reshape", shape);
  }
  PlanReport report{naming_flag("--ops", [&] { return make_plan(request); })};
  const Plan& plan = report.plan;
  report.is_ok = arguments.has("--require-view") ? plan.copies.empty() && plan.is_complete()
                                                 : !plan.is_refused();
  report.extent = arguments.has("--all") ? PlanExtent::EveryStep : PlanExtent::Fitting;
  if (arguments.has("--draw")) {
    report.drawing = draw_plan(*plan.detail);
  }
  return report;
}

WrittenResult write_plan_result(const PlanReport& report, const PlanRequest& request,
                                const TensorFile& input, const Arguments& arguments) {
  if (const std::string reason = request.input->unreadable_reason(); !reason.empty()) {
    throw Error(reason + "; leave out -o to plan it", input.path, report.name);
  }
  NamedTensors result;
  result.register_tensor(report.name, carry_out(report.plan));
  WrittenResult written{.path = *arguments.text("--output")};
  result = apply_casts(parse_cast_rules(arguments.all("--cast")), result, &written.counters);
  written.dtype = result.get(report.name)->dtype();
  UnpickedScales({&input, 1}).require_cast_keeps_codes(report.name, *request.input, written.dtype);

  Carried carried{{}, input.files.size() == 1 ? input.files.front().metadata : Metadata{}};
  if (keeps_every_value(report.plan)) {
    carried.tensors.push_back({*request.input, written.dtype});
  }
  std::vector<std::string> read = report.plan.detail->files.paths();
  for (const Definition& definition : request.definitions) {
    read.push_back(definition.json_file);
  }
  require_no_loss(written.path, {&input, 1}, read, &carried);
  const ProgressBar progress;
  save(written.path, result, carried.metadata);
  return written;
}

PlanReport plan_operand(const Arguments& arguments, PlanRequest request, Console& console) {
  const std::vector<TensorFile> files = open_operands(arguments, console);
  const NamedTensors::Entry& entry = single_tensor(files.front());
  request.input = entry.tensor;
  PlanReport report =
      in_context(files.front().path, entry.id, [&] { return plan_report_of(request, arguments); });
  report.name = entry.id;
  if (const auto path = arguments.text("--output"); path && report.is_ok) {
    report.written = write_plan_result(report, request, files.front(), arguments);
    if (report.plan.results.size() > 1) {
      console.note(
          fmt::format("{} holds the first of {} results", *path, report.plan.results.size()));
    }
  } else if (path) {
    console.note(*path + " was not written");
  }
  return report;
}

ExitCode run_reshape_plan(const Arguments& arguments, Console& console) {
  require_plan_usage(arguments);
  PlanRequest request = plan_request_of(arguments);
  if (arguments.has("--shape")) {
    request.input = described_tensor(arguments, request.definitions);
  }
  const PlanReport report = arguments.operands().empty()
                                ? plan_report_of(std::move(request), arguments)
                                : plan_operand(arguments, std::move(request), console);
  if (console.wants_json()) {
    for (const Plan::Remark& unknown : report.plan.unknowns) {
      console.note_for_json(remark_text(unknown, as_flag));
    }
  }
  console.notes(report.plan.notes);
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_plan_json(report, as_flag, json);
  }
  if (console.wants_text()) {
    write_plan_text(report, console.text());
  }
  return report.is_ok ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command reshape_plan_command() {
  return {"reshape-plan",
          "Say which lines of tensor code copy or refuse a view, and why",
          "[OPERAND]",
          {"tenspect reshape-plan --code data/attention.py --ops 'Attention(768, "
           "12)(torch.randn(8, 197, 768))'",
           "tenspect reshape-plan --shape 8,12,128,64 --ops 'transpose(1, 2).reshape(8, 128, -1)'",
           "tenspect reshape-plan --let B=8,T=128,C=768 --shape B,T,C --ops 'x.view(B, T, 12, C // "
           "12)'",
           "tenspect reshape-plan data/matrix.npy --to 3,-1 -o reshaped.npy"},
          {{"--code", "FILE", "Python source: definitions for --ops or, alone, the program",
            Repetition::Repeatable},
           {"--shape", "SHAPE", "The shape of each tensor that the code reads and never makes"},
           {"--strides", "STRIDES", "The strides of --shape, in elements (default: row-major)"},
           {"--byte-strides", "STRIDES", "The same in bytes, as NumPy gives them; needs --dtype"},
           {"--offset", "N", "The storage offset of --shape, in elements"},
           {"--dtype", "DTYPE", "The dtype of --shape (default: float32)"},
           {"--to", "SHAPE", "Plan a reshape to this shape; one extent may be -1"},
           {"--ops", "CODE", "Plan PyTorch, NumPy or einops code, as pasted"},
           {"--let", "NAME=VALUE,...", "Give a name a Python expression, or @FILE.json",
            Repetition::Repeatable},
           {"--rules", "torch|numpy|burn",
            "The framework to follow where they differ (default: torch)"},
           {"--require-view", "", "Exit with 1 unless every op is planned and none copies"},
           {"--all", "", "Show every step and explain every copy, however many"},
           {"--draw", "", "Show the storage element that each position reads, before and after"},
           kOutputFlag,
           kCastFlag,
           kOnlyFlag,
           kExcludeFlag},
          run_reshape_plan};
}

}  // namespace tenspect
