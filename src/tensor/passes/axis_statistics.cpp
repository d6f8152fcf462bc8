#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "base/checked.hpp"
#include "base/limits.hpp"
#include "kernels/column_sums.hpp"
#include "kernels/moments.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/shape.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/value_walk.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/distribution.hpp"

namespace tenspect {
namespace {

constexpr Limit kAxisSliceLimit{"indices along an axis with statistics", 1 << 20};

/// A box as [outer, slices, inner] around the axis.
struct AroundAxis {
  std::int64_t outer = 1;
  std::int64_t first_slice = 0;
  std::int64_t slices = 0;
  std::int64_t inner = 1;

  AroundAxis(const Box& box, std::size_t axis)
      : first_slice(box.start[axis]), slices(box.extent[axis]) {
    for (std::size_t other = 0; other < box.extent.size(); ++other) {
      (other < axis ? outer : inner) *= other == axis ? 1 : box.extent[other];
    }
  }

  [[nodiscard]] std::int64_t columns() const { return slices * inner; }

  /// The moments of a run cost 60 ns to finish and merge, which is the time to sum 512 values.
  /// Sums by column cost half of that for each column, but only once for a whole band.
  [[nodiscard]] bool is_summed_by_column() const {
    return inner < 16 || (inner < 512 && outer >= 4);
  }
};

/// Boxes over the same slices, which one thread sums in order.
struct SliceBand {
  /// Of the first box.
  AroundAxis form;
  std::vector<std::int64_t> boxes;
  std::int64_t rows = 0;

  /// Large enough that merging it costs little, and small enough to share out.
  [[nodiscard]] bool is_full() const {
    return boxes.size() >= 16 && (rows >= 1024 || !form.is_summed_by_column());
  }
};

/// A band takes no box that comes more than `reach` after its first, unless it follows its last.
/// Bands are in the order of their first boxes, whatever the thread count.
std::vector<SliceBand> slice_bands_of(const Tiling& tiling, std::size_t axis, std::int64_t reach) {
  std::vector<SliceBand> bands;
  std::map<std::array<std::int64_t, 3>, std::size_t> latest;
  for (std::int64_t number = 0; number < tiling.size(); ++number) {
    const AroundAxis form(tiling[number], axis);
    std::size_t& place =
        latest.try_emplace({form.first_slice, form.slices, form.inner}, bands.size()).first->second;
    if (place == bands.size() || bands[place].is_full() ||
        (number > bands[place].boxes.back() + 1 && number > bands[place].boxes.front() + reach)) {
      place = bands.size();
      bands.push_back({form, {}});
    }
    bands[place].boxes.push_back(number);
    bands[place].rows += form.outer;
  }
  return bands;
}

/// Boxes, and the order in which to sum them.
struct BandPlan {
  Tiling tiling;
  std::vector<SliceBand> bands;
};

AroundAxis largest_form(const Tiling& tiling, std::size_t axis) {
  return {{Index(tiling.tile().size()), tiling.tile()}, axis};
}

BandPlan plan_bands(const Tensor& view, const Pass& pass, std::size_t axis) {
  // The sums of more columns leave the second-level cache.
  constexpr std::int64_t kMostColumns = 16'384;
  const AroundAxis form = largest_form(pass.tiling, axis);
  const Storage& storage = readable_storage(view);
  // A remote file does, through its cache, and so is summed in the order of a local one.
  const bool reads_anywhere =
      storage.access() == Access::Random && !storage.chunk_grid(view.layout());
  if (!reads_anywhere || !form.is_summed_by_column() || form.columns() <= kMostColumns) {
    // Rows that are wider than a box alternate between bands. A band reaches no farther than the
    // 32 MiB that are fetched ahead anyway, and not at all in a source that only reads forwards.
    return {pass.tiling, slice_bands_of(pass.tiling, axis, pass.max_workers == 1 ? 0 : 128)};
  }
  // Narrower and taller boxes, taken one strip of columns after another.
  const std::int64_t strips = divide_rounding_up(form.columns(), kMostColumns / 2);
  const Shape rows(view.shape().begin(), view.shape().begin() + static_cast<std::ptrdiff_t>(axis));
  Shape tile = pass.tiling.tile();
  std::ranges::copy(row_major_tiling(rows, form.outer * strips).tile(), tile.begin());
  tile[axis] = divide_rounding_up(form.slices, strips);
  BandPlan plan{Tiling(view.shape(), std::move(tile)), {}};
  plan.bands = slice_bands_of(plan.tiling, axis, plan.tiling.size());
  std::ranges::stable_sort(plan.bands, {},
                           [](const SliceBand& band) { return band.form.first_slice; });
  return plan;
}

void add_slice_runs(DType dtype, const AroundAxis& form, const std::byte* elements,
                    std::vector<Moments>& slices) {
  const std::size_t width = unpacked_width(dtype);
  if (form.outer > 1 && form.is_summed_by_column()) {
    // Brings each slice's short runs together.
    AroundAxis joined = form;
    joined.inner *= std::exchange(joined.outer, 1);
    const Scratch moved(static_cast<std::size_t>(joined.columns()) * width);
    const Layout from = Layout::contiguous({form.outer, form.slices, form.inner}).transposed(0, 1);
    copy_strided(width, elements, from, moved.data(), Layout::contiguous(from.shape()));
    add_slice_runs(dtype, joined, moved.data(), slices);
    return;
  }
  const auto inner = static_cast<std::size_t>(form.inner);
  for (std::int64_t row = 0; row < form.outer; ++row) {
    for (Moments& slice : slices) {
      slice.merge(moments_of(dtype, elements, inner));
      elements += inner * width;
    }
  }
}

std::vector<Moments> band_moments(const ValueWalk& walk, const Tiling& tiling, std::size_t axis,
                                  const SliceBand& band) {
  const DType dtype = walk.view().dtype();
  const auto column_count = static_cast<std::size_t>(band.form.columns());
  std::vector<Moments> slices(static_cast<std::size_t>(band.form.slices));
  std::optional<ColumnSums> columns;
  for (const std::int64_t number : band.boxes) {
    walk.visit(tiling[number], [&](const Box& box, const std::byte* elements) {
      const AroundAxis form(box, axis);
      const auto rows = static_cast<std::size_t>(form.outer);
      if (band.rows > 1 && band.form.is_summed_by_column() &&
          ColumnSums::can_take(dtype, elements, rows * column_count)) {
        (columns ? *columns : columns.emplace(dtype, column_count)).add(elements, rows);
      } else {
        add_slice_runs(dtype, form, elements, slices);
      }
    });
  }
  for (std::size_t column = 0; columns && column < column_count; ++column) {
    slices[column / static_cast<std::size_t>(band.form.inner)].merge(columns->of_column(column));
  }
  return slices;
}

/// Calls `finish(index, moments)` for each slice of the walk's view, as soon as it is whole.
template <class Finish>
void for_each_slice(const ValueWalk& walk, std::size_t axis, const Finish& finish) {
  const Pass pass = plan_pass(walk.view());
  const BandPlan plan = plan_bands(walk.view(), pass, axis);
  const std::vector<SliceBand>& bands = plan.bands;
  const std::int64_t slice_size = walk.view().element_count() / walk.view().shape()[axis];
  // By their first slice: the tiling cuts the axis alike everywhere.
  std::map<std::int64_t, std::vector<Moments>> unfinished;
  auto next = bands.begin();
  const auto merge = [&](std::vector<Moments> part) {
    const std::int64_t first = next++->form.first_slice;
    std::vector<Moments>& slices = unfinished[first];
    if (slices.empty()) {
      slices.swap(part);
    }
    for (std::size_t i = 0; i < part.size(); ++i) {
      slices[i].merge(part[i]);
    }
    if (slices[0].finite_count + slices[0].nan_count + slices[0].infinity_count == slice_size) {
      for (std::size_t i = 0; i < slices.size(); ++i) {
        finish(static_cast<std::size_t>(first) + i, slices[i]);
      }
      unfinished.erase(first);
    }
  };
  // A column's sums take 64 bytes while its band is read, and a slice's moments until it is merged.
  constexpr std::int64_t kBandsBudgetBytes = 12 * kMiB;
  const AroundAxis widest = largest_form(plan.tiling, axis);
  const std::int64_t band_bytes = widest.slices * std::int64_t{sizeof(Moments)} +
                                  (widest.is_summed_by_column() ? 64 * widest.columns() : 0);
  map_then_fold(
      std::ssize(bands),
      [&](std::int64_t band) { return band_moments(walk, plan.tiling, axis, bands[band]); }, merge,
      pass.max_workers, std::clamp<std::int64_t>(kBandsBudgetBytes / band_bytes, 1, 256));
}

std::uint64_t packed_extreme(ValueType type, Wide value) {
  switch (type) {
    case ValueType::Int64:
      return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
    case ValueType::UInt64:
      return static_cast<std::uint64_t>(value);
    default:
      return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  }
}

Scalar unpacked_extreme(ValueType type, std::uint64_t bits) {
  switch (type) {
    case ValueType::Int64:
      return static_cast<std::int64_t>(bits);
    case ValueType::UInt64:
      return bits;
    default:
      return std::bit_cast<double>(bits);
  }
}

double norm_of(std::int64_t count, double mean, double deviation) {
  const auto size = static_cast<double>(count);
  const double squares = size * (mean * mean + deviation * deviation);
  // `hypot` is slower, but neither overflows nor underflows.
  return squares > 1e-200 && squares < 1e300 ? std::sqrt(squares)
                                             : std::sqrt(size) * std::hypot(mean, deviation);
}

}  // namespace

AxisStatistics::AxisStatistics(const Tensor& tensor, std::int64_t axis)
    : dtype_(tensor.dtype()), axis_(resolve_axis(axis, tensor.rank())) {
  static_cast<void>(readable_storage(tensor));
  const std::int64_t extent = tensor.shape()[axis_];
  require_within(kAxisSliceLimit, extent);
  slices_.resize(static_cast<std::size_t>(extent));
  if (tensor.element_count() == 0) {
    return;
  }
  expect_work_if_idle(tensor.size_bytes());
  slice_element_count_ = tensor.element_count() / extent;
  const ValueWalk walk(tensor, ValueWalk::Axes::Kept);
  const auto walk_axis =
      static_cast<std::size_t>(std::ranges::find(walk.axes(), axis_) - walk.axes().begin());
  const std::int64_t distinct_extent = walk.view().shape()[walk_axis];
  const std::int64_t copies = walk.copies() / (extent / distinct_extent);
  const ValueType type = value_type_of(dtype_);
  for_each_slice(walk, walk_axis, [&](std::size_t index, const Moments& moments) {
    Packed& slice = slices_[index];
    slice.nan_count = moments.nan_count * copies;
    slice.infinity_count = moments.infinity_count * copies;
    if (moments.finite_count > 0) {
      slice.min = packed_extreme(type, moments.min);
      slice.max = packed_extreme(type, moments.max);
      slice.mean = static_cast<double>(std::clamp(moments.mean, moments.min, moments.max));
      slice.standard_deviation =
          static_cast<double>(std::sqrt(moments.spread / moments.finite_count));
    }
  });
  std::fill(slices_.begin() + distinct_extent, slices_.end(), slices_.front());
}

SliceStatistics AxisStatistics::operator[](std::size_t index) const {
  const Packed& slice = slices_.at(index);
  SliceStatistics result{std::nullopt, slice.nan_count, slice.infinity_count};
  if (const std::int64_t count = slice_element_count_ - slice.nan_count - slice.infinity_count) {
    const ValueType type = value_type_of(dtype_);
    result.finite = {unpacked_extreme(type, slice.min), unpacked_extreme(type, slice.max),
                     slice.mean, slice.standard_deviation,
                     norm_of(count, slice.mean, slice.standard_deviation)};
  }
  return result;
}

}  // namespace tenspect
