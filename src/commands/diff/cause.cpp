#include "commands/diff/cause.hpp"

#include "commands/diff/finders.hpp"

namespace tenspect {
namespace {

std::optional<Cause> find_new_non_finite(const Evidence& evidence) {
  DifferenceSums rest = evidence.sums();
  rest.mismatches -= rest.gained_non_finite;
  rest.gained_non_finite = 0;
  return passes(rest, evidence.tolerance()) ? std::optional<Cause>(NewNonFinite{}) : std::nullopt;
}

}  // namespace

std::string_view kind_of(const Cause& cause) {
  return std::visit([](const auto& kind) { return kind.kKind; }, cause);
}

std::optional<Cause> cause_of_values(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance, const Measurement& measurement) {
  if (!measurement.largest && measurement.first_mismatches.empty()) {
    return std::nullopt;
  }
  const Evidence evidence(expected, actual, tolerance, measurement);
  using Finder = std::optional<Cause> (*)(const Evidence&);
  // The simplest first.
  for (const Finder find :
       std::initializer_list<Finder>{find_new_non_finite, find_rounded, find_axes_permuted,
                                     find_reordered, find_affine, find_region}) {
    if (std::optional<Cause> cause = find(evidence)) {
      return cause;
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
