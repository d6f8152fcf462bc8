#include "tenspect/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "kernels/moments.hpp"
#include "layout/broadcast.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/passes/statistics_pass.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// A tile is still in the second-level cache when its sums are taken.
constexpr std::int64_t kStatisticsTileBytes = 256 * kKiB;

/// The values that the sketch counts: all of a small tensor, and one from each of 4,096 equal
/// stretches of a large one.
class SketchSample {
 public:
  SketchSample(DType dtype, std::int64_t element_count)
      : dtype_(dtype),
        values_(static_cast<std::size_t>(std::min(element_count, kSize))),
        spacing_(static_cast<double>(element_count) / kSize) {}

  /// Takes those among the elements from position `first` on. Safe from several threads.
  void take(std::int64_t first, std::span<const std::byte> elements) {
    const auto width = static_cast<std::int64_t>(unpacked_width(dtype_));
    const std::int64_t count = std::ssize(elements) / width;
    if (is_complete()) {
      decode(dtype_, elements.data(), std::span(values_).subspan(first, count));
      return;
    }
    const auto near = static_cast<std::int64_t>(static_cast<double>(first) / spacing_);
    for (std::int64_t slot = std::max<std::int64_t>(near - 1, 0); slot < kSize; ++slot) {
      const std::int64_t at = position_of(slot) - first;
      if (at >= count) {
        break;
      }
      if (at >= 0) {
        decode(dtype_, &elements[at * width], std::span(values_).subspan(slot, 1));
      }
    }
  }

  void count_into(FiniteSummary& summary, const Moments& moments) const {
    const auto bins = static_cast<double>(summary.sketch.size());
    // Halved, so that a range of float64 cannot overflow.
    const double low = static_cast<double>(moments.min) / 2;
    const double range = static_cast<double>(moments.max) / 2 - low;
    const auto add = [&](double value) {
      const double bin = range > 0 ? (value / 2 - low) / range * bins : 0;
      ++summary.sketch[static_cast<std::size_t>(std::clamp(bin, 0.0, bins - 1))];
    };
    for (const double value : values_) {
      if (std::isfinite(value)) {
        add(value);
      }
    }
    if (range == 0 && moments.max > moments.min) {
      ++summary.sketch.back();  // Integers that float64 cannot tell apart.
    }
    if (!is_complete()) {
      add(static_cast<double>(moments.min));
      add(static_cast<double>(moments.max));
    }
  }

 private:
  static constexpr std::int64_t kSize = 4096;

  [[nodiscard]] bool is_complete() const { return spacing_ <= 1; }

  /// Each lies at another place in its stretch, so that no column is picked every time: 40,503 is
  /// 2^16 over the golden ratio, as in Fibonacci hashing.
  [[nodiscard]] std::int64_t position_of(std::int64_t slot) const {
    const auto golden = static_cast<std::uint16_t>(slot * 40503);
    return static_cast<std::int64_t>((static_cast<double>(slot) + golden / 65537.0) * spacing_);
  }

  DType dtype_;
  std::vector<double> values_;
  double spacing_;
};

Scalar extreme_as(DType dtype, Wide value) {
  switch (value_type_of(dtype)) {
    case ValueType::Int64:
      return static_cast<std::int64_t>(value);
    case ValueType::UInt64:
      return static_cast<std::uint64_t>(value);
    default:
      return static_cast<double>(value);
  }
}

}  // namespace

StatisticsPass statistics_pass(const Tensor& tensor) {
  const bool is_on_device = readable_storage(tensor).access() == Access::Device;
  const Tensor ordered = in_storage_order(tensor);
  const ReadPlan reads = plan_reads(ordered);
  const DType dtype = tensor.dtype();
  const auto width = static_cast<std::int64_t>(unpacked_width(dtype));
  const std::optional<Pass> by_chunks = plan_chunk_pass(std::array{&ordered});
  const Tiling tiling =
      by_chunks
          ? by_chunks->tiling
          : row_major_tiling(ordered.shape(),
                             (is_on_device ? kDeviceCopyBytes : kStatisticsTileBytes) / width);
  SketchSample sample(dtype, ordered.element_count());
  const bool is_in_order = tensor.layout().is_contiguous() && saved_bytes_of(tensor) != nullptr;
  StatisticsPass pass;
  Moments moments;
  std::int64_t merged_count = 0;
  const auto merge = [&](const Moments& part) {
    if (is_in_order && part.nan_count > 0 && moments.nan_count == 0) {
      pass.first_nan_tile = tiling[merged_count];
    }
    if (is_in_order && part.infinity_count > 0 && moments.infinity_count == 0) {
      pass.first_infinity_tile = tiling[merged_count];
    }
    moments.merge(part);
    ++merged_count;
  };
  map_then_fold(
      tiling.size(),
      [&](std::int64_t number) {
        const Box box = tiling[number];
        const std::int64_t count = box.element_count();
        const Scratch elements(static_cast<std::size_t>(count * width));
        read_box(ordered, box, elements.data());
        sample.take(tiling.elements_before(box), elements.bytes());
        finish_work(packed_bytes(dtype, count));
        return moments_of(dtype, elements.data(), static_cast<std::size_t>(count));
      },
      merge, by_chunks ? by_chunks->max_workers : most_readers(tensor));

  Statistics& result = pass.statistics;
  result = {std::nullopt, moments.nan_count, moments.infinity_count, moments.zero_count};
  if (moments.finite_count > 0) {
    result.finite = {extreme_as(dtype, moments.min), extreme_as(dtype, moments.max),
                     static_cast<double>(std::clamp(moments.mean, moments.min, moments.max)),
                     static_cast<double>(std::sqrt(moments.spread / moments.finite_count))};
    sample.count_into(*result.finite, moments);
  }
  return pass;
}

StatisticsPass distinct_statistics_pass(const Tensor& tensor) {
  if (tensor.layout().is_contiguous()) {
    return statistics_pass(tensor);
  }
  const Tensor distinct = tensor.with_layout(without_broadcast(tensor.layout()));
  const std::int64_t copies = tensor.element_count() / distinct.element_count();
  StatisticsPass pass = statistics_pass(distinct);
  pass.statistics.nan_count *= copies;
  pass.statistics.infinity_count *= copies;
  pass.statistics.zero_count *= copies;
  return pass;
}

Statistics statistics(const Tensor& tensor) {
  expect_work_if_idle(tensor.size_bytes());
  return statistics_pass(tensor).statistics;
}

}  // namespace tenspect
