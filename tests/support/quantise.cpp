#include "support/quantise.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/small_float.hpp"

namespace tenspect::test {

Tensor quantised(const Tensor& tensor, DType dtype) {
  if (dtype != DType::Q8_0 && dtype != DType::Q4_0) {
    std::vector<std::byte> bytes(
        static_cast<std::size_t>(packed_bytes(dtype, tensor.element_count())));
    tensor.cast(dtype).copy_to(bytes);
    return Tensor::from_bytes(dtype, tensor.shape(), bytes);
  }
  constexpr std::size_t kBlock = 32;
  const std::vector<float> values = tensor.to_vector<float>();
  std::vector<std::uint8_t> bytes;
  for (std::size_t first = 0; first < values.size(); first += kBlock) {
    const std::span block = std::span(values).subspan(first, kBlock);
    const float extreme =
        *std::max_element(block.begin(), block.end(),
                          [](float left, float right) { return std::abs(left) < std::abs(right); });
    const float scale = dtype == DType::Q8_0 ? std::abs(extreme) / 127 : extreme / -8;
    const std::uint16_t half = encode_small_float(DType::Float16, scale).value_or(0);
    bytes.insert(bytes.end(),
                 {static_cast<std::uint8_t>(half), static_cast<std::uint8_t>(half >> 8U)});
    const auto code = [&](std::size_t i) { return scale == 0 ? 0 : std::lround(block[i] / scale); };
    const auto nibble = [&](std::size_t i) { return std::min(code(i) + 8, 15L); };
    for (std::size_t i = 0; i < (dtype == DType::Q8_0 ? kBlock : kBlock / 2); ++i) {
      bytes.push_back(static_cast<std::uint8_t>(
          dtype == DType::Q8_0 ? code(i) : nibble(i) + 16 * nibble(i + kBlock / 2)));
    }
  }
  return Tensor::from_values(dtype, tensor.shape(), bytes);
}

}  // namespace tenspect::test
