#pragma once

#include <array>
#include <cstdint>

namespace tenspect {

// The code books of GGUF's IQ types. A point has a byte for each element, the first lowest.
// They are part of the format: ggml's src/ggml-common.h defines them as iq1s_grid, iq2xxs_grid and
// so on, and these have the values of the gguf package 0.19.

/// For IQ1_S and IQ1_M, with 0, 8 and 16 for the values -1, 0 and 1.
extern const std::array<std::uint64_t, 2048> kIq1Grid;

// These hold magnitudes.
extern const std::array<std::uint64_t, 256> kIq2XxsGrid;
extern const std::array<std::uint64_t, 512> kIq2XsGrid;
extern const std::array<std::uint64_t, 1024> kIq2SGrid;
extern const std::array<std::uint32_t, 256> kIq3XxsGrid;
extern const std::array<std::uint32_t, 512> kIq3SGrid;

}  // namespace tenspect
