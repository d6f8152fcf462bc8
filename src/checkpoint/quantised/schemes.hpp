#pragma once

#include "checkpoint/quantised/stored_weight.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// One for each `SchemeFamily`; docs/formats/quantised.md gives their formulas. Each returns the
// weight as row-major float32, and throws `Error` on what it cannot be sure of.

[[nodiscard]] Tensor scaled_weight(StoredWeight& weight);
[[nodiscard]] Tensor compressed_tensors_weight(StoredWeight& weight);
[[nodiscard]] Tensor gpt_oss_weight(StoredWeight& weight);

[[nodiscard]] Tensor gptq_or_awq_weight(StoredWeight& weight);
[[nodiscard]] Tensor mlx_weight(StoredWeight& weight);

[[nodiscard]] Tensor bitsandbytes4_weight(StoredWeight& weight);
[[nodiscard]] Tensor bitsandbytes8_weight(StoredWeight& weight);

}  // namespace tenspect
