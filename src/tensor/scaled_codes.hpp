#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tenspect/tensor.hpp"

namespace tenspect {

// Quantised checkpoints store a weight as codes in a plain dtype (fp8, int8, packed 4-bit), and
// its scales as another tensor. Outside ONNX, only the names tie the two together.

using HasName = std::function<bool(const std::string&)>;

/// Schemes that share their tensors' names. Dtypes, shapes and settings tell them apart.
enum class SchemeFamily : std::uint8_t {
  /// Known to be codes, and never decoded.
  Unknown,
  /// FP8 and int8 under a grid of scales, and ModelOpt's NVFP4.
  Scaled,
  CompressedTensors,
  GptqOrAwq,
  BitsAndBytes4,
  BitsAndBytes8,
  GptOss,
  Mlx,
  OnnxRuntime,
};

/// The names of the codes, of the scales and of the weight differ only in these endings.
struct ScaleNaming {
  std::string_view codes;
  std::string_view scales;
  SchemeFamily family = SchemeFamily::Unknown;
  std::string_view weight;
};

/// The naming under which the tensor `name` holds codes and has scales; else null.
[[nodiscard]] const ScaleNaming* naming_of(const std::string& name, DType dtype,
                                           const HasName& has_name);

/// Codes take a byte or less, or are packed into 32-bit words.
[[nodiscard]] bool can_hold_codes(DType dtype);

/// The name of the scales of the tensor `name`, if it holds such codes.
[[nodiscard]] std::optional<std::string> scales_of(const std::string& name, DType dtype,
                                                   const HasName& has_name);

/// As above, or as its file states it.
[[nodiscard]] std::optional<std::string> scales_of(const std::string& name, const Tensor& tensor,
                                                   const HasName& has_name);

/// Throws `Error` unless codes in `from` are still plainly codes in `to`.
void require_codes_stay_codes(DType from, DType to, const std::string& scales);

}  // namespace tenspect
