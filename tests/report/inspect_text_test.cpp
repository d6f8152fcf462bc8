#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "core/text.hpp"
#include "ops/inspect/examination.hpp"
#include "report/inspect/folding.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/inspect/layout_words.hpp"
#include "report/inspect/metadata_text.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"
#include "report/picture/heat_scale.hpp"
#include "report/values_text.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// With TENSPECT_UPDATE_SNAPSHOTS set, rewrites the snapshot first.
void check_inspect_snapshot(const std::string& name, const std::string& text) {
  const std::string path = project_path("tests/report/snapshots/" + name + ".txt");
  if (std::getenv("TENSPECT_UPDATE_SNAPSHOTS") != nullptr) {
    std::ofstream(path) << text;
  }
  CAPTURE(name);
  CHECK(text == read_text(path));
}

std::string text_written(const Style& style, const std::function<void(const TextOutput&)>& write) {
  std::string text;
  write({style, [&](std::string_view piece) { text += piece; }});
  return text;
}

std::string inspected_on_terminal(const std::string& sample, std::size_t columns,
                                  const InspectDisplay& display) {
  Inspection inspection = list_tensors({{data_path(sample)}});
  inspection.inputs.at(0).path = sample;
  examine(inspection, {.statistics = display.statistics});
  sort_tensors(inspection, display.order);
  return text_written({.is_terminal = true, .columns = columns}, [&](const TextOutput& out) {
    write_inspection_text(out, inspection, display);
  });
}

std::string values_printed(const Tensor& tensor, Elision elision, std::size_t columns = 100) {
  return text_written({.columns = columns},
                      [&](const TextOutput& out) { write_values_text(out, tensor, elision); });
}

std::string names_folded(const std::vector<std::string>& names) {
  std::vector<FoldCandidate> candidates;
  candidates.reserve(names.size());
  for (const std::string& name : names) {
    candidates.push_back({name, "alike"});
  }
  std::vector<std::string> folded;
  for (const Fold& fold : fold_names(candidates)) {
    folded.push_back(fold.name);
  }
  return joined(folded, " ");
}

std::vector<Rgb> pixels_of_png(const std::string& path) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  REQUIRE(png_image_begin_read_from_file(&image, path.c_str()) != 0);
  image.format = PNG_FORMAT_RGB;
  std::vector<Rgb> pixels(std::size_t{image.width} * image.height);
  REQUIRE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) != 0);
  return pixels;
}

}  // namespace

TEST_CASE("inspect's text on a terminal matches its snapshots", "[inspect]") {
  const std::string faults = "inspect/faults.safetensors";
  check_inspect_snapshot("folded", inspected_on_terminal(faults, 80, {}));
  check_inspect_snapshot("unfolded", inspected_on_terminal(faults, 80, {.everything = true}));
  check_inspect_snapshot("stats_80", inspected_on_terminal(faults, 80, {.statistics = true}));
  check_inspect_snapshot("stats_160", inspected_on_terminal(faults, 160, {.statistics = true}));
  check_inspect_snapshot("storage", inspected_on_terminal("inspect/training.pt", 80, {}));
  check_inspect_snapshot("depth", inspected_on_terminal("inspect/training.pt", 80, {.depth = 1}));
}

TEST_CASE("inspect's piped text matches its snapshots", "[inspect]") {
  const auto piped = [](const std::string& arguments) {
    return run_shell("tenspect inspect " + arguments, data_path("inspect")).out;
  };
  check_inspect_snapshot("piped", piped("faults.safetensors wave.npy --stats"));
  check_inspect_snapshot("one_tensor", piped("wave.npy"));
  check_inspect_snapshot("one_view", piped("training.pt::model.pos --metadata"));
  check_inspect_snapshot("pictures", piped("wave.npy --histogram --heatmap"));
}

TEST_CASE("the table fits the terminal's width", "[inspect]") {
  for (const std::size_t columns : {72U, 80U, 100U, 132U}) {
    const std::string text =
        inspected_on_terminal("inspect/training.pt", columns, {.statistics = true});
    for (const std::string& line : lines_of(text)) {
      CAPTURE(line);
      CHECK(display_width(line) <= columns);
    }
  }
}

TEST_CASE("names fold over their numbers", "[inspect]") {
  CHECK(names_folded({"h.0.a", "h.0.b", "h.1.a", "h.1.b"}) == "h.{0..1}.a h.{0..1}.b");
  CHECK(names_folded({"h.0", "h.2", "h.3", "h.4"}) == "h.{0,{2..4}}");
  CHECK(names_folded({"0.e.0", "0.e.1", "1.e.0", "1.e.1"}) == "{0..1}.e.{0..1}");
  CHECK(names_folded({"h.0", "h.2", "h.4"}) == "h.{0..4..2}");
  CHECK(names_folded({"x08", "x09", "x10", "x11"}) == "x{08..11}");
  CHECK(names_folded({"ln_1", "ln_2"}) == "ln_1 ln_2");
}

TEST_CASE("a shell expands folded names to exactly the names folded", "[inspect]") {
  Random random(2);
  std::vector<std::string> names;
  for (int place = 0; place < 14 * 3 * 2; ++place) {
    if (random.uniform() < 0.7) {
      names.push_back("l." + std::to_string(place / 6) + ".fc" + std::to_string(place / 2 % 3) +
                      (place % 2 == 0 ? ".07" : ".8"));
    }
  }
  const std::string folded = names_folded(names);
  CHECK(std::count(folded.begin(), folded.end(), ' ') < std::ssize(names) / 2);
  std::vector<std::string> expanded = lines_of(run_shell("printf '%s\\n' " + folded).out);
  std::sort(expanded.begin(), expanded.end());
  std::sort(names.begin(), names.end());
  CHECK(expanded == names);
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

TEST_CASE("values are aligned, wrapped and elided", "[inspect]") {
  CHECK(values_printed(tensor_of(DType::Float32, {2, 2}, {0.1, -20.25, NAN, 3}), Elision::None) ==
        "[[  0.1  -20.25]\n [nan      3.0 ]]\n");
  CHECK(values_printed(tensor_of(DType::Bool, {2}, {1, 0}), Elision::None) == "[ True False]\n");
  CHECK(values_printed(tensor_of(DType::BFloat16, {}, {0.1}), Elision::None) == "0.1\n");
  CHECK(values_printed(arange(DType::Int32, {0, 3}), Elision::None) == "[]\n");
  CHECK(values_printed(arange(DType::Int32, {2, 1, 2}), Elision::None) ==
        "[[[0 1]]\n\n [[2 3]]]\n");
  CHECK(values_printed(arange(DType::Int32, {7}), Elision::None, 10) == "[0 1 2 3\n 4 5 6]\n");
  CHECK(values_printed(arange(DType::Int32, {1001}), Elision::AsNumPy) ==
        "[   0    1    2 ...  998  999 1000]\n");
  CHECK(values_printed(arange(DType::Int32, {101, 1, 1}), Elision::Corners) ==
        "[[[  0]]\n\n ...\n\n [[100]]]\n");
}

TEST_CASE("a corner of a tensor of many short axes stays short", "[inspect]") {
  const Tensor many = arange(DType::Int32, {1}).with_layout({Shape(40, 2), Strides(40, 0), 0});
  const std::string text = values_printed(many, Elision::Corners, 200);
  CHECK(std::count(text.begin(), text.end(), '0') == 16);
  CHECK(std::count(text.begin(), text.end(), '[') == std::count(text.begin(), text.end(), ']'));
}

TEST_CASE("long metadata is elided unless all is asked for", "[inspect]") {
  FileInfo file{.path = "m.gguf"};
  file.metadata.push_back({"tokens", {MetadataValue::List(100, {std::string("a\n")})}});
  Inspection inspection;
  inspection.inputs.push_back({.files = {{file}}});
  const auto text_of = [&](const InspectDisplay& display) {
    return text_written({},
                        [&](const auto& out) { write_metadata_text(out, inspection, display); });
  };
  CHECK(text_of({}) == Containing{R"(tokens  ["a\n", "a\n", "a\n", "a\n", ...] (100 items))"});
  const std::string whole = text_of({.everything = true});
  CHECK(std::count(whole.begin(), whole.end(), '"') == 200);
}

TEST_CASE("the smallest error differs from none, without colour", "[heat_map]") {
  std::vector<double> values(64);
  values[9] = 1e-9;
  values[20] = values[21] = values[22] = 5;
  const Tensor zeros = tensor_of(DType::Float32, {8, 8}, std::vector<double>(64));
  const HeatMap map = error_heat_map(zeros, tensor_of(DType::Float32, {8, 8}, values), {4, 4});
  check_inspect_snapshot("error_map",
                         text_written({}, [&](const TextOutput& out) { draw_heat_map(out, map); }));
}

TEST_CASE("a PNG shows a lone NaN among many values", "[heat_map]") {
  const TemporaryFolder folder;
  const auto nan_pixels = [&](double value) {
    std::vector<double> values(1100 * 40, 1);
    values[20'011] = value;
    write_heat_map_png(folder.path("map.png"),
                       heat_map(Tensor::from_values(DType::Float64, {1100, 40}, values), kPngGrid));
    const std::vector<Rgb> pixels = pixels_of_png(folder.path("map.png"));
    return std::count(pixels.begin(), pixels.end(), kNanColour);
  };
  CHECK(nan_pixels(2) == 0);
  CHECK(nan_pixels(NAN) > 0);
}

}  // namespace tenspect::test
