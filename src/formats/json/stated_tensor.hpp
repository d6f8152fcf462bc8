#pragma once

#include <optional>
#include <string>

#include "formats/json/json_collector.hpp"

namespace tenspect {

/// What an object says about one tensor, whatever its dialect calls the keys.
struct StatedTensor {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  std::optional<Strides> strides;
  std::optional<std::int64_t> offset;
  /// Flat or nested; a complex value is `[real, imag]`. Null for a `NotInit` tensor.
  const JsonNode* data = nullptr;
};

/// Parses the data. Throws `Error` where it disagrees with what is stated.
[[nodiscard]] TensorDescriptor describe_stated(JsonCollector& collector,
                                               const StatedTensor& tensor);

/// Sets the dtype that `dtype_name` spells. For strings, and beside other tensors for a name that
/// is unknown or for data that is text, it returns a tensor that is only listed.
[[nodiscard]] std::optional<TensorDescriptor> resolve_dtype(StatedTensor& tensor,
                                                            const std::string& dtype_name,
                                                            const std::string& tensor_name);

/// Why a node that is not `Numbers` is not, such as `holds the text "a" at [0][2]`.
[[nodiscard]] std::string why_not_numbers(const JsonNode& node);

}  // namespace tenspect
