#include "tensor/scaled_codes.hpp"

#include <array>
#include <string_view>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

/// The names of the codes and of the scales differ only in these endings.
struct ScaleNaming {
  std::string_view codes;
  std::string_view scales;
};

constexpr auto kScaleNamings = std::to_array<ScaleNaming>({
    {"", "_scale"},      // compressed-tensors, ModelOpt
    {"", "_scale_inv"},  // FP8 blocks
    {"", "_scales"},
    {"", ".scale"},
    {"", ".scales"},
    {"weight", "scale"},
    {"weight", "weights_scaling_factor"},  // TensorRT-LLM
    {"weight", "scale_weight"},
    {"weight", "scales"},   // MLX
    {"weight", "SCB"},      // bitsandbytes int8
    {"qweight", "scales"},  // GPTQ, AWQ
    {"qweight", "scale"},
    {"qzeros", "scales"},
    {"W_q", "scale"},       // HQQ
    {"codes", "scales"},    // AQLM
    {"_qdata", "_scale"},   // torchao
    {"_packed", "_scale"},  // compressed-tensors
    {"blocks", "scales"},   // MXFP4
    {"_data", "_scale"},
    {"_quantized", "_scale"},  // ONNX Runtime, as are the next two
    {"_Q4", "_scales"},
    {"_Q8", "_scales"},
});

/// Codes take a byte or less, or are packed into 32-bit words.
bool can_hold_codes(DType dtype) {
  return dtype == DType::Int32 || dtype == DType::UInt32 ||
         (unpacked_width(dtype) == 1 && dtype != DType::Bool);
}

}  // namespace

std::optional<std::string> scales_of(const std::string& name, DType dtype,
                                     const HasName& has_name) {
  // bitsandbytes stores its 4-bit codes under any dtype.
  if (std::string scales = name + ".absmax"; has_name(scales)) {
    return scales;
  }
  if (!can_hold_codes(dtype)) {
    return std::nullopt;
  }
  // A dataset's `image` beside its `image_scale` is no weight, but float8 is only ever one.
  const std::string lower = lower_case(name);
  const bool is_weight = !is_integer(dtype) || dtype == DType::Int8 || is_packed(dtype) ||
                         lower.find("weight") != std::string::npos || lower.ends_with("proj");
  for (const ScaleNaming& naming : kScaleNamings) {
    if (naming.codes.empty() ? is_weight : name.ends_with(naming.codes)) {
      std::string scales = name.substr(0, name.size() - naming.codes.size()).append(naming.scales);
      if (has_name(scales)) {
        return scales;
      }
    }
  }
  return std::nullopt;
}

void require_codes_stay_codes(DType from, DType to, const std::string& scales) {
  if (from != to && !(is_integer(from) && is_integer(to))) {
    fail(ErrorKind::Unsupported,
         Hint{"that would take {}, which this version lacks; leave this tensor's dtype as it is",
              {{"dequantize", ""}}},
         "cannot cast {} to {}: these are quantised codes, and become weights only with the scales "
         "in '{}'",
         name_of(from), name_of(to), excerpt(scales, 200));
  }
}

}  // namespace tenspect
