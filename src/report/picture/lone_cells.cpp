#include "report/picture/lone_cells.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

namespace tenspect {
namespace {

/// More of one kind are a pattern, which shows by itself.
constexpr std::size_t kMostLoneCells = 32;
/// An outlier lies this many times farther from the median than all but the farthest few cells.
constexpr double kOutlierRatio = 3;

bool is_isolated_error(const HeatMap& map, std::int64_t place) {
  if (map.quantity != HeatQuantity::Error || map.cells[place] == 0) {
    return false;
  }
  const std::int64_t column = place % map.grid.columns;
  const auto has_error = [&](std::int64_t other) {
    return other >= 0 && other < std::ssize(map.cells) && map.cells[other] != 0;
  };
  return !has_error(place - map.grid.columns) && !has_error(place + map.grid.columns) &&
         (column == 0 || !has_error(place - 1)) &&
         (column + 1 == map.grid.columns || !has_error(place + 1));
}

std::function<bool(std::int64_t)> outlier_test(const HeatMap& map) {
  std::vector<double> values;
  std::copy_if(map.cells.begin(), map.cells.end(), std::back_inserter(values),
               [](double cell) { return std::isfinite(cell); });
  if (values.size() <= 2 * kMostLoneCells) {
    return [](std::int64_t) { return false; };
  }
  std::sort(values.begin(), values.end());
  const double median = values[values.size() / 2];
  const double reach = kOutlierRatio * std::max(median - values[kMostLoneCells],
                                                values.rbegin()[kMostLoneCells] - median);
  return [&map, median, reach](std::int64_t place) {
    return std::isfinite(map.cells[place]) && std::abs(map.cells[place] - median) > reach;
  };
}

}  // namespace

std::vector<std::int64_t> lone_cells(const HeatMap& map) {
  std::vector<std::int64_t> lone;
  const auto add_if_few = [&](const std::function<bool(std::int64_t)>& is_odd) {
    std::vector<std::int64_t> odd;
    for (std::int64_t place = 0; place < std::ssize(map.cells); ++place) {
      if (is_odd(place)) {
        odd.push_back(place);
      }
    }
    if (odd.size() <= kMostLoneCells) {
      lone.insert(lone.end(), odd.begin(), odd.end());
    }
  };
  add_if_few([&](std::int64_t place) { return !std::isfinite(map.cells[place]); });
  add_if_few([&](std::int64_t place) { return is_isolated_error(map, place); });
  add_if_few(outlier_test(map));
  std::sort(lone.begin(), lone.end());
  lone.erase(std::unique(lone.begin(), lone.end()), lone.end());
  return lone;
}

}  // namespace tenspect
