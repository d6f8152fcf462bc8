#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "commands/match/probe.hpp"

namespace tenspect::match {

/// Two unrelated Gaussian runs of 32 values correlate by 0.9 about once in 10^12 pairs.
inline constexpr std::size_t kRunLength = 32;

/// A tensor's fingerprint: the first values along each axis from one element. Transposing, joining,
/// splitting and padding keep them all, a reordering of one axis keeps the other axes', and a
/// scale, a shift or rounding keeps their correlation. It takes a few reads, and no pass.
struct Corner {
  struct Run {
    std::array<float, kRunLength> values{};
    std::size_t length = 0;
  };

  Reading origin;
  /// Those that are finite and not constant.
  std::vector<Run> runs;
};

[[nodiscard]] Corner corner_at(Probe& probe, std::int64_t position);

struct RunFit {
  Line line;
  /// The chance that unrelated runs fit as well, roughly.
  double chance = 1;
};

/// The line that best leads from a run of `from` to one of `to`, if any two correlate.
[[nodiscard]] std::optional<RunFit> fit_between(const Corner& from, const Corner& to);

/// Finds corners that may correlate with a given one, in a time that barely grows with their
/// number. A run is filed under the places of its largest values, which noise seldom changes.
class CornerIndex {
 public:
  explicit CornerIndex(std::span<const Corner> corners);

  /// Positions among the corners, in rising order.
  [[nodiscard]] std::vector<std::size_t> near(const Corner& corner) const;

 private:
  /// A run less its mean, with a norm of 127.
  using Direction = std::array<std::int8_t, kRunLength>;
  struct FiledRun {
    Direction direction;
    std::uint32_t corner;
  };

  [[nodiscard]] static Direction direction_of(const Corner::Run& run);

  std::vector<FiledRun> runs_;
  /// The runs with key `k` are those from `entries_[starts_[k]]` up to `entries_[starts_[k + 1]]`.
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> entries_;
};

}  // namespace tenspect::match
