#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/heat_map.hpp"

namespace tenspect {

struct Rgb {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;
  friend bool operator==(const Rgb&, const Rgb&) = default;
};

// Neither occurs in a scale.
inline constexpr Rgb kNanColour{255, 0, 255};
inline constexpr Rgb kInfinityColour{0, 255, 0};

enum class Spacing : std::uint8_t {
  Linear,
  /// For magnitudes whose largest would leave the typical ones all one shade.
  Logarithmic,
  /// Linear, with zero in the middle, for values of both signs.
  Diverging,
};

/// What labels a row of cells: its first matrix row, or for a wrapped vector its first element.
[[nodiscard]] inline std::int64_t first_index_of_row(const HeatMap& map, std::int64_t row) {
  return row * map.block.rows * (map.row_axes == 0 ? map.matrix.columns : 1);
}

/// Places a heat map's finite cells between 0 and 1, and colours them.
class HeatScale {
 public:
  explicit HeatScale(const HeatMap& map);

  [[nodiscard]] Spacing spacing() const { return spacing_; }
  [[nodiscard]] bool has_nan() const { return has_nan_; }
  [[nodiscard]] bool has_infinity() const { return has_infinity_; }
  /// The labels of evenly spaced places from 0 to 1: one if all finite cells are equal, and none
  /// if no cell is finite.
  [[nodiscard]] std::vector<std::string> labels() const;

  /// For a finite cell. For errors only zero itself is near 0, so that the smallest still shows.
  [[nodiscard]] double place_of(double cell) const;
  /// The place of every finite cell, where they are all equal.
  [[nodiscard]] double flat_place() const { return place_of(low_); }
  [[nodiscard]] Rgb colour_at(double place) const;
  [[nodiscard]] Rgb colour_of(double cell) const;

 private:
  [[nodiscard]] double value_at(double place) const;

  Spacing spacing_ = Spacing::Linear;
  double low_ = 0;
  double high_ = 0;
  /// Where `low_` lies: above 0 if the places below it are kept for zero.
  double low_place_ = 0;
  bool has_finite_ = false;
  bool has_nan_ = false;
  bool has_infinity_ = false;
};

}  // namespace tenspect
