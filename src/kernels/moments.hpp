#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "tenspect/dtype.hpp"

namespace tenspect {

static_assert(std::numeric_limits<long double>::digits >= 64,
              "a long double must hold any 64-bit integer, and the square of any float64");

/// A summary of some elements that can be merged with that of others.
struct Moments {
  std::int64_t finite_count = 0;
  std::int64_t nan_count = 0;
  std::int64_t infinity_count = 0;
  std::int64_t zero_count = 0;
  // These cover the finite values.
  long double min = std::numeric_limits<long double>::infinity();
  long double max = -std::numeric_limits<long double>::infinity();
  long double mean = 0;
  /// The sum of the squared distances from the mean.
  long double spread = 0;

  /// By Chan's formula, which subtracts no large sums.
  void merge(const Moments& other);
};

/// Of `count` unpacked elements, which are aligned to their width.
[[nodiscard]] Moments moments_of(DType dtype, const std::byte* elements, std::size_t count);

}  // namespace tenspect
