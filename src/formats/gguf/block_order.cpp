#include "formats/gguf/block_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/fail.hpp"
#include "kernels/dequantise.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

/// How far the magnitude moves from each block to the next, in powers of two.
struct MagnitudeSteps {
  std::int64_t count = 0;
  std::int64_t sum = 0;

  /// Trained weights move by 1 or 2. With swapped bytes the exponent is random, and two random
  /// 5-bit exponents differ by 32 / 3 on average.
  [[nodiscard]] bool is_steady() const { return mean() < 5; }
  [[nodiscard]] double mean() const {
    return static_cast<double>(sum) / static_cast<double>(count);
  }
};

/// The largest magnitude in each of the first blocks, NaN if any value is.
std::vector<float> block_peaks(const TensorDescriptor& tensor, ByteOrder order,
                               std::int64_t blocks) {
  const std::int64_t block_elements = info_of(tensor.dtype).block_elements;
  const Tensor sample(tensor.dtype, Layout::contiguous({blocks * block_elements}),
                      Existing{saved_storage(tensor.dtype, tensor.bytes, {order})});
  std::vector<float> peaks(static_cast<std::size_t>(blocks));
  std::int64_t position = 0;
  for (const Scalar& value : sample.values()) {
    float& peak = peaks[static_cast<std::size_t>(position++ / block_elements)];
    const auto magnitude = static_cast<float>(std::abs(std::get<double>(value)));
    peak = std::isnan(magnitude) ? magnitude : std::max(peak, magnitude);
  }
  return peaks;
}

void add_steps(std::vector<float> peaks, MagnitudeSteps& steps) {
  std::erase_if(peaks, [](float peak) { return peak == 0 || !std::isfinite(peak); });
  for (std::size_t i = 1; i < peaks.size(); ++i) {
    ++steps.count;
    steps.sum += std::abs(std::ilogb(peaks[i]) - std::ilogb(peaks[i - 1]));
  }
}

/// What the tensors show under each byte order.
struct OrderEvidence {
  MagnitudeSteps little;
  MagnitudeSteps big;

  /// Values that are as wild either way were not trained, and go by the header.
  [[nodiscard]] std::optional<ByteOrder> order() const {
    constexpr std::int64_t kFewestSteps = 8;  // Random exponents pass for steady once in 100.
    if (std::min(little.count, big.count) < kFewestSteps ||
        (little.is_steady() && big.is_steady())) {
      return std::nullopt;
    }
    if (little.is_steady()) {
      return ByteOrder::Little;
    }
    constexpr double kChanceRatio = 1.15;  // Two standard errors of that ratio, over 256 steps.
    return big.mean() < kChanceRatio * little.mean() ? std::optional(ByteOrder::Big) : std::nullopt;
  }
};

bool is_written_as_bytes(const TensorDescriptor& tensor) {
  // MXFP4 and NVFP4 have no field wider than a byte.
  return tensor.layout.element_count() > 0 &&
         (tensor.dtype == DType::BFloat16 ||
          (can_dequantise(tensor.dtype) && tensor.dtype != DType::MXFP4 &&
           tensor.dtype != DType::NVFP4));
}

}  // namespace

void settle_block_order(std::span<TensorDescriptor> tensors, FileIndex& index) {
  constexpr std::int64_t kSampledBlocks = 256;
  // One tool wrote all the block types, but bfloat16 may have reached it as 16-bit integers.
  std::array<OrderEvidence, 2> evidence;
  const auto evidence_on = [&](const TensorDescriptor& tensor) -> OrderEvidence& {
    return evidence[tensor.dtype == DType::BFloat16 ? 0 : 1];
  };
  for (const TensorDescriptor& tensor : tensors) {
    if (is_written_as_bytes(tensor) && evidence_on(tensor).big.count < kSampledBlocks) {
      const std::int64_t blocks =
          std::min(kSampledBlocks, tensor.bytes.size_bytes / info_of(tensor.dtype).block_bytes);
      add_steps(block_peaks(tensor, ByteOrder::Little, blocks), evidence_on(tensor).little);
      add_steps(block_peaks(tensor, ByteOrder::Big, blocks), evidence_on(tensor).big);
    }
  }
  std::size_t undecided = 0;
  for (TensorDescriptor& tensor : tensors) {
    if (!is_written_as_bytes(tensor)) {
      continue;
    }
    const std::optional<ByteOrder> order = evidence_on(tensor).order();
    tensor.encoding.byte_order = order.value_or(ByteOrder::Big);
    if (!order) {
      tensor.unreadable_reason = fmt::format(
          "big-endian files hold {} in either byte order, and these values do not show which "
          "(write the file little-endian)",
          name_of(tensor.dtype));
      if (++undecided == tensors.size()) {
        fail(ErrorKind::Unsupported, "{}", tensor.unreadable_reason);
      }
    } else if (order == ByteOrder::Little) {
      index.add_note(fmt::format(
          "read {} as little-endian, as the gguf package's writer leaves it in a big-endian file",
          name_of(tensor.dtype)));
    }
  }
}

}  // namespace tenspect
