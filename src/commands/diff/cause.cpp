#include <initializer_list>

#include "commands/diff/finders.hpp"

namespace tenspect {
namespace {

std::optional<Cause> find_new_non_finite(const Evidence& evidence) {
  DifferenceSums rest = evidence.sums();
  rest.mismatches -= rest.gained_non_finite;
  rest.gained_non_finite = 0;
  return passes(rest, evidence.tolerance()) && evidence.rest_agrees()
             ? std::optional<Cause>(NewNonFinite{})
             : std::nullopt;
}

/// Under a loose tolerance one scale may hold although the slices' scales plainly differ.
std::optional<Cause> find_one_scale_or_more(const Evidence& evidence) {
  const std::optional<Cause> line = find_affine(evidence);
  return line ? find_slices_scaled(evidence).value_or(*line) : line;
}

}  // namespace

std::string_view kind_of(const Cause& cause) {
  return std::visit([](const auto& kind) { return kind.kKind; }, cause);
}

std::optional<Cause> cause_of_values(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance, const Measurement& measurement) {
  // Under rounding a few values may fail while the norm passes, and then so would any guess.
  if ((!measurement.largest && measurement.first_mismatches.empty()) ||
      passes(measurement.sums, tolerance)) {
    return std::nullopt;
  }
  const Evidence evidence(expected, actual, tolerance, measurement);
  using Finder = std::optional<Cause> (*)(const Evidence&);
  // The simplest first.
  for (const Finder find : std::initializer_list<Finder>{
           find_fill_changed, find_new_non_finite, find_rounded, find_axes_permuted, find_reordered,
           find_stored_in_another_order, find_one_scale_or_more, find_region, find_slices_scaled}) {
    if (std::optional<Cause> cause = find(evidence)) {
      return cause;
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
