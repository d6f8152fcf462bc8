#pragma once

#include <optional>
#include <span>
#include <vector>

#include "commands/diff/measure.hpp"

namespace tenspect {

/// Finite values, as `blend_of` gives them, from the same few positions of both tensors.
struct PairSample {
  std::vector<double> expected;
  std::vector<double> actual;
};

/// Two tensors of one shape that do not pass, and the tests that any cause for it must stand.
class Evidence {
 public:
  Evidence(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
           const Measurement& measurement);

  [[nodiscard]] const Tensor& expected() const { return *expected_; }
  [[nodiscard]] const Tensor& actual() const { return *actual_; }
  [[nodiscard]] const Tolerance& tolerance() const { return *tolerance_; }
  [[nodiscard]] const Measurement& measurement() const { return *measurement_; }
  [[nodiscard]] const DifferenceSums& sums() const { return measurement_->sums; }
  /// The difference that a cause must explain above all: the largest.
  [[nodiscard]] const DifferingValue& focus() const;
  /// From `sample_boxes`, and the mismatches that the measurement kept. Read on first use.
  [[nodiscard]] const PairSample& sample() const;
  /// The root mean square of values whose squares add up to `squares`.
  [[nodiscard]] Wide rms(Wide squares) const;

  /// Whether the norms agree as well as they would if values had only changed places.
  [[nodiscard]] bool could_be_rearranged() const;

  /// What remains of the error, if ACTUAL passes against `predicted` under `tolerance` and most
  /// of the error is gone. Noise that merely slips under the tolerance is thus no cause.
  /// A wrong prediction is usually found out on a few elements around the focus.
  [[nodiscard]] std::optional<DifferenceSums> residual(const Tensor& predicted,
                                                       const Tolerance& tolerance) const;
  [[nodiscard]] bool is_explained_by(const Tensor& predicted) const;

 private:
  const Tensor* expected_;
  const Tensor* actual_;
  const Tolerance* tolerance_;
  const Measurement* measurement_;
  mutable std::optional<PairSample> sample_;
};

/// Enough elements to expose a wrong guess, and few enough to read one by one.
inline constexpr std::int64_t kProbeElements = 64;

[[nodiscard]] Wide mean_of(std::span<const double> values);
/// The standard deviation; 0 if there are no values.
[[nodiscard]] Wide spread_of(std::span<const double> values);

}  // namespace tenspect
