#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/json/json_collector.hpp"

namespace tenspect {

/// What a key says about its object's dialect. The greatest among the object's keys decides: it is
/// surely of no dialect unless that is `Data` or `Telling`.
enum class DialectKey : std::uint8_t { OfTensor, Data, None, Telling };
[[nodiscard]] DialectKey dialect_of_key(std::string_view key);

// Each adds what `object` holds under `name`, which is empty at the top of a file, and returns
// true; or returns false, having added nothing, if the object is not of its dialect.

/// Ours: "shape" or "data", with "dtype", "strides", "offset", "location" and "name".
bool read_tensor_object(JsonCollector& collector, const std::string& name, const JsonNode& object);
/// For an object of no dialect: a mistyped key turns one tensor into a group, which surprises.
void note_near_tensor_object(JsonCollector& collector, const JsonNode& object);
/// Values beside a shape that they fill, under other programs' keys, with any remarks in text.
bool read_shaped_values(JsonCollector& collector, const std::string& name, const JsonNode& object);
bool read_opencv_matrix(JsonCollector& collector, const std::string& name, const JsonNode& object);

/// KServe v2 and Triton, over HTTP or as gRPC's JSON: one tensor, and a request or a response.
bool read_kserve_tensor(JsonCollector& collector, const std::string& name, const JsonNode& object);
bool read_kserve_body(JsonCollector& collector, const std::string& name, const JsonNode& object);
/// Whether Triton's binary extension puts bytes after `object`.
[[nodiscard]] bool has_binary_tail(const JsonNode& object);

bool read_burn_tensor_data(JsonCollector& collector, const std::string& name,
                           const JsonNode& object);
bool read_burn_json_record(JsonCollector& collector, const std::string& name,
                           const JsonNode& object);

bool read_polygraphy_array(JsonCollector& collector, const std::string& name,
                           const JsonNode& object);
bool read_polygraphy_results(JsonCollector& collector, const std::string& name,
                             const JsonNode& object);

/// TF Serving's rows: `list` is the member "instances" or "predictions". Each field with numbers
/// is stacked along a new first axis, and the rest is metadata; false if some field does not stack.
bool read_serving_rows(JsonCollector& collector, const std::string& name, const JsonNode& list);

/// Empty if `text` is not base64.
[[nodiscard]] std::optional<std::string> decoded_base64(std::string_view text);

}  // namespace tenspect
