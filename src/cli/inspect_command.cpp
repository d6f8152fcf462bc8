#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/part_flag.hpp"
#include "cli/progress_bar.hpp"
#include "commands/inspect/examination.hpp"
#include "commands/inspect/inspect_share.hpp"
#include "layout/scalar_text.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/inspect/phrases.hpp"
#include "report/parts/part_key.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/quantiles.hpp"

namespace tenspect {
namespace {

InspectDisplay inspect_display_of(const Arguments& arguments, const Console& console) {
  const SortKey order = parse_sort_key(arguments.text("--sort").value_or("name"));
  return {.statistics = arguments.has("--stats") || (is_statistic(order) && console.wants_text()),
          .values = arguments.has("--values"),
          .metadata = arguments.has("--metadata"),
          .everything = arguments.has("--all"),
          .depth = arguments.integer_at_least("--depth", 1),
          .order = order};
}

/// "0.5,0.99", "[0.5, 0.99]", "0.5 0.99" or "50%,99%".
std::vector<double> quantile_fractions(const Arguments& arguments) {
  std::vector<double> fractions;
  std::string text = arguments.text("--quantiles").value_or("");
  std::ranges::replace_if(
      text,
      [](char letter) { return std::string_view(",;[]()").find(letter) != std::string_view::npos; },
      ' ');
  try {
    for (const std::string_view word : words_of(text)) {
      // An exponent divides by 100 with one rounding.
      fractions.push_back(to_double(
          parse_scalar(word.ends_with('%') ? std::string(word.substr(0, word.size() - 1)) + "e-2"
                                           : std::string(word))));
    }
    require_valid_fractions(fractions);
  } catch (const Error& error) {
    fail(ErrorKind::BadUsage, "--quantiles: {}", error.message());
  }
  if (fractions.empty() && arguments.has("--quantiles")) {
    fail(ErrorKind::BadUsage, "--quantiles takes a list such as 0.5,0.99");
  }
  return fractions;
}

Examination examination_of(const Arguments& arguments, const Console& console,
                           const Inspection& inspection, const InspectDisplay& display) {
  const bool is_described = console.wants_text() && shows_one_tensor(inspection, display);
  Examination examination{
      .statistics = display.statistics || is_statistic(display.order) || is_described,
      .histogram = arguments.has("--histogram"),
      .quantiles = quantile_fractions(arguments),
      .top = arguments.integer_at_least("--top", 1),
      .axis = arguments.integer("--per-axis")};
  if (arguments.has("--heatmap")) {
    examination.heat_map = terminal_grid(console.wants_text() ? console.text().style : Style{});
  }
  return examination;
}

void write_inspection_png(const std::string& path, const Inspection& inspection) {
  if (inspection.tensors.size() != 1) {
    fail("--png draws one tensor, and there are {}; choose one with FILE::NAME",
         count_text(std::ssize(inspection.tensors)));
  }
  require_no_loss(path, inspection.selections);
  const InspectedTensor& inspected = inspection.tensors.front();
  const HeatMap map = in_context(inspected.tensor().provenance().file, inspected.name(), [&] {
    expect_work(inspected.view().size_bytes());
    return heat_map(inspected.view(), kPngGrid);
  });
  write_heat_map_png(path, map, inspected.name());
}

ExitCode run_inspect(const Arguments& arguments, Console& console) {
  if (arguments.operands().empty()) {
    fail("inspect needs a file, a folder, or - for standard input");
  }
  const InspectDisplay display = inspect_display_of(arguments, console);
  const std::optional<std::string> png_path = arguments.text("--png");
  if (png_path) {
    require_png_path(*png_path);
  }
  const std::unique_ptr<Share> share = share_of(inspect_command(), arguments, console, {"--png"});
  Inspection& inspection = console.keep(with_progress_bar([&] {
    return list_tensors({arguments.operands(), open_options(arguments), selection_of(arguments),
                         arguments.text("--slice")});
  }));
  const Examination examination = examination_of(arguments, console, inspection, display);
  if (examination.axis) {
    account_for_missing_axis(inspection, *examination.axis);
  }
  console.notes(inspection.notes);
  for (const TensorFile& file : inspection.selections) {
    console.skipped(file.skipped);
  }
  const bool is_lone = inspection.tensors.size() == 1;
  const Inspection whole = share ? take_share(inspection, display.order, *share) : Inspection{};
  if (display.values && (console.wants_json() || !is_abridged(console.text().style, display))) {
    require_values(inspection, ValuesNeeded::PrintedInFull);
  } else if (display.values || examination.histogram || examination.heat_map ||
             (examination.wants_distribution() && is_lone)) {
    require_values(inspection, ValuesNeeded::All);
  } else if (display.statistics || examination.wants_distribution()) {
    require_values(inspection, ValuesNeeded::Decodable);
  }
  if (share) {
    share->rank_errors(inspection.errors);
  }
  {
    const ProgressBar progress;
    if (png_path && inspection.errors.empty()) {
      write_inspection_png(*png_path, inspection);
    } else if (png_path) {
      console.note(*png_path + " was not written");
    }
    examine(inspection, examination);
  }
  sort_tensors(inspection, display.order);

  if (console.wants_json()) {
    JsonWriter json = console.json();
    json.begin_object().key("ok").boolean(inspection.errors.empty());
    write_inspection_keys(json, inspection, display);
    if (share) {
      place_share(inspection, whole, display.order, *share);
      write_part_key(json, "inspect", *share, [&] {
        write_totals_keys(json.key("whole").begin_object(), whole, display);
        json.end_object();
        if (display.depth && is_statistic(display.order)) {
          json.key("sorted_depth").integer(*display.depth);
        }
      });
    }
    if (!inspection.errors.empty()) {
      write_errors(json, inspection.errors);
    }
    json.end_object();
  }
  if (console.wants_text()) {
    write_inspection_text(console.text(), inspection, display);
  }
  // Last, where a long table does not scroll them away.
  for (const Error& error : inspection.errors) {
    console.error(error);
  }
  return inspection.errors.empty() ? ExitCode::Fine : ExitCode::BadInput;
}

}  // namespace

Command inspect_command() {
  return {
      "inspect",
      "Show what a file holds: tensors, layouts, statistics and values",
      "OPERAND...",
      {"tenspect inspect model.safetensors --stats", "tenspect inspect checkpoint.pt --depth 1",
       "tenspect inspect model.safetensors::wte.weight --slice '0, :8'",
       "tenspect inspect activations.npy --histogram --heatmap",
       "tenspect inspect activations.npy --per-axis -1 --top 5 --quantiles 0.5,0.99"},
      {{"--stats", "", "Add statistics and a small histogram, and flag what is suspect"},
       {"--values", "", "Print the values"},
       {"--slice", "INDEX", "Look only at this part, in NumPy's notation: '0, :4, ::-1'"},
       {"--metadata", "", "Show the file's own metadata"},
       {"--all", "", "Do not fold repeated layers, or elide values and metadata"},
       {"--sort", "KEY",
        "Order by name, position, size, elements, min, max, absmax, mean, std, nan, inf or zeros"},
       {"--depth", "N", "Total by the first N parts of the names"},
       {"--per-axis", "N", "Give statistics for each index along this axis, and name the odd ones"},
       {"--top", "K", "List the K values of largest magnitude, with their indices"},
       {"--quantiles", "Q,...",
        "Give these exact quantiles of the finite values, such as 0.5,0.99"},
       {"--histogram", "", "Draw the distribution of the values"},
       {"--heatmap", "", "Draw the values as a heat map"},
       {"--png", "FILE", "Write one tensor's heat map as a picture"},
       kPartFlag,
       kOnlyFlag,
       kExcludeFlag},
      run_inspect};
}

}  // namespace tenspect
