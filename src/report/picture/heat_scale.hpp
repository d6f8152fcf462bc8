#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "commands/heat_map.hpp"

namespace tenspect {

struct Rgb {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;
  friend bool operator==(const Rgb&, const Rgb&) = default;
};

// Neither occurs in a scale.
inline constexpr Rgb kNanColour{0, 215, 0};
inline constexpr Rgb kInfinityColour{0, 255, 255};

enum class Spacing : std::uint8_t {
  Linear,
  /// For magnitudes whose largest would leave the typical ones all one shade.
  Logarithmic,
  /// Linear, with zero in the middle, for values of both signs.
  Diverging,
  /// With zero in the middle, and logarithmic away from it.
  DivergingLogarithmic,
};

/// The labels under a scale's bar.
struct ScaleTicks {
  /// They stand at evenly spaced places from 0 to 1.
  std::size_t count = 0;
  /// Each is centred on its place, but for those at the ends.
  std::string line;
};

/// Places a heat map's finite cells between 0 and 1, and colours them.
class HeatScale {
 public:
  explicit HeatScale(const HeatMap& map);

  [[nodiscard]] bool is_diverging() const {
    return spacing_ == Spacing::Diverging || spacing_ == Spacing::DivergingLogarithmic;
  }
  [[nodiscard]] bool is_logarithmic() const {
    return spacing_ == Spacing::Logarithmic || spacing_ == Spacing::DivergingLogarithmic;
  }
  [[nodiscard]] bool has_nan() const { return has_nan_; }
  [[nodiscard]] bool has_infinity() const { return has_infinity_; }
  /// For a bar as wide as `columns` characters. There is one tick if all finite cells are equal,
  /// and none if no cell is finite.
  [[nodiscard]] ScaleTicks ticks(std::size_t columns) const;

  /// For a finite cell. For errors only zero itself is near 0, so that the smallest still shows.
  [[nodiscard]] double place_of(double cell) const;
  /// The place of every finite cell, where they are all equal.
  [[nodiscard]] double flat_place() const { return place_of(low_); }
  [[nodiscard]] Rgb colour_at(double place) const;
  [[nodiscard]] Rgb colour_of(double cell) const;

 private:
  /// Each takes the finite cells, in rising order.
  void fit_both_signs(const std::vector<double>& finite);
  void fit_positive(const std::vector<double>& finite, HeatQuantity quantity);
  /// Makes the spacing even.
  [[nodiscard]] double warped(double value) const;
  [[nodiscard]] double value_at(double place) const;

  Spacing spacing_ = Spacing::Linear;
  double low_ = 0;
  double high_ = 0;
  /// The magnitude at which `DivergingLogarithmic` turns from linear to logarithmic.
  double knee_ = 0;
  /// Where `low_` lies: above 0 if the places below it are kept for zero.
  double low_place_ = 0;
  bool has_finite_ = false;
  bool has_nan_ = false;
  bool has_infinity_ = false;
};

}  // namespace tenspect
