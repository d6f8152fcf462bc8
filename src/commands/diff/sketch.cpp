#include "commands/diff/sketch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

/// By one search: all of them, for an axis as long as the widest layer of a large model.
constexpr std::size_t kSketchesVisited = 16'384;

/// The direction that sketches are sorted along. Its length is at most 1, so projecting never
/// lengthens a distance. The first entry is a power of two, so a single value keeps its rank; the
/// others are arbitrary, with no simple ratios that would make sketches of integers collide.
constexpr std::array<double, kSketchWidth> kSketchLine{0.5,      -0.31729, 0.28913,  0.32357,
                                                       -0.36191, 0.25847,  -0.38603, 0.32971};

double projection_of(std::span<const double> sketch) {
  return std::inner_product(sketch.begin(), sketch.end(), kSketchLine.begin(), 0.0);
}

/// Sums stay finite: NaN and the infinities stand in as three ordinary numbers.
double tamed(double value, double scale) {
  constexpr double kLargest = 1e100;
  if (std::isfinite(value)) {
    return std::clamp(value * scale, -kLargest, kLargest);
  }
  return std::isnan(value) ? 2.7183 : std::copysign(3.1416, value);
}

std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits + 1) * 0x9e3779b97f4a7c15;
  return (bits ^ (bits >> 32)) * 0xbf58476d1ce4e5b9;
}

/// From 0 up to 1.
double fraction_of(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

using SketchSums = std::array<double, kSketchWidth>;

/// A prime, so that positions a row or a head apart get different directions.
constexpr std::size_t kSketchDirections = 251;

/// Random, with a variance of 1 / `kSketchWidth` for each entry and so of about unit length.
const std::array<SketchSums, kSketchDirections>& sketch_directions() {
  static const auto directions = [] {
    std::array<SketchSums, kSketchDirections> table{};
    std::uint64_t number = 0;
    for (SketchSums& direction : table) {
      for (double& weight : direction) {
        weight = (fraction_of(scrambled(number++)) - 0.5) * std::sqrt(12.0 / kSketchWidth);
      }
    }
    return table;
  }();
  return directions;
}

/// Calls `take(slice, values)` with the runs of `loaded` that lie in one slice, in order.
template <class Take>
void for_each_run(const LoadedBox& loaded, const Box& box, std::size_t axis, const Take& take) {
  constexpr std::size_t kDecodedElements = 2048;
  const Scratch buffer(kDecodedElements * sizeof(double));
  const auto run_length = static_cast<std::size_t>(split_at(box.extent, axis).inner);
  std::int64_t slice = 0;
  std::size_t left_in_run = run_length;
  for (std::size_t start = 0; start < loaded.size(); start += kDecodedElements) {
    std::span<double> values =
        buffer.as<double>().first(std::min(kDecodedElements, loaded.size() - start));
    decode_reals(loaded, start, values);
    while (!values.empty()) {
      const std::size_t count = std::min(left_in_run, values.size());
      take(static_cast<std::size_t>(box.start[axis] + slice), values.first(count));
      values = values.subspan(count);
      left_in_run -= count;
      if (left_in_run == 0) {
        left_in_run = run_length;
        slice = slice + 1 == box.extent[axis] ? 0 : slice + 1;
      }
    }
  }
}

}  // namespace

Sketches::Sketches(std::size_t count, std::int64_t vector_length, double scale)
    : width_(std::clamp<std::size_t>(vector_length, 1, kSketchWidth)),
      is_verbatim_(static_cast<std::size_t>(vector_length) <= kSketchWidth),
      scale_(scale),
      sums_(count * width_) {}

std::span<const double> Sketches::operator[](std::size_t vector) const {
  return std::span(sums_).subspan(vector * width_, width_);
}

void Sketches::add(std::size_t vector, std::int64_t position, std::span<const double> values) {
  double* const stored = &sums_[vector * width_];
  if (is_verbatim_) {
    std::transform(values.begin(), values.end(), stored + position,
                   [&](double value) { return tamed(value, scale_); });
    return;
  }
  const auto& directions = sketch_directions();
  SketchSums sums{};
  std::copy_n(stored, kSketchWidth, sums.begin());
  // Directions repeat every 251 positions, so each round through them gets a random factor.
  auto round = static_cast<std::size_t>(position) / kSketchDirections;
  auto first = static_cast<std::size_t>(position) % kSketchDirections;
  for (; !values.empty(); ++round, first = 0) {
    const std::uint64_t bits = scrambled(round);
    const double factor = (0.5 + fraction_of(bits << 1)) * (bits >> 63 == 0 ? 1 : -1);
    const std::size_t count = std::min(values.size(), kSketchDirections - first);
    for (std::size_t i = 0; i < count; ++i) {
      const double value = factor * tamed(values[i], scale_);
      for (std::size_t sum = 0; sum < kSketchWidth; ++sum) {
        sums[sum] += value * directions[first + i][sum];
      }
    }
    values = values.subspan(count);
  }
  std::copy(sums.begin(), sums.end(), stored);
}

void Sketches::add_slices(const Tensor& tensor, std::size_t axis, const Tiling& tiling) {
  // Positions number a slice's elements in the order in which the tiling meets them, which is the
  // same for every slice.
  Index filled(size());
  for (std::int64_t number = 0; number < tiling.size(); ++number) {
    const Box box = tiling[number];
    for_each_run(LoadedBox(tensor, box), box, axis,
                 [&](std::size_t slice, std::span<const double> values) {
                   add(slice, filled[slice], values);
                   filled[slice] += std::ssize(values);
                 });
  }
}

double sketch_norm(std::span<const double> sketch) {
  return std::sqrt(std::inner_product(sketch.begin(), sketch.end(), sketch.begin(), 0.0));
}

double sketch_distance(std::span<const double> left, std::span<const double> right) {
  double squares = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    squares += (left[i] - right[i]) * (left[i] - right[i]);
  }
  return std::sqrt(squares);
}

std::vector<Projection> sorted_projections(const Sketches& sketches) {
  std::vector<Projection> projections(sketches.size());
  for (std::size_t vector = 0; vector < sketches.size(); ++vector) {
    projections[vector] = {projection_of(sketches[vector]), vector};
  }
  std::sort(projections.begin(), projections.end());
  return projections;
}

SketchIndex::SketchIndex(const Sketches& sketches) : sketches_(&sketches) {
  const std::vector<Projection> projections = sorted_projections(sketches);
  vectors_.insert(projections.begin(), projections.end());
}

std::vector<std::size_t> SketchIndex::nearest(std::span<const double> sketch, double radius,
                                              std::size_t count) {
  const double centre = projection_of(sketch);
  std::vector<std::pair<double, std::size_t>> found;
  auto above = vectors_.lower_bound({centre, 0});
  auto below = std::make_reverse_iterator(above);
  for (std::size_t visits = 0; visits < std::min(kSketchesVisited, vectors_.size()); ++visits) {
    const bool goes_up =
        below == vectors_.rend() ||
        (above != vectors_.end() && above->place - centre <= centre - below->place);
    const auto [projection, vector] = goes_up ? *above++ : *below++;
    // Projecting never lengthens a distance, so all that follow are at least this far away.
    const double least_distance = std::abs(projection - centre);
    if (found.size() == count ? least_distance >= found.back().first : least_distance > radius) {
      break;
    }
    ++visits_;
    const std::pair candidate{sketch_distance(sketch, (*sketches_)[vector]), vector};
    if (candidate.first <= radius) {
      found.insert(std::upper_bound(found.begin(), found.end(), candidate), candidate);
      found.resize(std::min(found.size(), count));
    }
  }
  std::vector<std::size_t> vectors(found.size());
  std::transform(found.begin(), found.end(), vectors.begin(),
                 [](const auto& entry) { return entry.second; });
  return vectors;
}

void SketchIndex::remove(std::size_t vector) {
  vectors_.erase({projection_of((*sketches_)[vector]), vector});
}

}  // namespace tenspect
