#include "tensor/storage/block_rounding.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "kernels/step_errors.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/computed_storage.hpp"

namespace tenspect {
namespace {

/// Both as shares of a block's largest magnitude.
struct BlockError {
  DType dtype;
  /// 0 for a type that is always rounded to nearest. Otherwise a tenth above the largest that
  /// ggml's quantisers left, with and without an importance matrix, on Gaussian values, uniform
  /// ones and weights of two language models.
  double rms;
  /// The spacing of the codes. Where sub-blocks or a codebook make it vary, it is 2.4 times `rms`.
  double step = 2.4 * rms;
};

constexpr auto kBlockErrors = std::to_array<BlockError>({
    {DType::Q8_0, 0, 1.0 / 127},
    {DType::Q8_1, 0, 1.0 / 127},
    {DType::Q8_K, 0, 1.0 / 127},
    {DType::TQ1_0, 0, 1},
    {DType::TQ2_0, 0, 1},
    {DType::Q4_0, 0.042, 1.0 / 8},
    {DType::Q5_0, 0.0205, 1.0 / 16},
    {DType::Q4_1, 0.04},
    {DType::Q5_1, 0.0193},
    {DType::Q2_K, 0.147},
    {DType::Q3_K, 0.079},
    {DType::Q4_K, 0.037},
    {DType::Q5_K, 0.0183},
    {DType::Q6_K, 0.009},
    {DType::IQ1_S, 0.29},
    {DType::IQ1_M, 0.27},
    {DType::IQ2_XXS, 0.23},
    {DType::IQ2_XS, 0.183},
    {DType::IQ2_S, 0.137},
    {DType::IQ3_XXS, 0.117},
    {DType::IQ3_S, 0.083},
    {DType::IQ4_NL, 0.045},
    {DType::IQ4_XS, 0.042},
    {DType::MXFP4, 0.123, 0.34},
    {DType::NVFP4, 0.065, 0.17},
});

class BlockSteps final : public ComputedStorage {
 public:
  BlockSteps(std::shared_ptr<const Storage> values, std::int64_t block_elements, double share)
      : ComputedStorage(DType::Float32, {values->element_count()}),
        values_(std::move(values)),
        block_elements_(block_elements),
        share_(static_cast<float>(share)) {}

  [[nodiscard]] Access access() const override { return values_->access(); }

 private:
  void fill(const Box& box, std::byte* out) const override {
    const std::int64_t lead = box.start[0] % block_elements_;
    const std::int64_t blocks = (lead + box.extent[0] + block_elements_ - 1) / block_elements_;
    const Scratch steps(static_cast<std::size_t>(blocks * block_elements_) * sizeof(float));
    values_->gather({{blocks * block_elements_}, {1}, box.start[0] - lead}, steps.data());
    steps_from_block_maxima(steps.as<float>(), static_cast<std::size_t>(block_elements_), share_);
    std::memcpy(out, steps.as<float>().data() + lead,
                static_cast<std::size_t>(box.extent[0]) * sizeof(float));
  }
  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    values_->prefetch({box.extent, {1}, box.start[0]}, plan);
  }
  [[nodiscard]] Strides fill_strides() const override { return {1}; }

  std::shared_ptr<const Storage> values_;
  std::int64_t block_elements_;
  float share_;
};

}  // namespace

Rounding block_rounding(const Tensor& tensor) {
  const DTypeInfo& info = info_of(tensor.dtype());
  const auto* const row =
      std::find_if(kBlockErrors.begin(), kBlockErrors.end(),
                   [&](const BlockError& error) { return error.dtype == info.dtype; });
  // For the others, what even codes over the block's range would leave.
  const double bits = std::floor(8.0 * static_cast<double>(info.block_bytes) /
                                 static_cast<double>(info.block_elements));
  const BlockError error =
      row != kBlockErrors.end() ? *row : BlockError{info.dtype, 0.85 / (std::exp2(bits) - 1)};
  // The scale is a float16, and so the values may have been. These are a unit in its last
  // place, and its smallest value. Each code multiplies its error.
  Rounding rounding{
      0x1p-10, 0x1p-24 * (1 + 0.5 / error.step),
      std::make_shared<BlockSteps>(tensor.handle().get(), info.block_elements, error.step)};
  if (error.rms > 0) {
    // An importance matrix gives up on some values: errors of 17 times the rms were seen.
    rounding.most_steps = 24 * error.rms / error.step;
    rounding.rms_steps = error.rms / error.step;
    // The types with sub-blocks.
    rounding.is_searched = info.block_elements > 64 || info.dtype == DType::IQ4_NL;
  }
  return rounding;
}

}  // namespace tenspect
