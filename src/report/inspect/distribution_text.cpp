#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "base/text.hpp"
#include "commands/inspect/notable_slices.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/inspect/distribution_report.hpp"
#include "report/inspect/lines.hpp"
#include "report/inspect/phrases.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/picture/scale_labels.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr int kQuantileDigits = 6;
constexpr int kSliceDigits = 4;
/// With its label, a sparkline fits 80 columns.
constexpr std::int64_t kSparklineCells = 64;
/// Up to here each slice has a row, as the channels of an image should.
constexpr std::size_t kSlicesTabulated = 8;
constexpr std::size_t kSlicesNamed = 8;

void write_quantiles_fact(const TextOutput& out, const std::vector<Quantile>& quantiles) {
  std::vector<std::string> parts;
  parts.reserve(quantiles.size());
  for (const auto& [fraction, value] : quantiles) {
    parts.push_back(fmt::format("{}: {}", fraction, rounded_text(value, kQuantileDigits)));
  }
  write_fact(out, "quantiles",
             std::isnan(quantiles.front().value) ? "no value is finite" : joined(parts, ", "));
}

void write_top_facts(const TextOutput& out, const std::vector<IndexedValue>& top, DType dtype) {
  if (top.empty()) {
    write_fact(out, "top", "no value is finite");
  }
  std::size_t width = 0;
  for (const IndexedValue& entry : top) {
    width = std::max(width, scalar_text(dtype, entry.value).size());
  }
  for (const IndexedValue& entry : top) {
    write_fact(out, &entry == top.data() ? "top" : "",
               fmt::format("{:>{}} at {}", scalar_text(dtype, entry.value), width,
                           list_text(entry.index)));
  }
}

/// Each cell has the largest norm of its slices, on a scale from 0.
void write_sparkline_facts(const TextOutput& out, const AxisStatistics& slices) {
  const auto count = static_cast<std::int64_t>(slices.size());
  const std::int64_t per_cell = divide_rounding_up(count, kSparklineCells);
  std::vector<double> cells(static_cast<std::size_t>(divide_rounding_up(count, per_cell)));
  std::vector<bool> is_spoilt(cells.size());
  double least = INFINITY;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const SliceStatistics slice = slices[index];
    const std::size_t cell = index / static_cast<std::size_t>(per_cell);
    is_spoilt[cell] = is_spoilt[cell] || slice.nan_count + slice.infinity_count > 0;
    if (slice.finite) {
      cells[cell] = std::max(cells[cell], slice.finite->norm);
      least = std::min(least, slice.finite->norm);
    }
  }
  const double most = std::ranges::max(cells);
  std::string line;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const double share = cells[cell] == 0 ? 0 : cells[cell] == most ? 1 : cells[cell] / most;
    line += is_spoilt[cell] ? out.style.painted(Tone::Bad, "!") : std::string(level_text(share));
  }
  write_fact(out, fmt::format("axis {}", slices.axis()),
             fmt::format("{} of {}{}{}", count_text(count, "slice"),
                         count_text(slices.slice_element_count(), "element"),
                         least > most ? ""
                                      : fmt::format(", with norms from {} to {}",
                                                    rounded_text(least, kSliceDigits),
                                                    rounded_text(most, kSliceDigits)),
                         per_cell > 1 ? fmt::format("; {} to a cell", count_text(per_cell)) : ""));
  write_fact(out, "", line);
}

/// "3, 8..11 and 40 more".
std::string index_runs_text(const std::vector<std::int64_t>& indices, std::size_t most_runs) {
  std::vector<std::string> runs;
  std::size_t done = 0;
  while (done < indices.size() && runs.size() < most_runs) {
    const std::int64_t first = indices[done];
    while (++done < indices.size() && indices[done] == indices[done - 1] + 1) {
    }
    const std::int64_t last = indices[done - 1];
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{}..{}", first, last));
  }
  const auto rest = static_cast<std::int64_t>(indices.size() - done);
  return joined(runs, ", ") + (rest > 0 ? fmt::format(" and {} more", count_text(rest)) : "");
}

void write_notable_facts(const TextOutput& out, const AxisStatistics& slices, std::size_t most) {
  const NotableSlices notable = notable_slices(slices);
  const std::size_t shown = std::min(most, notable.outliers.size());
  for (const OutlyingSlice& outlier : std::span(notable.outliers).first(shown)) {
    write_fact(
        out, &outlier == notable.outliers.data() ? "outliers" : "",
        fmt::format("{}: {} {}, {} times the median",
                    out.style.painted(Tone::Warning, std::to_string(outlier.index)),
                    outlier.measure == OutlyingSlice::Measure::Norm ? "norm" : "peak",
                    rounded_text(outlier.value, kSliceDigits), rounded_text(outlier.ratio, 2)));
  }
  if (const auto rest = static_cast<std::int64_t>(notable.outliers.size() - shown)) {
    write_fact(out, "", fmt::format("and {} more", count_text(rest)));
  }
  if (shown == 0) {
    write_fact(out, "outliers", "none");
  }
  const auto write_indices = [&](std::string_view label, const std::vector<std::int64_t>& indices,
                                 Tone tone, std::string_view remark) {
    if (!indices.empty()) {
      write_fact(out, label,
                 out.style.painted(tone, index_runs_text(indices, most)).append(remark));
    }
  };
  write_indices("NaN in", notable.with_nan, Tone::Bad, "");
  write_indices("inf in", notable.with_infinity, Tone::Bad, "");
  write_indices("dead", notable.dead, Tone::Warning, " (all zeros)");
  write_indices("faint", notable.faint, Tone::Warning, " (under 1% of the median norm)");
  write_indices("constant", notable.constant, Tone::Warning, "");
}

void write_slice_table(const TextOutput& out, const AxisStatistics& slices) {
  std::vector<Column> columns;
  for (const char* heading : {"index", "min", "max", "mean", "std", "norm", "NaN", "inf"}) {
    columns.push_back({heading, Align::Right});
  }
  Table table(std::move(columns));
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const SliceStatistics slice = slices[index];
    SummaryFigures figures{"-", "-", "-", "-"};
    if (const auto& finite = slice.finite) {
      figures = summary_figures(
          {finite->min, finite->max, finite->mean, finite->standard_deviation}, kSliceDigits);
    }
    table.add_row({std::to_string(index), figures.min, figures.max, figures.mean,
                   figures.standard_deviation,
                   slice.finite ? rounded_text(slice.finite->norm, kSliceDigits) : "-",
                   std::to_string(slice.nan_count), std::to_string(slice.infinity_count)});
  }
  out.line();
  table.write(out);
}

}  // namespace

void write_distribution_text(const TextOutput& out, const Distribution& distribution, DType dtype,
                             const InspectDisplay& display) {
  if (!distribution.quantiles.empty()) {
    write_quantiles_fact(out, distribution.quantiles);
  }
  if (distribution.top) {
    write_top_facts(out, *distribution.top, dtype);
  }
  const std::optional<AxisStatistics>& slices = distribution.per_axis;
  if (slices && slices->slice_element_count() == 0) {
    write_fact(out, fmt::format("axis {}", slices->axis()), "there are no elements");
  } else if (slices) {
    write_sparkline_facts(out, *slices);
    write_notable_facts(out, *slices, display.everything ? slices->size() : kSlicesNamed);
    if (display.everything || slices->size() <= kSlicesTabulated) {
      write_slice_table(out, *slices);
    }
  }
}

}  // namespace tenspect
