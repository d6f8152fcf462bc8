#include "commands/diff/block_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/compare_pass.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

// Relative rms errors. On Gaussian values 4 bits leave 0.07 to 0.1, IQ3_S 0.14, IQ2_XS 0.3 and
// IQ2_XXS 0.34.
constexpr double kLeastHidingError = 0.12;
constexpr double kTwoBitError = 0.32;

/// A quantiser fits each block's scales by least squares, so the slope of the original values on
/// the quantised ones is near 1. On heavy tails under an uneven importance matrix, the least that
/// ggml left was 0.39 up to IQ2_XXS, and 0.65 for finer types. Unrelated values have a slope of 0,
/// with a standard error of 1 / 16 over a block.
double least_block_slope(double error, QuantisedSide side) {
  const double slope = error > kTwoBitError ? 0.25 : 0.45;
  return side == QuantisedSide::Both ? slope / 2 : slope;
}

constexpr std::int64_t kFitBlockElements = 256;

}  // namespace

UnrelatedBlocks find_unrelated_blocks(const Tensor& expected, const Tensor& actual,
                                      QuantisedSide side, const DifferenceSums& sums,
                                      const ValueTolerance& tolerance) {
  UnrelatedBlocks found;
  const auto error = static_cast<double>(
      sums.squared_expected > 0 ? std::sqrt(sums.squared_error / sums.squared_expected) : 0);
  if (error < kLeastHidingError) {
    return found;
  }
  const bool is_reversed = side == QuantisedSide::Expected;
  const Tensor& coarse = is_reversed ? expected : actual;
  const Strides strides = readable_storage(coarse).access_strides(coarse.layout());
  // The axis that the blocks run along goes last.
  std::vector<std::size_t> axes(coarse.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const auto along = std::ranges::find_if(axes, [&](std::size_t axis) {
    return strides[axis] == 1 && coarse.shape()[axis] >= kFitBlockElements / 2;
  });
  if (along == axes.end()) {
    return found;
  }
  std::iter_swap(along, axes.end() - 1);
  const Tensor first = expected.with_layout(expected.layout().permuted(axes));
  const Tensor second = actual.with_layout(actual.layout().permuted(axes));

  const double least_slope = least_block_slope(error, side) - tolerance.rtol;
  const auto search = [&](const Box& box) {
    UnrelatedBlocks part;
    const std::vector<double> original = reals_in(is_reversed ? second : first, box);
    const std::vector<double> rounded = reals_in(is_reversed ? first : second, box);
    const std::int64_t row = box.extent.back();
    for (std::int64_t start = 0, end = 0; start < std::ssize(rounded); start = end) {
      end = start + std::min(kFitBlockElements, row - start % row);
      double products = 0;
      double squares = 0;
      double magnitudes = 0;
      for (std::int64_t i = start; i < end; ++i) {
        products += rounded[i] * original[i];
        squares += rounded[i] * rounded[i];
        magnitudes += std::abs(rounded[i]);
      }
      const bool is_unrelated = products + tolerance.atol * magnitudes < least_slope * squares;
      if (!is_unrelated || end - start < kFitBlockElements / 2) {
        continue;
      }
      std::int64_t worst = start;
      for (std::int64_t i = start; i < end; ++i) {
        part.value_count += rounded[i] != original[i] ? 1 : 0;
        if (std::abs(rounded[i] - original[i]) > std::abs(rounded[worst] - original[worst])) {
          worst = i;
        }
      }
      if (part.first.size() < kMismatchesKept) {
        Index index = box.index_of(worst);
        std::swap(index[along - axes.begin()], index.back());
        part.first.push_back({index, expected.at(index), actual.at(index)});
      }
    }
    std::ranges::sort(part.first, {}, &DifferingValue::index);
    return part;
  };
  const Pass pass = plan_pass(first, second);
  map_then_fold(
      pass.tiling.size(), [&](std::int64_t tile) { return search(pass.tiling[tile]); },
      [&](UnrelatedBlocks part) {
        found.value_count += part.value_count;
        keep_first(found.first, std::move(part.first));
      },
      pass.max_workers);
  return found;
}

}  // namespace tenspect
