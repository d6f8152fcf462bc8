#include "tenspect/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>

#include "base/checked.hpp"
#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "kernels/moments.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/broadcast.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/passes/statistics_pass.hpp"
#include "tensor/storage/elementwise_storage.hpp"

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

Pass plan_statistics(const Tensor& ordered) {
  if (std::optional<Pass> by_chunks = plan_chunk_pass(std::array{&ordered})) {
    return std::move(*by_chunks);
  }
  const bool is_on_device = readable_storage(ordered).access() == Access::Device;
  const std::int64_t tile_bytes = is_on_device ? kDeviceCopyBytes : kStatisticsTileBytes;
  const auto width = static_cast<std::int64_t>(unpacked_width(ordered.dtype()));
  return {row_major_tiling(ordered.shape(), tile_bytes / width), most_readers(ordered)};
}

/// Merges a tensor's tiles in their order, whoever reads them.
class StatisticsTally {
 public:
  /// The tensor is readable.
  explicit StatisticsTally(const Tensor& tensor)
      : ordered_(in_storage_order(tensor)),
        plan_(plan_statistics(ordered_)),
        is_in_order_(tensor.layout().is_contiguous() && saved_bytes_of(tensor) != nullptr),
        sample_(tensor.dtype(), tensor.element_count()) {}

  /// Whether `offer` can tell a tile among the views of `storage`.
  [[nodiscard]] bool knows_tiles_of(const Storage& storage) const {
    return &readable_storage(ordered_) == &storage && ordered_.layout().is_contiguous();
  }

  /// Takes the `elements` of `view` if it is a tile. Safe from several threads, for different
  /// views.
  void offer(const Layout& view, const std::byte* elements) {
    // A tile waits in 150 bytes for those before it. This is as far as any pass's threads stray.
    constexpr std::size_t kMostWaitingTiles = 16'384;
    const Shape& shape = ordered_.shape();
    const Index first = unravel(view.storage_begin() - ordered_.layout().offset(), shape);
    std::int64_t number = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t extent = plan_.tiling.tile()[axis];
      number = number * divide_rounding_up(shape[axis], extent) + first[axis] / extent;
    }
    const Box box = plan_.tiling[number];
    if (const std::scoped_lock lock(mutex_);
        number < merged_count_ || waiting_.size() >= kMostWaitingTiles) {
      return;
    }
    if (fuse_axes(view) != fuse_axes(restricted(ordered_.layout(), box))) {
      return;
    }
    const Moments part = moments_of_tile(box, elements);
    const std::scoped_lock lock(mutex_);
    waiting_.emplace(number, part);
    while (const auto next = waiting_.extract(merged_count_)) {
      merge(next.mapped());
    }
  }

  /// Reads the tiles from the first that was not offered.
  [[nodiscard]] StatisticsPass finish() && {
    const DType dtype = ordered_.dtype();
    const std::int64_t first = merged_count_;
    const ReadPlan reads = first < plan_.tiling.size() ? plan_reads(ordered_) : ReadPlan();
    map_then_fold(
        plan_.tiling.size() - first,
        [&](std::int64_t i) {
          const Box box = plan_.tiling[first + i];
          const Scratch elements(box.element_count() * unpacked_width(dtype));
          read_box(ordered_, box, elements.data());
          return moments_of_tile(box, elements.data());
        },
        [&](const Moments& part) { merge(part); }, plan_.max_workers);

    Statistics& result = pass_.statistics;
    result = {std::nullopt, moments_.nan_count, moments_.infinity_count, moments_.zero_count};
    if (moments_.finite_count > 0) {
      result.finite = {extreme_as(dtype, moments_.min), extreme_as(dtype, moments_.max),
                       static_cast<double>(std::clamp(moments_.mean, moments_.min, moments_.max)),
                       static_cast<double>(std::sqrt(moments_.spread / moments_.finite_count))};
      sample_.count_into(*result.finite, moments_);
    }
    return std::move(pass_);
  }

 private:
  [[nodiscard]] Moments moments_of_tile(const Box& box, const std::byte* elements) {
    const DType dtype = ordered_.dtype();
    const auto count = static_cast<std::size_t>(box.element_count());
    sample_.take(plan_.tiling.elements_before(box), {elements, count * unpacked_width(dtype)});
    finish_work(packed_bytes(dtype, box.element_count()));
    return moments_of(dtype, elements, count);
  }

  void merge(const Moments& part) {
    if (is_in_order_ && part.nan_count > 0 && moments_.nan_count == 0) {
      pass_.first_nan_tile = plan_.tiling[merged_count_];
    }
    if (is_in_order_ && part.infinity_count > 0 && moments_.infinity_count == 0) {
      pass_.first_infinity_tile = plan_.tiling[merged_count_];
    }
    moments_.merge(part);
    ++merged_count_;
  }

  Tensor ordered_;
  Pass plan_;
  bool is_in_order_;
  SketchSample sample_;
  std::mutex mutex_;
  std::map<std::int64_t, Moments> waiting_;
  std::int64_t merged_count_ = 0;
  Moments moments_;
  StatisticsPass pass_;
};

/// Offers to a tally all that is read through it.
class TalliedStorage final : public ElementwiseStorage {
 public:
  TalliedStorage(std::shared_ptr<const Storage> source, StatisticsTally& tally)
      : ElementwiseStorage(std::move(source)), tally_(tally) {}

  [[nodiscard]] std::size_t width_bytes() const override { return source().width_bytes(); }

  void gather(const Layout& view, std::byte* out) const override {
    source().gather(view, out);
    tally_.offer(view, out);
  }

 private:
  StatisticsTally& tally_;
};

}  // namespace

StatisticsPass statistics_pass(const Tensor& tensor) {
  static_cast<void>(readable_storage(tensor));
  return StatisticsTally(tensor).finish();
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

StatisticsPass statistics_after(const Tensor& tensor,
                                const std::function<void(const Tensor&)>& other_passes) {
  const Storage& storage = readable_storage(tensor);
  if (!tensor.layout().is_contiguous() &&
      without_broadcast(tensor.layout()).element_count() < tensor.element_count()) {
    other_passes(tensor);
    return distinct_statistics_pass(tensor);
  }
  StatisticsTally tally(tensor);
  if (tally.knows_tiles_of(storage)) {
    const std::shared_ptr<const Storage> tallied =
        std::make_shared<TalliedStorage>(tensor.handle().get(), tally);
    other_passes({tensor.dtype(), tensor.layout(), Existing{tallied}});
  } else {
    other_passes(tensor);
  }
  return std::move(tally).finish();
}

Statistics statistics(const Tensor& tensor) {
  expect_work_if_idle(tensor.size_bytes());
  return statistics_pass(tensor).statistics;
}

}  // namespace tenspect
