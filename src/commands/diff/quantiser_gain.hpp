#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "commands/diff/block_fit.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

// A gain of 5% adds only a seventh to the rms error of four bits, and nothing to speak of to that
// of two. But unlike noise it follows the values.

/// In every scheme, at least this many neighbours share their levels.
inline constexpr std::size_t kLevelRunElements = 16;

/// The factor other than 1 under which `rounded` holds the levels nearest to `original`, if there
/// is one. Each run of `kLevelRunElements` shows its own levels, so no scale need be known. Most
/// quantisers end by rounding so, however they chose their scales; lattices and GPTQ do not.
[[nodiscard]] std::optional<Affine> gain_by_levels(std::span<const double> original,
                                                   std::span<const double> rounded,
                                                   const ValueTolerance& tolerance);

/// From EXPECTED to ACTUAL, by a sample.
[[nodiscard]] std::optional<Affine> gain_by_levels(const QuantisedPair& pair);

/// From EXPECTED to ACTUAL, if the slope in their `sums` is one that no quantiser leaves. It takes
/// a pass to confirm one.
[[nodiscard]] std::optional<Affine> gain_by_slope(const QuantisedPair& pair,
                                                  const DifferenceSums& sums);

}  // namespace tenspect
