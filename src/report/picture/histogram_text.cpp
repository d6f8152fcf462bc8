#include "report/picture/histogram_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "report/picture/scale_labels.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr auto kUprightEighths =
    std::to_array<std::string_view>({"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
constexpr auto kSidewaysEighths =
    std::to_array<std::string_view>({"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"});
constexpr std::size_t kShortestBars = 10;
constexpr std::size_t kLongestBars = 44;

/// The ends of each bin, or just the value where each bin is one integer.
std::vector<std::vector<std::string>> bin_range_cells(const Histogram& histogram) {
  std::vector<std::vector<std::string>> cells;
  if (std::holds_alternative<double>(histogram.front().low)) {
    std::vector<double> edges{to_double(histogram.front().low)};
    for (const HistogramBin& bin : histogram) {
      edges.push_back(to_double(bin.high));
    }
    const std::vector<std::string> labels = even_scale_labels(edges);
    for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
      cells.push_back({labels[bin], labels[bin + 1]});
    }
    return cells;
  }
  for (const HistogramBin& bin : histogram) {
    cells.push_back({scalar_text(DType::Int64, bin.low)});
    if (histogram.front().low != histogram.front().high) {
      cells.back().push_back(scalar_text(DType::Int64, bin.high));
    }
  }
  return cells;
}

}  // namespace

void draw_histogram(const TextOutput& out, const Histogram& histogram) {
  const std::vector<std::vector<std::string>> ranges = bin_range_cells(histogram);
  std::vector<Column> columns{{"value", Align::Right}};
  if (ranges.front().size() == 2) {
    columns = {{"from", Align::Right}, {"to", Align::Right}};
  }
  columns.insert(columns.end(), {{"count", Align::Right}, {"share", Align::Right}, {""}});
  std::int64_t total = 0;
  std::int64_t fullest = 1;
  for (const HistogramBin& bin : histogram) {
    total += bin.count;
    fullest = std::max(fullest, bin.count);
  }
  const auto table_with_bars = [&](std::size_t bar_columns) {
    Table table(columns);
    for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
      const auto count = static_cast<double>(histogram[bin].count);
      std::vector<std::string> cells = ranges[bin];
      cells.insert(cells.end(), {count_text(histogram[bin].count),
                                 percent_text(count / static_cast<double>(total)),
                                 bar_text(count / static_cast<double>(fullest), bar_columns)});
      table.add_row(std::move(cells));
    }
    return table;
  };
  const std::size_t taken = std::min(table_with_bars(1).width(), out.style.columns);
  table_with_bars(std::clamp(out.style.columns - taken, kShortestBars, kLongestBars)).write(out);
}

std::string sketch_text(const FiniteSummary& summary) {
  if (summary.min == summary.max) {
    return std::string(kUprightEighths.back());
  }
  const int fullest =
      std::max<int>(1, *std::max_element(summary.sketch.begin(), summary.sketch.end()));
  std::string text;
  for (const int count : summary.sketch) {
    text += level_text(static_cast<double>(count) / fullest);
  }
  return text;
}

std::string_view level_text(double share) {
  return kUprightEighths.at(static_cast<std::size_t>(std::ceil(8 * share)));
}

std::string bar_text(double share, std::size_t columns) {
  const auto eighths =
      static_cast<std::size_t>(std::ceil(share * 8 * static_cast<double>(columns)));
  std::string text;
  for (std::size_t i = 0; i < eighths / 8; ++i) {
    text += kSidewaysEighths.back();
  }
  return text.append(kSidewaysEighths[eighths % 8]);
}

std::string percent_text(double share) {
  if (share > 0 && share < 0.001) {
    return "<0.1%";
  }
  return share > 0.999 && share < 1 ? ">99.9%" : fmt::format("{:.1f}%", 100 * share);
}

}  // namespace tenspect
