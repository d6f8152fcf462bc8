#include "commands/diff/block_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/compare_pass.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// A quantiser fits each block's scales by least squares, so the slope of the original values on
/// the quantised ones is near 1. On heavy tails under an uneven importance matrix, the least that
/// ggml left was 0.39 up to IQ2_XXS, and 0.65 for finer types. Unrelated values have a slope of 0,
/// with a standard error of 1 / 16 over a block.
double least_block_slope(DType dtype) {
  return dtype == DType::IQ1_S || dtype == DType::IQ1_M || dtype == DType::IQ2_XXS ? 0.25 : 0.45;
}

constexpr std::int64_t kFitBlockElements = 256;

/// NVFP4's error is that of 3 bits.
bool has_coarse_blocks(const Tensor& tensor) {
  const DTypeInfo& info = info_of(tensor.dtype());
  return info.dtype == DType::NVFP4 ||
         (info.kind == DTypeKind::Quantised && 8 * info.block_bytes < 4 * info.block_elements);
}

}  // namespace

UnrelatedBlocks find_unrelated_blocks(const Tensor& expected, const Tensor& actual,
                                      const ValueTolerance& tolerance) {
  UnrelatedBlocks found;
  const bool is_reversed = !has_coarse_blocks(actual);
  const Tensor& coarse = is_reversed ? expected : actual;
  if (!has_coarse_blocks(coarse)) {
    return found;
  }
  // The axis that the blocks run along goes last.
  std::vector<std::size_t> axes(coarse.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const auto along = std::ranges::find_if(axes, [&](std::size_t axis) {
    return coarse.layout().strides()[axis] == 1 && coarse.shape()[axis] >= kFitBlockElements / 2;
  });
  if (along == axes.end()) {
    return found;
  }
  std::iter_swap(along, axes.end() - 1);
  const Tensor first = expected.with_layout(expected.layout().permuted(axes));
  const Tensor second = actual.with_layout(actual.layout().permuted(axes));

  // Two quantisations of one tensor each take their share.
  const Tensor& finer = is_reversed ? actual : expected;
  const double least_slope = least_block_slope(coarse.dtype()) *
                                 (has_coarse_blocks(finer) ? least_block_slope(finer.dtype()) : 1) -
                             tolerance.rtol;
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
