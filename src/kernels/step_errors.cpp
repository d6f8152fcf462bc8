#include "kernels/step_errors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kStepPiece = 1024;

/// Branch-free and in 32-bit counts, so that the compiler vectorises it.
template <class Real>
StepErrors piece_errors(const Real* expected, const Real* actual, const float* steps,
                        std::size_t count, const StepQuery& query) {
  const auto rtol = static_cast<Real>(query.tolerance.rtol);
  const auto atol = static_cast<Real>(query.tolerance.atol);
  const auto most = static_cast<Real>(query.most_steps);
  const Real outwards = query.is_reversed ? -1 : 1;
  // A square of 32 steps in each of a piece's values still fits 31 bits.
  constexpr Real kLargestCounted = 32;
  std::int32_t differing = 0;
  std::int32_t beyond_half = 0;
  std::int32_t overshooting = 0;
  std::int32_t beyond_one = 0;
  std::int32_t beyond_most = 0;
  std::int32_t squares = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Real error = std::abs(actual[i] - expected[i]);
    const Real step = steps[i] + std::numeric_limits<Real>::min();
    const Real ratio = (error - atol - rtol * std::abs(expected[i])) / step;
    const Real positive = ratio > 0 ? ratio : 0;
    const Real size = error <= std::numeric_limits<Real>::max() ? positive : 0;
    const Real counted = size < kLargestCounted ? size : kLargestCounted;
    const Real growth = outwards * (std::abs(actual[i]) - std::abs(expected[i]));
    differing += error > 0 ? 1 : 0;
    beyond_half += size > Real{0.5} ? 1 : 0;
    overshooting += (growth > 0 ? size : 0) > Real{0.5} ? 1 : 0;
    beyond_one += size > 1 ? 1 : 0;
    beyond_most += size > most ? 1 : 0;
    squares += static_cast<std::int32_t>(counted * counted * Real{StepErrors::kSquareUnits});
  }
  return {differing, beyond_half, overshooting, beyond_one, beyond_most, squares};
}

template <class Real>
StepErrors errors_as(const RunPair& runs, const float* steps, const StepQuery& query) {
  std::array<Real, kStepPiece> expected{};
  std::array<Real, kStepPiece> actual{};
  StepErrors total;
  for (std::size_t done = 0; done < runs.count; done += kStepPiece) {
    const std::size_t count = std::min(kStepPiece, runs.count - done);
    const auto load = [&](const ElementRun& run, Real* out) {
      decode(run.dtype, run.elements + done * unpacked_width(run.dtype), std::span(out, count));
    };
    load(runs.expected, expected.data());
    load(runs.actual, actual.data());
    total.add(piece_errors(expected.data(), actual.data(), steps + done, count, query));
  }
  return total;
}

}  // namespace

void StepErrors::add(const StepErrors& other) {
  differing += other.differing;
  beyond_half += other.beyond_half;
  overshooting += other.overshooting;
  beyond_one += other.beyond_one;
  beyond_most += other.beyond_most;
  squares += other.squares;
}

StepErrors step_errors(const RunPair& runs, const float* steps, const StepQuery& query) {
  return value_type_of(runs.expected.dtype) == ValueType::Float32 &&
                 value_type_of(runs.actual.dtype) == ValueType::Float32
             ? errors_as<float>(runs, steps, query)
             : errors_as<double>(runs, steps, query);
}

void steps_from_block_maxima(std::span<float> values, std::size_t block_elements, float share) {
  for (std::size_t first = 0; first < values.size(); first += block_elements) {
    const std::span block = values.subspan(first, block_elements);
    // Magnitudes order as their bits do, and a maximum of integers vectorises.
    std::int32_t largest = 0;
    for (const float value : block) {
      largest = std::max(largest, std::bit_cast<std::int32_t>(std::abs(value)));
    }
    std::fill(block.begin(), block.end(), share * std::bit_cast<float>(largest));
  }
}

}  // namespace tenspect
