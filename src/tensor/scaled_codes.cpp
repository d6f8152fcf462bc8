#include "tensor/scaled_codes.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

constexpr auto kScaleNamings = std::to_array<ScaleNaming>({
    {"", ".absmax", SchemeFamily::BitsAndBytes4},
    {"", "_scale", SchemeFamily::Scaled},
    {"", "_scale_inv", SchemeFamily::Scaled},
    {"qweight", "scales", SchemeFamily::GptqOrAwq, "weight"},
    {"weight", "scales", SchemeFamily::Mlx, "weight"},
    {"weight", "SCB", SchemeFamily::BitsAndBytes8, "weight"},
    {"_packed", "_scale", SchemeFamily::CompressedTensors},
    {"_blocks", "_scales", SchemeFamily::GptOss},
    {"_quantized", "_scale", SchemeFamily::OnnxRuntime},
    {"_Q4", "_scales", SchemeFamily::OnnxRuntime},
    {"_Q8", "_scales", SchemeFamily::OnnxRuntime},
    {"qzeros", "scales"},
    {"", "_scales"},
    {"", ".scale"},
    {"", ".scales"},
    {"weight", "scale"},
    {"weight", "weights_scaling_factor"},  // TensorRT-LLM
    {"weight", "scale_weight"},
    {"qweight", "scale"},
    {".B", ".s"},                       // Marlin
    {"weight_packed", "scale_packed"},  // Marlin with 2:4 sparsity
    {"compressed", "weight_scale"},     // compressed-tensors with a bitmask
    {"W_q", "scale"},                   // HQQ
    {"codes", "scales"},                // AQLM
    {"_qdata", "_scale"},               // torchao
    {"blocks", "scales"},               // MXFP4 outside transformers
    {"_data", "_scale"},
    {"_Bnb4", "_absmax"},  // ONNX Runtime's MatMulBnb4
});

std::string scales_name(const std::string& name, const ScaleNaming& naming) {
  return name.substr(0, name.size() - naming.codes.size()).append(naming.scales);
}

}  // namespace

bool can_hold_codes(DType dtype) {
  return dtype == DType::Int32 || dtype == DType::UInt32 ||
         (unpacked_width(dtype) == 1 && dtype != DType::Bool);
}

const ScaleNaming* naming_of(const std::string& name, DType dtype, const HasName& has_name) {
  // bitsandbytes stores its 4-bit codes under any dtype.
  if (has_name(scales_name(name, kScaleNamings.front()))) {
    return &kScaleNamings.front();
  }
  if (!can_hold_codes(dtype)) {
    return nullptr;
  }
  // A dataset's `image` beside its `image_scale` is no weight, but float8 is only ever one.
  const std::string lower = lower_case(name);
  const bool is_weight = !is_integer(dtype) || dtype == DType::Int8 || is_packed(dtype) ||
                         lower.find("weight") != std::string::npos || lower.ends_with("proj");
  for (const ScaleNaming& naming : kScaleNamings) {
    if ((naming.codes.empty() ? is_weight : name.ends_with(naming.codes)) &&
        has_name(scales_name(name, naming))) {
      return &naming;
    }
  }
  return nullptr;
}

std::optional<std::string> scales_of(const std::string& name, DType dtype,
                                     const HasName& has_name) {
  const ScaleNaming* const naming = naming_of(name, dtype, has_name);
  return naming == nullptr ? std::nullopt : std::optional(scales_name(name, *naming));
}

std::optional<std::string> scales_of(const std::string& name, const Tensor& tensor,
                                     const HasName& has_name) {
  const std::string& stated = tensor.provenance().scales;
  return stated.empty() ? scales_of(name, tensor.dtype(), has_name) : stated;
}

void require_codes_stay_codes(DType from, DType to, const std::string& scales) {
  if (from != to && !(is_integer(from) && is_integer(to))) {
    fail(
        ErrorKind::Unsupported,
        Hint{"{} applies them, in the schemes that it knows; or leave this tensor's dtype as it is",
             {{"dequantize", ""}}},
        "cannot cast {} to {}: these are quantised codes, and become weights only with the scales "
        "in '{}'",
        name_of(from), name_of(to), excerpt(scales, 200));
  }
}

}  // namespace tenspect
