#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tenspect/dtype.hpp"

namespace tenspect {

struct TorchDType {
  /// `Opaque` for those that are not decoded, such as "qint8".
  DType dtype = DType::Opaque;
  /// Without "torch.".
  std::string name;
  /// Of one of PyTorch's elements; 0 if the dtype is unknown.
  std::int64_t width_bytes = 0;
};

/// From a global such as "torch.bfloat16", or a storage class such as "torch.FloatStorage".
[[nodiscard]] TorchDType torch_dtype_named(std::string_view global);

}  // namespace tenspect
