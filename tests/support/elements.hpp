#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/tensors.hpp"

namespace tenspect::test {

// Naive references for code that moves elements as bytes.

[[nodiscard]] std::string random_bytes(Random& random, std::int64_t size_bytes);

/// Of any rank up to 5, with at most `max_elements`.
[[nodiscard]] Shape random_shape(Random& random, std::int64_t max_elements);

/// The elements of `storage` that `layout` picks, row-major, fetched one at a time.
[[nodiscard]] std::string picked_elements(std::string_view storage, std::size_t width_bytes,
                                          const Layout& layout);

}  // namespace tenspect::test
