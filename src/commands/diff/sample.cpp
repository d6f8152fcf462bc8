#include "commands/diff/sample.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "commands/diff/boxes.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Counts the different ordinary values of a sample, up to as many as it needs.
class ValueVariety {
 public:
  [[nodiscard]] bool is_enough() const { return seen_.size() >= kEnough; }

  [[nodiscard]] bool is_new(double value) const {
    return !is_enough() && std::isfinite(value) && !is_fill_like(value) &&
           std::find(seen_.begin(), seen_.end(), value) == seen_.end();
  }

  void add(std::span<const double> values) {
    for (const double value : values) {
      if (is_enough()) {
        return;
      }
      if (is_new(value)) {
        seen_.push_back(value);
      }
    }
  }

 private:
  /// A line has two numbers, which leaves six values to contradict it.
  static constexpr std::size_t kEnough = 8;
  std::vector<double> seen_;
};

void add_varied_runs(const Tensor& tensor, std::int64_t run_elements, ValueVariety& variety,
                     TensorSample& sample) {
  // A mask or a ternary weight never has enough, so the search reads only about this much.
  constexpr std::int64_t kSearchedElements = 1 << 22;
  const Tiling tiling = plan_pass(tensor).tiling;
  const std::int64_t step = (tensor.element_count() / kSearchedElements) | 1;
  for (std::int64_t tile = 0; tile < tiling.size() && !variety.is_enough(); tile += step) {
    const Box box = tiling[tile];
    const std::vector<double> values = reals_in(tensor, box);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (variety.is_new(values[i])) {
        sample.add(tensor, run_holding(box.index_of(static_cast<std::int64_t>(i)), tensor.shape(),
                                       run_elements));
        variety.add(sample.values);
      }
    }
  }
}

}  // namespace

std::vector<Box> sample_boxes(const Shape& shape, std::int64_t run_elements) {
  constexpr std::int64_t kRuns = 8;
  const Tiling tiling = row_major_tiling(shape, run_elements);
  const std::int64_t count = std::min(kRuns, tiling.size());
  std::vector<Box> boxes;
  for (std::int64_t i = 0; i < count; ++i) {
    // Even steps would meet the same columns in every row.
    const double jitter = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0);
    const std::int64_t step = tiling.size() / count;
    boxes.push_back(
        tiling[i * step + static_cast<std::int64_t>(jitter * static_cast<double>(step))]);
  }
  return boxes;
}

Box run_holding(const Index& index, const Shape& shape, std::int64_t run_elements) {
  Box run{index, row_major_tiling(shape, run_elements).tile()};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    run.start[axis] -= index[axis] % run.extent[axis];
    run.extent[axis] = std::min(run.extent[axis], shape[axis] - run.start[axis]);
  }
  return run;
}

void TensorSample::add(const Tensor& tensor, const Box& box) {
  const std::vector<double> more = reals_in(tensor, box);
  values.insert(values.end(), more.begin(), more.end());
  boxes.push_back(box);
}

TensorSample sample_of(const Tensor& tensor, std::int64_t run_elements) {
  TensorSample sample{sample_boxes(tensor.shape(), run_elements), {}};
  sample.values = reals_in(tensor, sample.boxes);
  ValueVariety variety;
  variety.add(sample.values);
  if (!variety.is_enough() && std::ssize(sample.values) < tensor.element_count()) {
    add_varied_runs(tensor, run_elements, variety, sample);
  }
  return sample;
}

PairSample sample_of_pair(const Tensor& expected, const Tensor& actual) {
  const TensorSample taken = sample_of(expected);
  return {taken.values, reals_in(actual, taken.boxes)};
}

PairSample PairSample::finite() const {
  return where(
      [](double left, double right) { return std::isfinite(left) && std::isfinite(right); });
}

std::vector<double> distinct_values(std::span<const double> values) {
  std::vector<double> distinct(values.begin(), values.end());
  std::erase_if(distinct, [](double value) { return !std::isfinite(value); });
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  return distinct;
}

bool is_all_one_value(std::span<const double> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

Wide mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), Wide{0}) /
         static_cast<Wide>(std::max<std::size_t>(values.size(), 1));
}

Wide spread_of(std::span<const double> values) {
  if (is_all_one_value(values)) {
    return 0;
  }
  const Wide mean = mean_of(values);
  Wide squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  return std::sqrt(squares / static_cast<Wide>(values.size()));
}

}  // namespace tenspect
