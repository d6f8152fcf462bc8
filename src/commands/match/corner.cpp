#include "commands/match/corner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "layout/shape.hpp"

namespace tenspect::match {
namespace {

/// The sets of 4 places among 32.
constexpr std::size_t kKeyCount = 35'960;
constexpr int kDirectionNorm = 127;

/// Each set of 4 among the places of the 6 values that lie furthest from the mean, so that two runs
/// share a key unless noise has changed 3 of the 6.
std::vector<std::uint32_t> keys_of(const Corner::Run& run) {
  constexpr unsigned kLargest = 6;
  std::vector<std::uint32_t> keys;
  const float mean = std::accumulate(run.values.begin(), run.values.end(), 0.0F) / kRunLength;
  std::array<std::uint32_t, kRunLength> places{};
  std::iota(places.begin(), places.end(), 0);
  std::partial_sort(places.begin(), places.begin() + kLargest, places.end(),
                    [&](std::uint32_t left, std::uint32_t right) {
                      return std::pair(std::abs(run.values[left] - mean), left) >
                             std::pair(std::abs(run.values[right] - mean), right);
                    });
  std::sort(places.begin(), places.begin() + kLargest);
  for (unsigned subset = 0; subset < 1U << kLargest; ++subset) {
    if (std::popcount(subset) != 4) {
      continue;
    }
    std::array<std::uint32_t, 4> p{};
    for (unsigned rest = subset, i = 0; rest != 0; rest &= rest - 1, ++i) {
      p[i] = places[static_cast<std::size_t>(std::countr_zero(rest))];
    }
    // Its rank in the combinatorial number system.
    keys.push_back(p[0] + p[1] * (p[1] - 1) / 2 + p[2] * (p[2] - 1) * (p[2] - 2) / 6 +
                   p[3] * (p[3] - 1) * (p[3] - 2) * (p[3] - 3) / 24);
  }
  return keys;
}

RunFit fit_runs(const Corner::Run& from, const Corner::Run& to) {
  const std::size_t length = std::min(from.length, to.length);
  const auto count = static_cast<double>(length);
  const double from_mean =
      std::accumulate(from.values.begin(), from.values.begin() + length, 0.0) / count;
  const double to_mean =
      std::accumulate(to.values.begin(), to.values.begin() + length, 0.0) / count;
  double from_squares = 0;
  double to_squares = 0;
  double products = 0;
  for (std::size_t i = 0; i < length; ++i) {
    const double x = from.values[i] - from_mean;
    const double y = to.values[i] - to_mean;
    from_squares += x * x;
    to_squares += y * y;
    products += x * y;
  }
  // Two-bit quantisation leaves a tenth of the variance unexplained.
  constexpr double kMostUnexplained = 0.25;
  const double unexplained = std::max(1 - products * products / (from_squares * to_squares), 1e-14);
  if (!(unexplained <= kMostUnexplained) || !(from_squares * to_squares > 0)) {
    return {};
  }
  const double scale = products / from_squares;
  // Five standard deviations, and as much again for the line's own error and for uneven noise.
  const double noise = 7 * std::sqrt(unexplained * to_squares / (count - 2));
  return {{scale, to_mean - scale * from_mean, noise}, std::pow(unexplained, (count - 2) / 2)};
}

}  // namespace

Corner corner_at(Probe& probe, std::int64_t position) {
  const Shape& shape = probe.subject().shape();
  const Index index = unravel(position, shape);
  const Strides strides = Layout::contiguous(shape).strides();
  Corner corner{probe.at(position)};
  const auto add_run = [&](std::int64_t stride, std::int64_t available) {
    constexpr std::size_t kShortestRun = 4;
    Corner::Run run{{}, std::min(static_cast<std::size_t>(available), kRunLength)};
    bool is_varied = false;
    for (std::size_t i = 0; i < run.length; ++i) {
      const double value = probe.at(position + static_cast<std::int64_t>(i) * stride).value;
      if (!(std::abs(value) <= std::numeric_limits<float>::max() / kRunLength)) {
        return;
      }
      run.values[i] = static_cast<float>(value);
      is_varied |= run.values[i] != run.values[0];
    }
    if (is_varied && run.length >= kShortestRun) {
      corner.runs.push_back(run);
    }
  };
  const std::int64_t rest = probe.subject().count() - position;
  add_run(1, rest);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t available = shape[axis] - index[axis];
    if (strides[axis] > 1 || available < std::min<std::int64_t>(rest, kRunLength)) {
      add_run(strides[axis], available);
    }
  }
  if (shape.size() == 1) {
    // An interleaved vector has no other axis to be known by.
    add_run(2, (rest + 1) / 2);
  }
  return corner;
}

std::optional<RunFit> fit_between(const Corner& from, const Corner& to) {
  constexpr double kMostChance = 1e-4;
  RunFit best;
  for (const Corner::Run& from_run : from.runs) {
    for (const Corner::Run& to_run : to.runs) {
      if (const RunFit fit = fit_runs(from_run, to_run); fit.chance < best.chance) {
        best = fit;
      }
    }
  }
  return best.chance <= kMostChance ? std::optional(best) : std::nullopt;
}

CornerIndex::Direction CornerIndex::direction_of(const Corner::Run& run) {
  const double mean = std::accumulate(run.values.begin(), run.values.end(), 0.0) / kRunLength;
  double squares = 0;
  for (const float value : run.values) {
    squares += (value - mean) * (value - mean);
  }
  const double scale = kDirectionNorm / std::sqrt(squares);
  Direction direction{};
  std::ranges::transform(run.values, direction.begin(), [&](float value) {
    return static_cast<std::int8_t>(std::lround((value - mean) * scale));
  });
  return direction;
}

CornerIndex::CornerIndex(std::span<const Corner> corners) : starts_(kKeyCount + 2) {
  std::vector<std::vector<std::uint32_t>> keys;
  for (std::size_t i = 0; i < corners.size(); ++i) {
    for (const Corner::Run& run : corners[i].runs) {
      if (run.length < kRunLength) {
        continue;
      }
      runs_.push_back({direction_of(run), static_cast<std::uint32_t>(i)});
      for (const std::uint32_t key : keys.emplace_back(keys_of(run))) {
        ++starts_[key + 2];
      }
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_.resize(starts_.back());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    for (const std::uint32_t key : keys[i]) {
      entries_[starts_[key + 1]++] = static_cast<std::uint32_t>(i);
    }
  }
}

std::vector<std::size_t> CornerIndex::near(const Corner& corner) const {
  // Only equal tensors fill a key beyond this, and their names settle those.
  constexpr std::uint32_t kMostForEachKey = 128;
  // Runs that share a key by chance grow with the number of tensors, so they must be cheap to
  // drop. `fit_runs` asks for a correlation of 0.866, which rounding to bytes moves by 0.045 at
  // most.
  constexpr int kLeastProduct = kDirectionNorm * kDirectionNorm * 82 / 100;
  std::vector<std::size_t> hits;
  for (const Corner::Run& run : corner.runs) {
    if (run.length < kRunLength) {
      continue;
    }
    const Direction direction = direction_of(run);
    for (const std::uint32_t key : keys_of(run)) {
      const std::uint32_t end = std::min(starts_[key + 1], starts_[key] + kMostForEachKey);
      for (std::uint32_t entry = starts_[key]; entry < end; ++entry) {
        const FiledRun& other = runs_[entries_[entry]];
        if (std::abs(std::inner_product(direction.begin(), direction.end(), other.direction.begin(),
                                        0)) >= kLeastProduct) {
          hits.push_back(other.corner);
        }
      }
    }
  }
  std::sort(hits.begin(), hits.end());
  hits.erase(std::unique(hits.begin(), hits.end()), hits.end());
  return hits;
}

}  // namespace tenspect::match
