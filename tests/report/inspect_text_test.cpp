#include <algorithm>

#include "base/text.hpp"
#include "commands/inspect/examination.hpp"
#include "report/captured_text.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/inspect/layout_words.hpp"
#include "report/inspect/metadata_text.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string inspected_on_terminal(const std::string& path, std::size_t columns,
                                  const InspectDisplay& display) {
  Inspection inspection = list_tensors({{path}});
  inspection.inputs.at(0).path = path.substr(path.rfind('/') + 1);
  examine(inspection, {.statistics = display.statistics});
  sort_tensors(inspection, display.order);
  return text_written(
      {.is_terminal = true,
       .columns = columns,
       .word_setting = [](const Setting& setting) { return "--" + setting.name; }},
      [&](const TextOutput& out) { write_inspection_text(out, inspection, display); });
}

/// Shapes only: 32 quantised layers with long names.
std::string write_language_model(TemporaryFolder& folder) {
  std::vector<std::string> entries{
      R"("lm_head.weight": {"dtype": "q6_k", "shape": [32000, 4096]})"};
  for (int layer = 0; layer < 32; ++layer) {
    const std::string prefix = "\"model.layers." + std::to_string(layer);
    entries.push_back(prefix +
                      R"(.mlp.up_proj.weight": {"dtype": "q4_k", "shape": [11008, 4096]})");
    entries.push_back(prefix +
                      R"(.post_attention_layernorm.weight": {"dtype": "f32", "shape": [4096]})");
  }
  return folder.write("model.json", "{" + joined(entries, ",") + "}");
}

}  // namespace

TEST_CASE("inspect's text on a terminal matches its snapshots", "[inspect]") {
  const std::string faults = data_path("inspect/faults.safetensors");
  check_text_snapshot("folded", inspected_on_terminal(faults, 80, {}));
  check_text_snapshot("unfolded", inspected_on_terminal(faults, 80, {.everything = true}));
  check_text_snapshot("stats_80", inspected_on_terminal(faults, 80, {.statistics = true}));
  check_text_snapshot("stats_160", inspected_on_terminal(faults, 160, {.statistics = true}));

  const std::string training = data_path("inspect/training.pt");
  check_text_snapshot("storage", inspected_on_terminal(training, 80, {}));
  check_text_snapshot("depth",
                      inspected_on_terminal(training, 80, {.depth = 1, .order = SortKey::Size}));

  TemporaryFolder folder;
  check_text_snapshot("quantised", inspected_on_terminal(write_language_model(folder), 100, {}));
}

TEST_CASE("inspect's piped text matches its snapshots", "[inspect]") {
  const auto piped = [](const std::string& arguments) {
    return run_shell("tenspect inspect " + arguments, data_path("inspect")).out;
  };
  check_text_snapshot("piped", piped("faults.safetensors wave.npy --stats"));
  check_text_snapshot("one_tensor", piped("wave.npy"));
  check_text_snapshot("one_view", piped("training.pt::model.pos --metadata"));
  check_text_snapshot("pictures", piped("wave.npy --histogram --heatmap"));
}

TEST_CASE("the table fits the terminal's width", "[inspect]") {
  const std::size_t columns = GENERATE(80U, 90U, 100U, 132U);
  TemporaryFolder folder;
  const std::string model = write_language_model(folder);
  const std::string text =
      inspected_on_terminal(data_path("inspect/training.pt"), columns, {.statistics = true}) +
      inspected_on_terminal(model, columns, {});
  for (const std::string& line : lines_of(text)) {
    CAPTURE(line);
    CHECK(display_width(line) <= columns);
  }
}

TEST_CASE("a terminal too narrow for the statistics gets no other columns", "[inspect]") {
  const std::string text =
      inspected_on_terminal(data_path("inspect/faults.safetensors"), 30, {.statistics = true});
  CHECK(lines_of(text).at(1) == "name     min    max     mean    std  histogram");
}

TEST_CASE("statistics keep the digits that tell values apart", "[inspect]") {
  TemporaryFolder folder;
  const std::string path = folder.write("t.json", R"({"a": [1000000.25, 1000000.75], "b": [1]})");
  CHECK(inspected_on_terminal(path, 120, {.statistics = true}) ==
        Containing{"1000000.25  1000000.75  1000000.5  0.25"});
}

TEST_CASE("layouts are put in words", "[inspect]") {
  CHECK(layout_words(Layout::contiguous({2, 3})) == "row-major");
  CHECK(layout_words(Layout::column_major({2, 3, 4, 5})) == "column-major");
  CHECK(layout_words({{2, 3, 4, 5}, {60, 1, 15, 3}, 0}) == "channels-last");
  CHECK(layout_words({{1, 3, 4, 5}, {60, 1, 15, 3}, 0}) == "channels-last");
  CHECK(layout_words({{2, 3, 4}, {4, 8, 1}, 0}) == "axes stored in the order [1, 0, 2]");
  CHECK(layout_words({{2, 3}, {0, 1}, 0}) == "broadcast along axis 0");
  CHECK(layout_words({{2, 3}, {8, 1}, 0}) == "row-major, with gaps");
  CHECK(layout_words({{4, 3}, {2, 1}, 0}) == "row-major, with overlap");
  CHECK(layout_words({{2, 3}, {3, -1}, 2}) == "row-major, reversed along axis 1");
}

TEST_CASE("long metadata is elided unless all is asked for", "[inspect]") {
  FileInfo file{.path = "m.gguf"};
  file.metadata.push_back({"tokens", {MetadataValue::List(100, {std::string("a\n")})}});
  file.metadata.push_back({"epsilon", {double{1e-5F}}});
  Inspection inspection;
  inspection.inputs.push_back({.files = {{file}}});
  const auto text_of = [&](const InspectDisplay& display) {
    return text_written({},
                        [&](const auto& out) { write_metadata_text(out, inspection, display); });
  };
  CHECK(text_of({}) == Containing{R"(tokens   ["a\n", "a\n", "a\n", "a\n", ...] (100 items))"});
  CHECK(text_of({}) == Containing{"epsilon  1e-05\n"});
  const std::string whole = text_of({.everything = true});
  CHECK(std::count(whole.begin(), whole.end(), '"') == 200);
}

}  // namespace tenspect::test
