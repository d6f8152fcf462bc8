#pragma once

#include <cstdint>

#include "report/style.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

enum class Elision : std::uint8_t {
  /// At a glance: above 100 elements, only the ends of each long axis.
  Corners,
  /// As NumPy does by default: above 1,000 elements, only the ends of each long axis.
  AsNumPy,
  /// Every value, streamed.
  None,
};

/// Prints the values in nested brackets, aligned as NumPy aligns them and wrapped to the output's
/// width, each in the fewest digits that read back the same. Reads only what it shows.
/// Throws `Error` if the values cannot be read, or if all are wanted and past `kRepeatLimit`.
void write_values_text(const TextOutput& out, const Tensor& tensor,
                       Elision elision = Elision::AsNumPy);

}  // namespace tenspect
