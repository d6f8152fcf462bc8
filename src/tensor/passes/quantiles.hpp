#pragma once

#include <span>
#include <vector>

#include "tenspect/statistics.hpp"

namespace tenspect {

/// Throws `Error` on a fraction outside 0 to 1, or on too many.
void require_valid_fractions(std::span<const double> fractions);

/// `quantiles`, for a caller that has the tensor's statistics already.
[[nodiscard]] std::vector<double> quantiles_given(const Tensor& tensor,
                                                  const Statistics& statistics,
                                                  std::span<const double> fractions);

}  // namespace tenspect
