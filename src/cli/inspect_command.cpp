#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/inspect/examination.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/inspect/phrases.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"
#include "runtime/progress.hpp"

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

Examination examination_of(const Arguments& arguments, const Console& console,
                           const Inspection& inspection, const InspectDisplay& display) {
  const bool is_described = console.wants_text() && shows_one_tensor(inspection, display);
  Examination examination{
      .statistics = display.statistics || is_statistic(display.order) || is_described,
      .histogram = arguments.has("--histogram")};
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
  Inspection& inspection =
      console.keep(list_tensors({arguments.operands(), open_options(arguments),
                                 selection_of(arguments), arguments.text("--slice")}));
  console.notes(inspection.notes);
  for (const TensorFile& file : inspection.selections) {
    console.skipped(file.skipped);
  }
  const Examination examination = examination_of(arguments, console, inspection, display);
  if (display.values && (console.wants_json() || !is_abridged(console.text().style, display))) {
    require_values(inspection, ValuesNeeded::PrintedInFull);
  } else if (display.values || examination.histogram || examination.heat_map) {
    require_values(inspection, ValuesNeeded::All);
  } else if (display.statistics) {
    require_values(inspection, ValuesNeeded::Decodable);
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
       "tenspect inspect activations.npy --histogram --heatmap"},
      {{"--stats", "", "Add statistics and a small histogram, and flag what is suspect"},
       {"--values", "", "Print the values"},
       {"--slice", "INDEX", "Look only at this part, in NumPy's notation: '0, :4, ::-1'"},
       {"--metadata", "", "Show the file's own metadata"},
       {"--all", "", "Do not fold repeated layers, or elide values and metadata"},
       {"--sort", "KEY",
        "Order by name, position, size, elements, min, max, absmax, mean, std, nan, inf or zeros"},
       {"--depth", "N", "Total by the first N parts of the names"},
       {"--histogram", "", "Draw the distribution of the values"},
       {"--heatmap", "", "Draw the values as a heat map"},
       {"--png", "FILE", "Write one tensor's heat map as a picture"},
       kOnlyFlag,
       kExcludeFlag},
      run_inspect};
}

}  // namespace tenspect
