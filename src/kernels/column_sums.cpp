#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/column_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <type_traits>

#include "kernels/column_sums.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"

#ifndef TENSPECT_COLUMN_SUMS_LAYOUT
#define TENSPECT_COLUMN_SUMS_LAYOUT
namespace tenspect {
namespace {

/// The lanes of a block. Its sums and `kRowsTogether` decoded rows fit the first-level cache.
constexpr std::size_t kBlockLanes = 256;
/// The sums are loaded and stored once for so many rows, which the cache has the ways to stream.
constexpr std::size_t kRowsTogether = 8;

/// Where each list of a block starts. As in `power_sums`, the sums are of the distances from a
/// shift, which is the lane's first finite value, or NaN until there is one.
enum LaneList : std::size_t {
  Shifts = 0,
  Sums = kBlockLanes,
  Squares = 2 * kBlockLanes,
  Minima = 3 * kBlockLanes,
  Maxima = 4 * kBlockLanes,
  /// Of the rows that stop short of `lane_count_`.
  ShortRowCounts = 5 * kBlockLanes,
  NanCounts = 6 * kBlockLanes,
  InfinityCounts = 7 * kBlockLanes,
  BlockSize = 8 * kBlockLanes,
};

}  // namespace
}  // namespace tenspect
#endif

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag, class Value>
HWY_INLINE hn::Vec<Tag> load_doubles(Tag tag, const Value* values) {
  if constexpr (std::is_same_v<Value, double>) {
    return hn::LoadU(tag, values);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), values));
  }
}

/// Adds one vector's width of each row to the lanes at `lanes`. Most values are finite, and one
/// that is not shows in the sum: then nothing is stored, and the rows are taken again with masks.
template <bool AssumesFinite, class Tag, class Value>
HWY_INLINE void add_strip(Tag tag, const Value* values, std::size_t row_count, std::size_t stride,
                          double* lanes) {
  const auto ones = hn::Set(tag, 1.0);
  const auto rows = hn::Set(tag, static_cast<double>(row_count));
  const auto add_to = [&](LaneList list, hn::Vec<Tag> more) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(tag, lanes + list), more), tag, lanes + list);
  };
  auto shift = hn::LoadU(tag, lanes + Shifts);
  auto least = hn::LoadU(tag, lanes + Minima);
  auto greatest = hn::LoadU(tag, lanes + Maxima);
  auto sum = hn::Zero(tag);
  auto squares = hn::Zero(tag);
  auto finites = hn::Zero(tag);
  auto numbers = hn::Zero(tag);
  for (std::size_t row = 0; row < row_count; ++row) {
    const auto value = load_doubles(tag, values + row * stride);
    auto distance = hn::Sub(value, shift);
    if constexpr (AssumesFinite) {
      least = hn::Min(least, value);
      greatest = hn::Max(greatest, value);
    } else {
      const auto is_finite = hn::IsFinite(value);
      shift = hn::IfThenElse(hn::AndNot(hn::Eq(shift, shift), is_finite), value, shift);
      distance = hn::IfThenElseZero(is_finite, hn::Sub(value, shift));
      least = hn::Min(least, hn::IfThenElse(is_finite, value, least));
      greatest = hn::Max(greatest, hn::IfThenElse(is_finite, value, greatest));
      finites = hn::Add(finites, hn::IfThenElseZero(is_finite, ones));
      numbers = hn::Add(numbers, hn::IfThenElseZero(hn::Eq(value, value), ones));
    }
    sum = hn::Add(sum, distance);
    squares = hn::MulAdd(distance, distance, squares);
  }
  if constexpr (AssumesFinite) {
    if (HWY_UNLIKELY(!hn::AllTrue(tag, hn::IsFinite(sum)))) {
      add_strip<false>(tag, values, row_count, stride, lanes);
      return;
    }
  } else {
    hn::StoreU(shift, tag, lanes + Shifts);
    add_to(NanCounts, hn::Sub(rows, numbers));
    add_to(InfinityCounts, hn::Sub(numbers, finites));
  }
  hn::StoreU(least, tag, lanes + Minima);
  hn::StoreU(greatest, tag, lanes + Maxima);
  add_to(Sums, sum);
  add_to(Squares, squares);
}

template <class Value>
void add_to_block(const Value* values, std::size_t row_count, std::size_t stride,
                  std::size_t lane_count, double* block) {
  const hn::ScalableTag<double> tag;
  std::size_t lane = 0;
  for (; lane + hn::Lanes(tag) <= lane_count; lane += hn::Lanes(tag)) {
    add_strip<true>(tag, values + lane, row_count, stride, block + lane);
  }
  for (; lane < lane_count; ++lane) {
    add_strip<false>(hn::CappedTag<double, 1>(), values + lane, row_count, stride, block + lane);
  }
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {
namespace {

/// `stride` is in elements.
template <class Value>
void add_rows_as(DType dtype, const std::byte* elements, std::size_t row_count, std::size_t stride,
                 std::size_t lane_count, double* block) {
  const std::size_t width = unpacked_width(dtype);
  const auto* values = reinterpret_cast<const Value*>(elements);
  alignas(64) std::array<Value, kRowsTogether * kBlockLanes> decoded;
  if (!is_real_float(dtype) || width != sizeof(Value)) {
    for (std::size_t row = 0; row < row_count; ++row) {
      decode(dtype, elements + row * stride * width,
             std::span(decoded).subspan(row * kBlockLanes, lane_count));
    }
    values = decoded.data();
    stride = kBlockLanes;
  }
  TENSPECT_DISPATCH(add_to_block<Value>)(values, row_count, stride, lane_count, block);
}

}  // namespace

ColumnSums::ColumnSums(DType dtype, std::size_t column_count)
    : dtype_(dtype),
      column_count_(column_count),
      lane_count_(column_count * std::max<std::size_t>(kBlockLanes / column_count, 1)),
      sums_((lane_count_ + kBlockLanes - 1) / kBlockLanes * BlockSize) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (std::size_t block = 0; block < sums_.size(); block += BlockSize) {
    std::fill_n(&sums_[block + Shifts], kBlockLanes, std::numeric_limits<double>::quiet_NaN());
    std::fill_n(&sums_[block + Minima], kBlockLanes, kInfinity);
    std::fill_n(&sums_[block + Maxima], kBlockLanes, -kInfinity);
  }
}

bool ColumnSums::can_take(DType dtype, const std::byte* elements, std::size_t count) {
  if (unpacked_width(part_dtype(dtype)) < sizeof(double)) {
    return true;
  }
  const Moments all = moments_of(dtype, elements, count);
  const Wide magnitude = all.finite_count == 0 ? 0 : std::max(-all.min, all.max);
  // A sum of 2^60 squares of distances stays below float64's 1.8e308.
  return is_integer(dtype) ? magnitude <= 0x1p52L
                           : magnitude == 0 || (magnitude > 1e-120L && magnitude < 1e140L);
}

void ColumnSums::add(const std::byte* elements, std::size_t row_count) {
  const std::size_t count = row_count * column_count_;
  const std::size_t rest = count % lane_count_;
  add_lanes(elements, count / lane_count_, lane_count_);
  add_lanes(elements + (count - rest) * unpacked_width(dtype_), 1, rest);
  full_row_count_ += static_cast<std::int64_t>(count / lane_count_);
  // There is a rest only where all lanes are in the first block.
  for (std::size_t lane = 0; lane < rest; ++lane) {
    ++sums_[ShortRowCounts + lane];
  }
}

void ColumnSums::add_lanes(const std::byte* elements, std::size_t row_count,
                           std::size_t lane_count) {
  const std::size_t width = unpacked_width(dtype_);
  const auto add_rows = width <= 2 || value_type_of(dtype_) == ValueType::Float32
                            ? add_rows_as<float>
                            : add_rows_as<double>;
  for (std::size_t row = 0; row < row_count; row += kRowsTogether) {
    for (std::size_t lane = 0; lane < lane_count; lane += kBlockLanes) {
      add_rows(dtype_, elements + (row * lane_count + lane) * width,
               std::min(kRowsTogether, row_count - row), lane_count,
               std::min(kBlockLanes, lane_count - lane), &sums_[lane / kBlockLanes * BlockSize]);
    }
  }
}

Moments ColumnSums::of_lane(std::size_t lane) const {
  const double* const lists = &sums_[lane / kBlockLanes * BlockSize + lane % kBlockLanes];
  Moments moments;
  moments.nan_count = static_cast<std::int64_t>(lists[NanCounts]);
  moments.infinity_count = static_cast<std::int64_t>(lists[InfinityCounts]);
  moments.finite_count = full_row_count_ + static_cast<std::int64_t>(lists[ShortRowCounts]) -
                         moments.nan_count - moments.infinity_count;
  if (moments.finite_count > 0) {
    const double distance = lists[Sums] / static_cast<double>(moments.finite_count);
    moments.min = lists[Minima];
    moments.max = lists[Maxima];
    moments.mean = Wide{lists[Shifts]} + distance;
    moments.spread = std::max(lists[Squares] - lists[Sums] * distance, 0.0);
  }
  return moments;
}

Moments ColumnSums::of_column(std::size_t column) const {
  Moments moments = of_lane(column);
  for (std::size_t lane = column + column_count_; lane < lane_count_; lane += column_count_) {
    moments.merge(of_lane(lane));
  }
  return moments;
}

}  // namespace tenspect
#endif
