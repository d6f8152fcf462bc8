#include <algorithm>

#include "base/fail.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/unpicked_scales.hpp"
#include "layout/byte_strides.hpp"
#include "layout/shape.hpp"
#include "plan/compile.hpp"
#include "report/plan/plan_report.hpp"
#include "tenspect/cast.hpp"

namespace tenspect {
namespace {

void require_plan_usage(const Arguments& arguments) {
  if (arguments.has("--to") == arguments.has("--ops")) {
    fail("give either --to SHAPE or --ops CODE{}", arguments.has("--to") ? ", not both" : "");
  }
  const std::size_t operands = arguments.operands().size();
  if (operands > 1) {
    fail("reshape-plan takes one operand, not {}; put quotes around a shape or code with spaces",
         operands);
  }
  if (arguments.has("--shape") == (operands == 1)) {
    fail("give either a file or --shape SHAPE{}", operands == 1 ? ", not both" : "");
  }
  for (const std::string_view flag : {"--strides", "--byte-strides", "--offset", "--dtype"}) {
    if (operands == 1 && arguments.has(flag)) {
      fail("{} goes with --shape; a file has its own layout and dtype", flag);
    }
  }
  for (const std::string_view flag : {"--only", "--exclude"}) {
    if (operands == 0 && arguments.has(flag)) {
      fail("{} picks a tensor from a file, and --shape has none", flag);
    }
  }
  if (operands == 0 && arguments.has("--output")) {
    fail("-o needs values, and --shape alone has none (state not_init); give a file instead");
  }
  if (arguments.has("--cast") && !arguments.has("--output")) {
    fail("--cast converts what -o writes; add -o FILE, or plan with --shape and --dtype");
  }
  if (arguments.has("--byte-strides") && arguments.has("--strides")) {
    fail("give either --strides or --byte-strides, not both");
  }
  if (arguments.has("--byte-strides") && !arguments.has("--dtype")) {
    fail("--byte-strides needs --dtype, which says how many bytes an element takes");
  }
}

PlanRequest plan_request_of(const Arguments& arguments) {
  PlanRequest request;
  request.rules = parse_rules(arguments.text("--rules").value_or("torch"));
  for (const std::string& text : arguments.all("--let")) {
    define_names(text, request.names);
  }
  if (const auto code = arguments.text("--ops")) {
    request.goal = OpsCode{*code};
  } else {
    request.goal = evaluate_integers("--to", *arguments.text("--to"), request.names);
  }
  return request;
}

/// The `NotInit` tensor that --shape and its companions describe.
Tensor described_tensor(const Arguments& arguments, const NamedValues& names) {
  const auto integers = [&](std::string_view flag) {
    return evaluate_integers(flag, *arguments.text(flag), names);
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
    fail("the shape {} has {} axes, and there are {} strides; give one for each axis",
         list_text(shape), shape.size(), strides.size());
  }
  const auto offset = arguments.integer_at_least("--offset", 0);
  return {dtype, offset ? Layout(shape, strides, *offset) : Layout::strided(shape, strides)};
}

PlanReport plan_report_of(Plan plan, const Arguments& arguments) {
  PlanReport report{std::move(plan)};
  const bool copies = report.plan.copies() || report.plan.side_copy;
  report.is_ok = !report.plan.is_refused() && !(arguments.has("--require-view") && copies);
  if (arguments.has("--draw")) {
    report.drawing = draw_plan(report.plan);
  }
  return report;
}

WrittenResult write_plan_result(const PlanReport& report, const TensorFile& input,
                                const Arguments& arguments) {
  if (const std::string reason = report.plan.input.unreadable_reason(); !reason.empty()) {
    throw Error(reason + "; leave out -o to plan it", input.path, report.name);
  }
  const std::string path = *arguments.text("--output");
  NamedTensors result;
  result.register_tensor(report.name, carry_out(report.plan));
  result = apply_casts(parse_cast_rules(arguments.all("--cast")), result);
  const Tensor& source = report.plan.input;
  const DType dtype = result.get(report.name)->dtype();
  UnpickedScales({&input, 1}).require_cast_keeps_codes(report.name, source, dtype);
  Carried carried{{}, input.files.size() == 1 ? input.files.front().metadata : Metadata{}};
  if (std::ranges::all_of(report.plan.steps, [&](const PlanStep& step) {
        return step.result.element_count() == source.element_count() &&
               step.op.find("as_strided") == std::string::npos;
      })) {
    carried.tensors.push_back({source, dtype});
  }
  require_no_loss(path, {&input, 1}, {}, &carried);
  const ProgressBar progress;
  save(path, result, carried.metadata);
  return {path, dtype};
}

PlanReport plan_operand(const Arguments& arguments, const PlanRequest& request, Console& console) {
  const std::vector<TensorFile> files = open_operands(arguments, console);
  const NamedTensors::Entry& entry = single_tensor(files.front());
  PlanReport report = plan_report_of(
      in_context(files.front().path, entry.id, [&] { return make_plan(entry.tensor, request); }),
      arguments);
  report.name = entry.id;
  if (const auto path = arguments.text("--output"); path && report.is_ok) {
    report.written = write_plan_result(report, files.front(), arguments);
  } else if (path) {
    console.note(*path + " was not written");
  }
  return report;
}

ExitCode run_reshape_plan(const Arguments& arguments, Console& console) {
  require_plan_usage(arguments);
  const PlanRequest request = plan_request_of(arguments);
  const PlanReport report =
      arguments.has("--shape")
          ? plan_report_of(make_plan(described_tensor(arguments, request.names), request),
                           arguments)
          : plan_operand(arguments, request, console);
  console.notes(report.plan.notes);
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_plan_json(report, json);
  } else {
    write_plan_text(report, console.text());
  }
  return report.is_ok ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command reshape_plan_command() {
  return {"reshape-plan",
          "Say whether a reshape or a line of tensor code copies, and why",
          "[OPERAND]",
          {"tenspect reshape-plan --shape 8,12,128,64 --ops 'transpose(1, 2).reshape(8, 128, -1)'",
           "tenspect reshape-plan --let B=8,T=128,C=768 --shape B,T,C --ops 'x.view(B, T, 12, C // "
           "12)'",
           "tenspect reshape-plan data/matrix.npy --to 3,-1 -o reshaped.npy"},
          {{"--shape", "SHAPE", "Plan for this shape instead of a file"},
           {"--strides", "STRIDES", "The strides of --shape, in elements (default: row-major)"},
           {"--byte-strides", "STRIDES", "The same in bytes, as NumPy gives them; needs --dtype"},
           {"--offset", "N", "The storage offset of --shape, in elements"},
           {"--dtype", "DTYPE", "The dtype of --shape (default: float32)"},
           {"--to", "SHAPE", "Plan a reshape to this shape; one extent may be -1"},
           {"--ops", "CODE", "Plan PyTorch, NumPy or einops code, as pasted"},
           {"--let", "NAME=N,...", "Give values to the names in shapes and code",
            Repetition::Repeatable},
           {"--rules", "torch|numpy|burn",
            "The framework to follow where they differ (default: torch)"},
           {"--require-view", "", "Exit with 1 if any step copies"},
           {"--draw", "", "Show the storage element that each position reads, before and after"},
           kOutputFlag,
           kCastFlag,
           kOnlyFlag,
           kExcludeFlag},
          run_reshape_plan};
}

}  // namespace tenspect
