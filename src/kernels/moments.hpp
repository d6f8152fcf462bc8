#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/wide.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// A summary of some elements that can be merged with that of others.
struct Moments {
  std::int64_t finite_count = 0;
  std::int64_t nan_count = 0;
  std::int64_t infinity_count = 0;
  std::int64_t zero_count = 0;
  // These cover the finite values.
  Wide min = std::numeric_limits<Wide>::infinity();
  Wide max = -std::numeric_limits<Wide>::infinity();
  Wide mean = 0;
  /// The sum of the squared distances from the mean.
  Wide spread = 0;

  /// By Chan's formula, which subtracts no large sums.
  void merge(const Moments& other);
};

/// Of `count` unpacked elements, which are aligned to their width.
[[nodiscard]] Moments moments_of(DType dtype, const std::byte* elements, std::size_t count);

}  // namespace tenspect
