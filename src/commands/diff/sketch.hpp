#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A vector of up to this many values is its own sketch.
inline constexpr std::size_t kSketchWidth = 8;

/// Random projections (Johnson-Lindenstrauss) of several long vectors to a few numbers each: the
/// distance between two sketches is near that between their vectors.
class Sketches {
 public:
  /// Values are multiplied by `scale`, which should bring them near 1.
  Sketches(std::size_t count, std::int64_t vector_length, double scale);

  [[nodiscard]] std::size_t size() const noexcept { return sums_.size() / width_; }
  [[nodiscard]] std::span<const double> operator[](std::size_t vector) const;

  /// Adds `values`, which lie from `position` on in `vector`.
  void add(std::size_t vector, std::int64_t position, std::span<const double> values);
  /// Adds each slice of `tensor` along `axis` to the vector of its number, on this thread.
  /// Under one `tiling`, equal slices get equal sums to the last bit.
  void add_slices(const Tensor& tensor, std::size_t axis, const Tiling& tiling);

 private:
  std::size_t width_;
  bool is_verbatim_;
  double scale_;
  std::vector<double> sums_;
};

[[nodiscard]] double sketch_norm(std::span<const double> sketch);
[[nodiscard]] double sketch_distance(std::span<const double> left, std::span<const double> right);

/// Where a vector's sketch projects on one fixed line.
struct Projection {
  double place = 0;
  std::size_t vector = 0;

  friend bool operator<(const Projection& left, const Projection& right) {
    return left.place != right.place ? left.place < right.place : left.vector < right.vector;
  }
};

/// Near sketches end up near one another, and vectors of one value in the order of that value.
[[nodiscard]] std::vector<Projection> sorted_projections(const Sketches& sketches);

/// Among very many similar sketches, finding each one's nearest would take quadratic time, so a
/// series of searches gives up after about this many visits.
inline constexpr std::int64_t kSketchVisitsGranted = 1 << 25;

/// Finds the sketches near a given one without looking at all of them.
class SketchIndex {
 public:
  /// `sketches` must outlive it.
  explicit SketchIndex(const Sketches& sketches);

  /// Up to `count` vectors within `radius` of `sketch`, the nearest first.
  /// The work is bounded, so in a dense crowd they may not be the nearest of all.
  [[nodiscard]] std::vector<std::size_t> nearest(std::span<const double> sketch, double radius,
                                                 std::size_t count);
  void remove(std::size_t vector);
  /// How many sketches all searches have looked at.
  [[nodiscard]] std::int64_t visits() const noexcept { return visits_; }

 private:
  const Sketches* sketches_;
  std::set<Projection> vectors_;
  std::int64_t visits_ = 0;
};

}  // namespace tenspect
