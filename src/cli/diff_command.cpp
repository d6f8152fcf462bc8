#include <fmt/format.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/diff/diff.hpp"
#include "commands/heat_map.hpp"
#include "report/diff/diff_report.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"

namespace tenspect {
namespace {

DiffOptions diff_options(const Arguments& arguments) {
  DiffOptions options;
  options.tolerance = {arguments.number("--rtol").value_or(0),
                       arguments.number("--atol").value_or(0), arguments.number("--max-rel-rmse")};
  require_valid(options.tolerance);
  if (arguments.has("--structure")) {
    options.depth = DiffDepth::Structure;
    if (arguments.has("--heatmap") || arguments.has("--png")) {
      fail("--structure reads no values, so --heatmap and --png have nothing to draw");
    }
  }
  if (arguments.has("--ignore-dtype")) {
    options.dtypes = DTypeRule::Ignored;
  }
  PairingOptions& pairing = options.pairing;
  pairing.renames = arguments.all("--rename");
  pairing.selection = selection_of(arguments);
  if (arguments.has("--common")) {
    pairing.unpaired = UnpairedTensors::Ignored;
  }
  if (const std::optional<std::string> path = arguments.text("--order")) {
    pairing.order = read_order(*path);
  }
  const std::optional<RawFormat> raw = open_options(arguments).raw;
  pairing.is_raw_shapeless = raw && !raw->shape;
  return options;
}

DiffResult diff_operands(const Arguments& arguments, const DiffOptions& options, Console& console) {
  const Operand expected_operand = parse_operand(arguments.operands()[0]);
  const Operand actual_operand = parse_operand(arguments.operands()[1]);
  if (expected_operand.path == "-" && actual_operand.path == "-") {
    fail("standard input can be only one of EXPECTED and ACTUAL");
  }
  const TensorFile expected = open_operand(expected_operand, open_options(arguments));
  console.notes(expected.notes);
  const TensorFile actual = open_operand(actual_operand, open_options(arguments));
  console.notes(actual.notes);
  const ProgressBar progress;
  return diff(expected, actual, options);
}

void draw_errors(const Arguments& arguments, const DiffResult& result, Console& console) {
  const TensorDiff* const tensor = tensor_to_draw(result);
  if (tensor == nullptr) {
    console.note("no values were compared, so there is no heat map");
    return;
  }
  const auto map_in = [&](GridSize grid) {
    return error_heat_map(tensor->pair.expected->tensor, tensor->pair.actual->tensor, grid);
  };
  if (const std::optional<std::string> path = arguments.text("--png")) {
    write_heat_map_png(*path, map_in(kPngGrid), tensor->pair.name);
    console.note(fmt::format("{} shows the errors of {}", *path, tensor->pair.name));
  }
  if (!arguments.has("--heatmap")) {
    return;
  }
  if (console.wants_json()) {
    console.note("--heatmap draws nothing under --json (use --png)");
  } else if (tensor->comparison->is_equal) {
    console.note("all compared values are equal, so there is no heat map");
  } else {
    const TextOutput& out = console.text();
    out.line();
    out.line(out.style.painted(Tone::Strong, printable(tensor->pair.name)));
    draw_heat_map(out, map_in(terminal_grid(out.style)));
  }
}

ExitCode run_diff(const Arguments& arguments, Console& console) {
  if (arguments.operands().size() != 2) {
    fail("diff takes two operands, EXPECTED and ACTUAL, not {}", arguments.operands().size());
  }
  if (const std::optional<std::string> path = arguments.text("--png")) {
    require_png_path(*path);
  }
  const DiffOptions options = diff_options(arguments);
  if (options.tolerance.max_rel_rmse && (arguments.has("--rtol") || arguments.has("--atol"))) {
    console.note("--max-rel-rmse decides what passes; --rtol and --atol only count mismatches");
  }
  const DiffResult result = diff_operands(arguments, options, console);
  console.notes(result.notes);
  for (const Error& error : result.errors) {
    console.error(error);
  }
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_diff_keys(json.begin_object(), result);
    if (!result.errors.empty()) {
      write_errors(json, result.errors);
    }
    json.end_object();
  } else if (!result.tensors.empty()) {
    write_diff_text(console.text(), result, options);
  }
  if (arguments.has("--heatmap") || arguments.has("--png")) {
    draw_errors(arguments, result, console);
  }
  if (!result.errors.empty()) {
    return ExitCode::BadInput;
  }
  return result.passes() ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command diff_command() {
  return {
      "diff",
      "Compare two sets of tensors, and say why they differ",
      "EXPECTED ACTUAL",
      {"tenspect diff reference.npz port.safetensors --rtol 1e-4 --atol 1e-6",
       "tenspect diff f16.gguf q8.gguf --max-rel-rmse 0.01 --ignore-dtype",
       "tenspect diff old.pt new.safetensors --structure --rename '^module\\.='"},
      {{"--rtol", "R", "Let a value differ by R times the expected one (default 0)"},
       {"--atol", "A", "Let a value differ by A more than that (default 0)"},
       {"--max-rel-rmse", "X", "Pass a tensor whose error has at most X times its norm"},
       {"--ignore-dtype", "", "Pass tensors whose dtypes differ if their values pass"},
       {"--rename", "REGEX=NEW", "Rewrite ACTUAL's names before pairing", Repetition::Repeatable},
       {"--common", "", "Ignore the tensors that have no partner"},
       {"--order", "FILE", "Report in the order of these names, one a line"},
       {"--structure", "", "Compare only names, shapes and dtypes, from the headers"},
       {"--heatmap", "", "Draw where the errors of the first differing tensor lie"},
       {"--png", "FILE", "Write that heat map as a picture"},
       kOnlyFlag,
       kExcludeFlag},
      run_diff};
}

}  // namespace tenspect
