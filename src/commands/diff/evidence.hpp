#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/diff/precision.hpp"
#include "commands/diff/sample.hpp"
#include "tensor/passes/compare_pass.hpp"

namespace tenspect {

/// Two tensors of one shape that do not pass, and the tests that any cause for it must stand.
class Evidence {
 public:
  /// Reads a sample of both. The arguments must outlive it.
  Evidence(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
           const Measurement& measurement);

  [[nodiscard]] const Tensor& expected() const { return *expected_; }
  [[nodiscard]] const Tensor& actual() const { return *actual_; }
  [[nodiscard]] const Tolerance& tolerance() const { return *tolerance_; }
  [[nodiscard]] const DifferenceSums& sums() const { return measurement_->sums; }
  /// The difference that a cause must explain above all: the largest.
  [[nodiscard]] const DifferingValue& focus() const;
  /// From all over the tensors, around the focus, and at the first mismatches.
  [[nodiscard]] const PairSample& sample() const { return sample_; }
  [[nodiscard]] const PairSample& finite_sample() const { return finite_sample_; }
  [[nodiscard]] const PairPrecision& precision() const { return precision_; }
  /// The root mean square of values whose squares add up to `squares`.
  [[nodiscard]] Wide rms(Wide squares) const;

  /// Whether the norms agree as well as they would if values had only changed places.
  [[nodiscard]] bool could_be_rearranged() const;
  /// Whether the error is more than rounding alone could make, and float64 can show it.
  [[nodiscard]] bool could_be_scaled() const;
  /// Predictions are float64, whose rounding would hide a difference between such integers.
  [[nodiscard]] bool has_huge_integers() const;

  /// What remains of the error, if ACTUAL passes against `predicted` under `tolerance`, follows it
  /// on the bulk, and most of the error is gone. Noise that merely slips under the tolerance is
  /// thus no cause. A wrong prediction is usually found out on a few elements around the focus.
  [[nodiscard]] std::optional<DifferenceSums> residual(const Tensor& predicted,
                                                       const Tolerance& tolerance) const;
  [[nodiscard]] bool is_explained_by(const Tensor& predicted) const;

  /// For a cause that calls the tensors alike but for some places: whether they agree on the bulk
  /// of the finite values outside `region`.
  [[nodiscard]] bool rest_agrees(const std::optional<Box>& region = std::nullopt) const;

 private:
  const Tensor* expected_;
  const Tensor* actual_;
  const Tolerance* tolerance_;
  const Measurement* measurement_;
  std::vector<Box> boxes_;
  PairSample sample_;
  PairSample finite_sample_;
  PairPrecision precision_;
};

/// Enough elements to expose a wrong guess, and few enough to read one by one.
inline constexpr std::int64_t kProbeElements = 64;

}  // namespace tenspect
