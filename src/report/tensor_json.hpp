#pragma once

#include <cstdint>
#include <string>

#include "base/json_writer.hpp"
#include "tenspect/container.hpp"

namespace tenspect {

struct StorageUse;

enum class JsonValues : std::uint8_t { Omitted, Included };

/// Writes the keys that every tensor object has into an object that the caller has begun.
/// `storage` is null for a tensor that has none.
void write_tensor_keys(JsonWriter& json, const std::string& name, const Tensor& tensor,
                       const StorageUse* storage);

/// Writes "values". Throws an `Error` that names the tensor if they cannot be read, or are past
/// `kRepeatLimit`.
void write_values_key(JsonWriter& json, const std::string& name, const Tensor& tensor);

}  // namespace tenspect
