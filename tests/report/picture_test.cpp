#include <png.h>
#include <algorithm>
#include <cmath>

#include "report/captured_text.hpp"
#include "report/picture/heat_labels.hpp"
#include "report/picture/heat_map_png.hpp"
#include "report/picture/heat_map_text.hpp"
#include "report/picture/heat_scale.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/picture/lone_cells.hpp"
#include "report/picture/scale_labels.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::vector<Rgb> pixels_of_png(const std::string& path) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  REQUIRE(png_image_begin_read_from_file(&image, path.c_str()) != 0);
  image.format = PNG_FORMAT_RGB;
  std::vector<Rgb> pixels(std::size_t{image.width} * image.height);
  REQUIRE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) != 0);
  return pixels;
}

HeatMap heat_map_of_cells(const std::vector<double>& cells, std::int64_t columns) {
  const Shape shape{std::ssize(cells) / columns, columns};
  return heat_map(Tensor::from_values(DType::Float64, shape, cells), kPngGrid);
}

std::string heat_map_drawn(const Style& style, const HeatMap& map) {
  return text_written(style, [&](const TextOutput& out) { draw_heat_map(out, map); });
}

}  // namespace

TEST_CASE("the smallest error differs from none, without colour", "[heat_map]") {
  std::vector<double> values(64);
  values[9] = 1e-9;
  values[20] = values[21] = values[22] = 5;
  const Tensor zeros = tensor_of(DType::Float32, {8, 8}, std::vector<double>(64));
  const HeatMap map = error_heat_map(zeros, tensor_of(DType::Float32, {8, 8}, values), {4, 4});
  check_text_snapshot("error_map", heat_map_drawn({}, map));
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

TEST_CASE("a heat map in colour matches its snapshot", "[heat_map]") {
  const HeatMap map = heat_map_of_cells({-1, 0, 1, NAN, INFINITY, 0.5}, 3);
  check_text_snapshot(
      "colour_map", heat_map_drawn({.is_terminal = true, .has_colour = true, .columns = 40}, map));
}

TEST_CASE("a heat map fits the terminal, whatever the shape", "[heat_map]") {
  const std::size_t columns = GENERATE(80U, 160U);
  const Style style{.is_terminal = true, .has_colour = columns == 80, .columns = columns};
  for (const Shape& shape : {Shape{}, {5000}, {3, 2000}, {2000, 3}, {10, 10, 10, 10, 2, 2}}) {
    const HeatMap map = heat_map(arange(DType::Float32, shape), terminal_grid(style));
    for (const std::string& line : lines_of(heat_map_drawn(style, map))) {
      CAPTURE(line);
      REQUIRE(display_width(line) <= columns);
    }
  }
}

TEST_CASE("rows and columns are labelled with the tensor's own indices", "[heat_map]") {
  const HeatMap map = heat_map(arange(DType::Float32, {3, 10, 8, 4}), {15, 8});
  CHECK(arrangement_text(map) == "[3, 10, 8, 4]: axes 0-1 down, axes 2-3 across");
  CHECK(row_label(map, 7) == "1,4");
  CHECK(column_label(map, 5) == "5,0");
  CHECK(row_label(heat_map(arange(DType::Float32, {100}), {64, 64}), 2) == "64");
}

TEST_CASE("a scale keeps order, and its ends, at any magnitude", "[heat_map]") {
  const double unit = GENERATE(1.0, 1e300, 5e-324);
  const std::vector<std::vector<double>> cases{
      {1, 2, 3, 4}, {-4, -1, 2, 4}, {1, 2, 3, 1e8}, {-1e8, -1, 2, 1e8}, {-4, -3, -2, -1}};
  for (std::vector<double> cells : cases) {
    for (double& cell : cells) {
      cell *= unit;
    }
    CAPTURE(cells);
    const HeatScale scale(heat_map_of_cells(cells, 2));
    CHECK(scale.place_of(cells[0]) == 0);
    CHECK(scale.place_of(cells[1]) < scale.place_of(cells[2]));
    CHECK(scale.place_of(cells[3]) == 1);
    CHECK(scale.ticks(48).line.find('n') == std::string::npos);
  }
}

TEST_CASE("an outlier does not wash out the values of both signs around it", "[heat_map]") {
  const HeatScale scale(heat_map_of_cells({-1, 1, -2, 1000}, 2));
  CHECK(scale.is_logarithmic());
  CHECK(scale.place_of(0) == 0.5);
  CHECK(scale.place_of(2) > 0.55);
}

TEST_CASE("lone cells are the few odd ones, and noise has none", "[heat_map]") {
  Random random(4);
  std::vector<double> cells(2500);
  std::generate(cells.begin(), cells.end(), [&] { return random.normal(); });
  CHECK(lone_cells(heat_map_of_cells(cells, 50)).empty());
  cells[70] = -30;
  cells[900] = NAN;
  CHECK(lone_cells(heat_map_of_cells(cells, 50)) == std::vector<std::int64_t>{70, 900});

  std::fill(cells.begin(), cells.end(), 0);
  std::fill_n(cells.begin(), 500, 1);
  cells[2000] = 1e-9;
  HeatMap errors = heat_map_of_cells(cells, 50);
  errors.quantity = HeatQuantity::Error;
  CHECK(lone_cells(errors) == std::vector<std::int64_t>{2000});
}

TEST_CASE("labels have the digits that tell them apart", "[heat_map]") {
  using Labels = std::vector<std::string>;
  CHECK(rounded_text(2303.4, 3) == "2303");
  CHECK(rounded_text(2.3034e9, 3) == "2.3e+09");
  CHECK(scale_labels({1e6, 1e6 + 0.5}) == Labels{"1000000", "1000000.5"});
  CHECK(even_scale_labels({-0.1, -1e-17, 0.1}) == Labels{"-0.10", "0.00", "0.10"});
}

TEST_CASE("a histogram of few integers has a bar for each value", "[inspect]") {
  const Tensor labels = tensor_of(DType::Int8, {4}, {-1, 1, 1, 1});
  const Histogram histogram = histogram_of(labels, *statistics(labels).finite);
  check_text_snapshot("integer_histogram", text_written({}, [&](const TextOutput& out) {
                        draw_histogram(out, histogram);
                      }));
}

}  // namespace tenspect::test
