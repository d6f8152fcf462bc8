#include "commands/diff/gained.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "commands/diff/boxes.hpp"
#include "kernels/decode.hpp"
#include "kernels/holdings.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Each slice and each row takes a byte. Longer axes and more rows are not examined.
constexpr std::int64_t kMostSlicesExamined = 1 << 23;
constexpr std::int64_t kFilledIndicesKept = 64;

/// The holdings of one box.
struct BoxHoldings {
  /// Of each run along the last axis, and of each index on it.
  std::vector<Holdings> rows;
  std::vector<Holdings> columns;
  std::int64_t nan_count = 0;
  std::int64_t gained_count = 0;
  /// Row-major.
  std::size_t first = 0;
};

constexpr std::size_t kHoldingsPiece = 1024;

/// Adds `more` to as many of `held`, and returns all that it holds.
Holdings merge_holdings(std::span<const Holdings> more, Holdings* held) {
  Holdings all = 0;
  for (std::size_t i = 0; i < more.size(); ++i) {
    held[i] |= more[i];
    all |= more[i];
  }
  return all;
}

template <class Real>
BoxHoldings holdings_as(const LoadedBox& expected, const LoadedBox& actual, std::size_t length) {
  BoxHoldings box{std::vector<Holdings>(actual.size() / length), std::vector<Holdings>(length)};
  std::array<Real, kHoldingsPiece> before{};
  std::array<Real, kHoldingsPiece> after{};
  std::array<Holdings, kHoldingsPiece> piece{};
  std::size_t row = 0;
  std::size_t column = 0;
  for (std::size_t start = 0; start < actual.size(); start += kHoldingsPiece) {
    std::span held(piece.data(), std::min(kHoldingsPiece, actual.size() - start));
    decode(expected.dtype(), expected.element(start), std::span(before.data(), held.size()));
    decode(actual.dtype(), actual.element(start), std::span(after.data(), held.size()));
    const bool had_none = box.gained_count == 0;
    const GainCounts counts = find_holdings(before.data(), after.data(), held);
    box.gained_count += counts.gained;
    box.nan_count += counts.nans;
    if (had_none && box.gained_count > 0) {
      box.first = start + (std::ranges::find(held, kHoldsGained) - held.begin());
    }
    while (!held.empty()) {
      const std::size_t count = std::min(held.size(), length - column);
      box.rows[row] |= merge_holdings(held.first(count), &box.columns[column]);
      held = held.subspan(count);
      column += count;
      if (column == length) {
        column = 0;
        ++row;
      }
    }
  }
  return box;
}

BoxHoldings holdings_of(const LoadedBox& expected, const LoadedBox& actual, std::size_t length) {
  return value_type_of(expected.dtype()) == ValueType::Float32 &&
                 value_type_of(actual.dtype()) == ValueType::Float32
             ? holdings_as<float>(expected, actual, length)
             : holdings_as<double>(expected, actual, length);
}

/// Gathers boxes, from any thread.
class GainSurvey {
 public:
  explicit GainSurvey(const Shape& shape)
      : shape_(shape), least_(shape), greatest_(shape.size()), slices_(shape.size()) {
    const std::int64_t row_count = split_at(shape, shape.size() - 1).outer;
    rows_.resize(row_count <= kMostSlicesExamined ? row_count : 0);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      slices_[axis].resize(shape[axis] <= kMostSlicesExamined ? shape[axis] : 0);
    }
  }

  void add(const Box& box, const LoadedBox& expected, const LoadedBox& actual) {
    const BoxHoldings held = holdings_of(expected, actual, box.extent.back());
    const std::size_t last = shape_.size() - 1;
    const std::lock_guard lock(mutex_);
    if (held.gained_count > 0) {
      Index index = box.index_of(static_cast<std::int64_t>(held.first));
      if (gained_.first.index.empty() || index < gained_.first.index) {
        gained_.first = {std::move(index), expected.at(held.first), actual.at(held.first)};
      }
    }
    gained_.nan_count += held.nan_count;
    gained_.infinity_count += held.gained_count - held.nan_count;
    if (!slices_[last].empty()) {
      merge_holdings(held.columns, &slices_[last][box.start[last]]);
    }
    if (held.gained_count > 0) {
      const auto has_gained = [](Holdings column) { return (column & kHoldsGained) != 0; };
      const std::vector<Holdings>& columns = held.columns;
      widen_hull(last,
                 box.start[last] + (std::ranges::find_if(columns, has_gained) - columns.begin()));
      widen_hull(last,
                 box.start[last] + (columns.rend() - 1 -
                                    std::find_if(columns.rbegin(), columns.rend(), has_gained)));
    }
    Index index = box.start;
    for (const Holdings row : held.rows) {
      std::int64_t number = 0;
      for (std::size_t axis = 0; axis < last; ++axis) {
        add_to_slice(axis, index[axis], row);
        number = number * shape_[axis] + index[axis];
      }
      if (!rows_.empty()) {
        rows_[number] |= row;
      }
      for (std::size_t axis = last;
           axis-- > 0 && ++index[axis] == box.start[axis] + box.extent[axis];) {
        index[axis] = box.start[axis];
      }
    }
  }

  [[nodiscard]] std::shared_ptr<GainedNonFinite> finish() && {
    if (gained_.first.index.empty()) {
      return nullptr;
    }
    gained_.hull.start = least_;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      gained_.hull.extent.push_back(greatest_[axis] + 1 - least_[axis]);
      FilledSlices filled{axis};
      for (std::int64_t index = 0; index < std::ssize(slices_[axis]); ++index) {
        if (slices_[axis][index] == kHoldsGained && filled.count++ < kFilledIndicesKept) {
          filled.indices.push_back(index);
        }
      }
      const AxisSplit others = split_at(shape_, axis);
      if (filled.count > 0 && others.outer * others.inner > 1) {
        gained_.filled.push_back(std::move(filled));
      }
    }
    gained_.filled_rows = shape_.back() > 1 ? std::ranges::count(rows_, kHoldsGained) : 0;
    return std::make_shared<GainedNonFinite>(std::move(gained_));
  }

 private:
  void add_to_slice(std::size_t axis, std::int64_t index, Holdings held) {
    if (!slices_[axis].empty()) {
      slices_[axis][index] |= held;
    }
    if ((held & kHoldsGained) != 0) {
      widen_hull(axis, index);
    }
  }

  void widen_hull(std::size_t axis, std::int64_t index) {
    least_[axis] = std::min(least_[axis], index);
    greatest_[axis] = std::max(greatest_[axis], index);
  }

  Shape shape_;
  std::mutex mutex_;
  GainedNonFinite gained_;
  Index least_;
  Index greatest_;
  std::vector<std::vector<Holdings>> slices_;
  std::vector<Holdings> rows_;
};

}  // namespace

std::shared_ptr<GainedNonFinite> locate_gained(const Tensor& expected, const Tensor& actual) {
  if (expected.rank() == 0) {
    std::shared_ptr<GainedNonFinite> gained =
        locate_gained(expected.reshaped({1}), actual.reshaped({1}));
    if (gained) {
      gained->first.index.clear();
      gained->hull = {};
    }
    return gained;
  }
  return locate_gained_during(expected.shape(), [&](const BoxPairVisitor& visit) {
    const Pass pass = plan_pass(expected, actual);
    parallel_for(
        pass.tiling.size(),
        [&](std::int64_t tile) {
          const Box box = pass.tiling[tile];
          visit(box, LoadedBox(expected, box), LoadedBox(actual, box));
        },
        pass.max_workers);
  });
}

bool starts_with_gained(const Tensor& expected, const Tensor& actual) {
  // Two more reads then add about a hundredth to a pass.
  constexpr std::int64_t kLeastElements = 1 << 18;
  // Few, since each may be a read of its own in a transposed view.
  constexpr std::int64_t kComparedAtStart = 16;
  if (expected.element_count() < kLeastElements) {
    return false;
  }
  const Box start = window_around(Index(expected.rank()), expected.shape(), kComparedAtStart);
  return holdings_of(LoadedBox(expected, start), LoadedBox(actual, start), start.extent.back())
             .gained_count > 0;
}

std::shared_ptr<GainedNonFinite> locate_gained_during(
    const Shape& shape, const std::function<void(const BoxPairVisitor&)>& pass) {
  GainSurvey survey(shape);
  pass([&](const Box& box, const LoadedBox& expected, const LoadedBox& actual) {
    survey.add(box, expected, actual);
  });
  return std::move(survey).finish();
}

}  // namespace tenspect
