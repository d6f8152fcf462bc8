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
  BarePoint bare_point = BarePoint::Refused;
};

/// Parses the data. Throws `Error` where it disagrees with what is stated.
[[nodiscard]] TensorDescriptor describe_stated(JsonCollector& collector,
                                               const StatedTensor& tensor);

/// Why a node that is not `Numbers` is not, such as `holds the text "a" at [0][2]`.
[[nodiscard]] std::string why_not_numbers(const JsonNode& node);

}  // namespace tenspect
