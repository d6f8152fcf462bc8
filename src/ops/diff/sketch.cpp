#include "ops/diff/sketch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

#include "core/scratch.hpp"
#include "kernels/decode.hpp"
#include "ops/diff/boxes.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kSketchWidth = 8;
constexpr std::size_t kSketchesVisited = 16'384;

/// Of unit length, with no simple ratios, so that different sketches rarely project alike.
constexpr std::array<double, kSketchWidth> kSketchLine{0.40371,  -0.31729, 0.28913,  0.44357,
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

/// Where a value goes, and with which sign. A short vector is its own sketch.
struct SketchSlot {
  std::size_t sum;
  double sign;
};

SketchSlot slot_of(std::int64_t position, std::size_t width) {
  auto bits = static_cast<std::uint64_t>(position);
  if (bits < width) {
    return {bits, 1};
  }
  bits *= 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 32)) * 0xbf58476d1ce4e5b9;
  return {bits >> 61, 1 - static_cast<double>((bits >> 59) & 2)};
}

}  // namespace

Sketches::Sketches(std::size_t count, std::int64_t vector_length, double scale)
    : width_(std::clamp<std::size_t>(vector_length, 1, kSketchWidth)),
      scale_(scale),
      sums_(count * width_) {}

std::span<const double> Sketches::operator[](std::size_t vector) const {
  return std::span(sums_).subspan(vector * width_, width_);
}

void Sketches::add(std::size_t vector, std::int64_t position, double value) {
  const SketchSlot slot = slot_of(position, width_);
  sums_[vector * width_ + slot.sum] += slot.sign * tamed(value, scale_);
}

void Sketches::add_slices(const Tensor& tensor, std::size_t axis, const Tiling& tiling) {
  constexpr std::int64_t kDecodedElements = 4096;
  const Scratch buffer(kDecodedElements * sizeof(double));
  // Positions number a slice's elements in the order in which the tiling meets them, which is the
  // same for every slice.
  Index filled(size());
  for (std::int64_t number = 0; number < tiling.size(); ++number) {
    const Box box = tiling[number];
    const LoadedBox loaded(tensor, box);
    const std::int64_t run = split_at(box.extent, axis).inner;
    std::int64_t slice = 0;
    std::int64_t left_in_run = run;
    for (std::size_t start = 0; start < loaded.size(); start += kDecodedElements) {
      const std::span<double> values =
          buffer.as<double>().first(std::min<std::size_t>(kDecodedElements, loaded.size() - start));
      decode(tensor.dtype(), loaded.element(start), values);
      for (const double value : values) {
        const auto vector = static_cast<std::size_t>(box.start[axis] + slice);
        add(vector, filled[vector]++, value);
        if (--left_in_run == 0) {
          left_in_run = run;
          slice = slice + 1 == box.extent[axis] ? 0 : slice + 1;
        }
      }
    }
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

SketchIndex::SketchIndex(const Sketches& sketches) : sketches_(&sketches) {
  for (std::size_t vector = 0; vector < sketches.size(); ++vector) {
    vectors_.emplace(projection_of(sketches[vector]), vector);
  }
}

std::vector<std::size_t> SketchIndex::nearest(std::span<const double> sketch, double radius,
                                              std::size_t count) const {
  const double centre = projection_of(sketch);
  std::vector<std::pair<double, std::size_t>> found;
  auto above = vectors_.lower_bound({centre, 0});
  auto below = std::make_reverse_iterator(above);
  for (std::size_t visits = 0; visits < std::min(kSketchesVisited, vectors_.size()); ++visits) {
    const bool goes_up =
        below == vectors_.rend() ||
        (above != vectors_.end() && above->first - centre <= centre - below->first);
    const auto [projection, vector] = goes_up ? *above++ : *below++;
    // Projecting never lengthens a distance, so all that follow are at least this far away.
    const double least_distance = std::abs(projection - centre);
    if (found.size() == count ? least_distance >= found.back().first : least_distance > radius) {
      break;
    }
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
