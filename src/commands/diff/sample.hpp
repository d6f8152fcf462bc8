#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/wide.hpp"
#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A sample is 8 runs. At 256 values each, a mean is known to 2% of the values' spread.
inline constexpr std::int64_t kSampleRunElements = 256;

/// Runs from all over a shape, and all of a small one. They depend on the shape alone.
[[nodiscard]] std::vector<Box> sample_boxes(const Shape& shape,
                                            std::int64_t run_elements = kSampleRunElements);

/// The run that holds `index`, among those that `sample_boxes` chooses from.
[[nodiscard]] Box run_holding(const Index& index, const Shape& shape,
                              std::int64_t run_elements = kSampleRunElements);

struct TensorSample {
  /// They do not overlap.
  std::vector<Box> boxes;
  /// As `reals_in` gives them.
  std::vector<double> values;

  void add(const Tensor& tensor, const Box& box);
};

/// The `sample_boxes`. Where those hold little but zeros or a mask's fill, the tensor is searched
/// for runs with other values.
[[nodiscard]] TensorSample sample_of(const Tensor& tensor,
                                     std::int64_t run_elements = kSampleRunElements);

/// Values from the same positions of two tensors.
struct PairSample {
  std::vector<double> expected;
  std::vector<double> actual;

  /// The pairs for which `keeps(expected, actual)`.
  template <class Keeps>
  [[nodiscard]] PairSample where(const Keeps& keeps) const {
    PairSample kept;
    kept.expected.reserve(expected.size());
    kept.actual.reserve(actual.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (keeps(expected[i], actual[i])) {
        kept.expected.push_back(expected[i]);
        kept.actual.push_back(actual[i]);
      }
    }
    return kept;
  }
  [[nodiscard]] PairSample finite() const;
};

/// At the positions of `sample_of(expected)`.
[[nodiscard]] PairSample sample_of_pair(const Tensor& expected, const Tensor& actual);

/// Whether a mask might hold it. BERT's -10,000 is the mildest fill in common use.
[[nodiscard]] inline bool is_fill_like(double value) { return value <= -1000; }

/// The finite ones, in rising order.
[[nodiscard]] std::vector<double> distinct_values(std::span<const double> values);
[[nodiscard]] bool is_all_one_value(std::span<const double> values);
[[nodiscard]] Wide mean_of(std::span<const double> values);
/// The standard deviation; 0 if there are no values.
[[nodiscard]] Wide spread_of(std::span<const double> values);

}  // namespace tenspect
