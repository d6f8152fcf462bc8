#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/compare.hpp"
#include "tensor/passes/gain_survey.hpp"
#include "tensor/passes/loaded_box.hpp"
#include "tenspect/compare.hpp"

namespace tenspect {

inline constexpr std::size_t kMismatchesKept = 5;

/// What one pass over two tensors of one shape finds.
struct Measurement {
  DifferenceSums sums;
  /// A few, in row-major order.
  std::vector<DifferingValue> first_mismatches;
  /// Where `max_abs` lies, unless that is 0.
  std::optional<DifferingValue> largest;
  std::optional<Gains> gains;
};

[[nodiscard]] inline RunPair runs_of(const LoadedBox& expected, const LoadedBox& actual) {
  return {
      {expected.dtype(), expected.element(0)}, {actual.dtype(), actual.element(0)}, actual.size()};
}

/// Adds to `first` those of `more` that are among the first few. Boxes need not follow one another
/// in row-major order, so indices decide.
void keep_first(std::vector<DifferingValue>& first, std::vector<DifferingValue> more);

/// Throws `Error` if a number in `tolerance` is negative or not finite.
void require_valid(const Tolerance& tolerance);
[[nodiscard]] bool is_exact(const Tolerance& tolerance);
[[nodiscard]] bool passes(const DifferenceSums& sums, const Tolerance& tolerance);
/// The greatest norm that a passing error can have, on `count` values with the given norm.
[[nodiscard]] Wide allowed_norm(const Tolerance& tolerance, Wide expected_norm, std::int64_t count);

/// Whether a pass calls `finish_work` for the expected tensor's bytes.
enum class ProgressShare : std::uint8_t { Uncounted, Counted };

/// Sees each box of a pass, on any thread.
using BoxPairVisitor =
    std::function<void(const Box& box, const LoadedBox& expected, const LoadedBox& actual)>;

/// On all cores. The result does not depend on their number.
[[nodiscard]] Measurement measure(const Tensor& expected, const Tensor& actual,
                                  const Tolerance& tolerance,
                                  ProgressShare progress = ProgressShare::Uncounted,
                                  const BoxPairVisitor& visit = {});

/// The sums if `actual` passes. Gives up at the first box that rules it out, which under
/// `max_rel_rmse` takes `norm_bound`: a number that the norm of a passing `expected` cannot exceed.
[[nodiscard]] std::optional<DifferenceSums> sums_if_passing(const Tensor& expected,
                                                            const Tensor& actual,
                                                            const Tolerance& tolerance,
                                                            std::optional<Wide> norm_bound);

[[nodiscard]] Comparison summarise(const Measurement& measurement, std::int64_t element_count,
                                   const Tolerance& tolerance);

}  // namespace tenspect
