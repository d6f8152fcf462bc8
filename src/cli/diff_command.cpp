#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/part_flag.hpp"
#include "cli/progress_bar.hpp"
#include "commands/diff/diff_share.hpp"
#include "commands/diff/pairing.hpp"
#include "commands/heat_map.hpp"
#include "io/opening_plan.hpp"
#include "report/diff/diff_report.hpp"
#include "report/parts/diff_parts.hpp"
#include "report/parts/part_key.hpp"
#include "report/picture/error_bars.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"
#include "tensor/passes/compare_pass.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {
namespace {

DiffOptions diff_options(const Arguments& arguments) {
  const std::optional<std::string> order_path = arguments.text("--order");
  DiffOptions options{.rtol = arguments.number("--rtol").value_or(0),
                      .atol = arguments.number("--atol").value_or(0),
                      .max_rel_rmse = arguments.number("--max-rel-rmse"),
                      .ignore_dtype = arguments.has("--ignore-dtype"),
                      .allow_rounding = arguments.has("--allow-rounding"),
                      .structure = arguments.has("--structure"),
                      .common = arguments.has("--common"),
                      .allow_skipped = arguments.has("--allow-skipped"),
                      .rename = arguments.all("--rename"),
                      .only = arguments.all("--only"),
                      .exclude = arguments.all("--exclude"),
                      .order = order_path ? read_order(*order_path) : std::vector<std::string>{},
                      .match = arguments.has("--match"),
                      .slice = arguments.text("--slice"),
                      .expect_changed = arguments.all("--expect-changed"),
                      .depth = arguments.integer_at_least("--depth", 1),
                      .min_coverage = arguments.number("--min-coverage")};
  if (const std::optional<std::string> path = arguments.text("--map")) {
    options.map = TensorMap::read(*path);
  }
  if (arguments.has("--write-map") && !options.match) {
    fail(ErrorKind::BadUsage,
         "--write-map saves the rules that --match finds, so it needs --match");
  }
  // A tolerance of 0 is still one that was given.
  const bool has_tolerance = arguments.has("--rtol") || arguments.has("--atol");
  if (options.match && has_tolerance && options.rtol == 0 && options.atol == 0 &&
      !options.max_rel_rmse) {
    options.max_rel_rmse = 0;
  }
  require_valid(options.tolerance());
  if (const std::optional<std::string> key = arguments.text("--sort")) {
    options.sort = key == "name"       ? DiffSort::Name
                   : key == "position" ? DiffSort::Position
                                       : DiffSort::Error;
  }
  options.table = arguments.has("--table");
  if (options.structure && (arguments.has("--heatmap") || arguments.has("--png"))) {
    fail(ErrorKind::BadUsage,
         "--structure reads no values, so --heatmap and --png have nothing to draw");
  }
  return options;
}

DiffResult diff_operands(const Arguments& arguments, DiffOptions options, DiffShare* share) {
  const std::optional<std::string> mask = arguments.text("--mask");
  const std::vector<std::string>& operands = arguments.operands();
  const auto is_piped = [](const std::string& operand) {
    return parse_operand(operand).path == "-";
  };
  if (is_piped(operands[0]) && is_piped(operands[1])) {
    fail(ErrorKind::BadUsage, "standard input can be only one of EXPECTED and ACTUAL");
  }
  if (mask && is_piped(*mask) && std::ranges::any_of(operands, is_piped)) {
    fail(ErrorKind::BadUsage, "standard input cannot be both the mask and an operand");
  }
  OpenOptions opening = open_options(arguments);
  opening.dequantize |= options.match;
  const ProgressBar progress;
  const ReadPlan reads = plan_opening(operands);
  const DiffOperand expected(operands[0], opening);
  const DiffOperand actual(operands[1], opening);
  std::vector<std::string> other_inputs = arguments.all("--order");
  if (mask) {
    const TensorFile file = open_operand(parse_operand(*mask), opening);
    options.mask = single_tensor(file).tensor;
    if (share != nullptr) {
      share->share().identify(file.tensors);
    }
    for (const FileInfo& part : file.files) {
      other_inputs.push_back(part.path);
    }
  }
  if (const std::optional<std::string> map = arguments.text("--map")) {
    other_inputs.push_back(*map);
  }
  for (const char* flag : {"--png", "--write-map"}) {
    if (const std::optional<std::string> output = arguments.text(flag)) {
      require_no_loss(*output, std::array{expected.file, actual.file}, other_inputs);
    }
  }
  return share != nullptr ? diff_part(expected, actual, std::move(options), *share)
                          : diff(expected, actual, options);
}

/// The first divergence, else the tensor that leads the report if it fails by its values, else the
/// first that does, that is not equal, or that has values. Null if no values were compared.
const TensorDiff* tensor_to_draw(const DiffResult& result) {
  const auto rank = [&](const TensorDiff& tensor) {
    if (!tensor.comparison || tensor.expected->tensor.element_count() == 0) {
      return 0;
    }
    if (result.run && result.run->first_divergence == tensor.name) {
      return 5;
    }
    if (leads_report(tensor, result.options)) {
      return 4;
    }
    return !tensor.comparison->passes && !tensor.passes ? 3 : !tensor.comparison->is_equal ? 2 : 1;
  };
  const auto best = std::max_element(
      result.tensors.begin(), result.tensors.end(),
      [&](const TensorDiff& left, const TensorDiff& right) { return rank(left) < rank(right); });
  return best != result.tensors.end() && rank(*best) > 0 ? &*best : nullptr;
}

void draw_errors(const Arguments& arguments, const DiffResult& result, Console& console) {
  const TensorDiff* const tensor = tensor_to_draw(result);
  if (tensor == nullptr) {
    console.note("no values were compared, so there is no heat map");
    return;
  }
  const auto map_in = [&](GridSize grid) {
    return error_heat_map(tensor->expected->tensor, tensor->actual->tensor, grid);
  };
  const std::optional<std::string> path = arguments.text("--png");
  if (path && result.run) {
    write_error_bars_png(*path, result);
    console.note(*path + " shows each pair's error");
  } else if (path) {
    write_heat_map_png(*path, map_in(kPngGrid), tensor->name);
    console.note(fmt::format("{} shows the errors of {}", *path, tensor->name));
  }
  if (!arguments.has("--heatmap")) {
    return;
  }
  if (!console.wants_text()) {
    console.note("--heatmap draws nothing under --json (use --png)");
  } else if (tensor->comparison->is_equal) {
    console.note("all compared values are equal, so there is no heat map");
  } else {
    const TextOutput& out = console.text();
    out.line();
    out.line(out.style.painted(Tone::Strong, printable(tensor->name)));
    draw_heat_map(out, map_in(terminal_grid(out.style)));
  }
}

void write_found_map(const std::string& path, const DiffResult& result, Console& console) {
  if (result.rules->rules.empty()) {
    console.note(fmt::format("no rule was found, so {} was not written", path));
    return;
  }
  result.rules->write(path);
  const bool has_guess =
      std::any_of(result.tensors.begin(), result.tensors.end(), [](const TensorDiff& tensor) {
        return tensor.conversion && tensor.conversion->certainty == Certainty::Ambiguous;
      });
  console.note(
      fmt::format("wrote {} to {}{}", count_text(std::ssize(result.rules->rules), "rule"), path,
                  !result.passes() ? "; they may be incomplete, since the diff fails"
                  : has_guess ? "; check those of the ambiguous tensors, which go by names alone"
                              : ""));
}

ExitCode run_diff(const Arguments& arguments, Console& console) {
  if (arguments.operands().size() != 2) {
    fail(ErrorKind::BadUsage, "diff takes two operands, EXPECTED and ACTUAL, not {}",
         arguments.operands().size());
  }
  if (const std::optional<std::string> path = arguments.text("--png")) {
    require_png_path(*path);
  }
  const DiffOptions options = diff_options(arguments);
  if (arguments.has("--max-rel-rmse") && (arguments.has("--rtol") || arguments.has("--atol"))) {
    console.note("--max-rel-rmse decides what passes; --rtol and --atol only count mismatches");
  }
  const std::unique_ptr<Share> share = share_of(
      diff_command(), arguments, console, {"--match", "--table", "--sort", "--heatmap", "--png"});
  const std::unique_ptr<DiffShare> pairs = share ? std::make_unique<DiffShare>(*share) : nullptr;
  const DiffResult result = diff_operands(arguments, options, pairs.get());
  console.skipped(result.skipped);
  console.notes(result.notes);
  if (const std::optional<std::string> path = arguments.text("--write-map")) {
    write_found_map(*path, result, console);
  }
  for (const Error& error : result.errors) {
    console.error(error);
  }
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_diff_keys(json.begin_object(), result);
    if (share) {
      write_part_key(json, "diff", *share,
                     [&] { write_diff_part_keys(json, pairs->tally, options); });
    }
    if (!result.errors.empty()) {
      write_errors(json, result.errors);
    }
    json.end_object();
  }
  if (console.wants_text() &&
      (!result.tensors.empty() || result.numbers_compared > 0 || result.lacks_coverage())) {
    write_diff_text(console.text(), result);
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
       "tenspect diff base/ tuned/ --expect-changed 'layers.{4..5}.*' --depth 2",
       "tenspect diff f16.gguf q8.gguf --allow-rounding",
       "tenspect diff model.safetensors port.gguf --match --write-map port.map.json",
       "tenspect diff old.pt new.safetensors --structure --rename '^module\\.='"},
      // The last tolerance counts, so that advice can be added to a command as it stands.
      {{"--rtol", "R", "Let a value differ by R times the expected one (default 0)"},
       {"--atol", "A", "Let a value differ by A more than that (default 0); the last counts",
        Repetition::Repeatable},
       {"--max-rel-rmse", "X",
        "Pass a tensor whose error has at most X times its norm; the last counts",
        Repetition::Repeatable},
       {"--ignore-dtype", "", "Pass tensors whose dtypes differ if their values pass"},
       {"--allow-rounding", "", "Pass what the dtypes, quantisation or printed digits explain"},
       {"--match", "", "Pair tensors by their values, whatever their names and layouts"},
       {"--write-map", "FILE", "Save the rules that --match finds"},
       {"--map", "FILE", "Apply those rules to EXPECTED first"},
       {"--rename", "REGEX=NEW", "Rewrite ACTUAL's names before pairing", Repetition::Repeatable},
       {"--common", "", "Ignore the tensors that have no partner"},
       {"--slice", "INDEX", "Compare only this part of each pair, in NumPy's notation: ':, -1'"},
       {"--mask", "OPERAND", "Compare only where this tensor, over the leading axes, is not zero"},
       {"--min-coverage", "F", "Fail if less than this share of EXPECTED's elements is compared"},
       {"--expect-changed", "GLOB", "Pass only if these tensors differ, and no others do",
        Repetition::Repeatable},
       {"--depth", "N", "Show how far each module moved, by the first N parts of the names"},
       {"--order", "FILE", "Report in the order of these names, one a line"},
       {"--table", "", "Show every pair's error in the order run, and where it first jumps"},
       {"--sort", "name|position|error", "Show that table in another order"},
       {"--structure", "", "Compare only names, shapes and dtypes, from the headers"},
       {"--heatmap", "", "Draw where the errors of the first differing tensor lie"},
       {"--png", "FILE", "Write that heat map, or the bars of --table, as a picture"},
       kPartFlag,
       kAllowSkippedFlag,
       kOnlyFlag,
       kExcludeFlag},
      run_diff};
}

}  // namespace tenspect
