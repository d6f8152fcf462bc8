#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/json_writer.hpp"
#include "formats/json/json_collector.hpp"
#include "formats/writers.hpp"
#include "io/paths.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/json_values.hpp"

namespace tenspect {
namespace {

/// The members of a tensor's object.
void write_tensor_members(JsonWriter& json, const NamedTensors::Entry& entry) {
  const Tensor& tensor = entry.tensor;
  json.key("dtype").string(name_of(tensor.dtype())).key("shape").integers(tensor.shape());
  if (tensor.location() != TensorLocation::Host) {
    json.key("location").string(name_of(tensor.location()));
  }
  if (tensor.handle().is_not_init()) {
    return;
  }
  json.key("data");
  if (tensor.element_count() == 0) {
    json.begin_array().end_array();
    return;
  }
  in_context(tensor.provenance().file, entry.id, [&] { write_nested_values(json, tensor); });
  finish_work(tensor.size_bytes());
}

void require_json_keys(const NamedTensors& tensors) {
  for (const std::string_view key : {kJsonMetadataKey, std::string_view()}) {
    if (tensors.get(std::string(key)) != nullptr) {
      fail(ErrorKind::Unsupported, Hint{"choose another with {}", {{"rename", ""}}},
           "a tensor cannot have the name \"{}\" in JSON", key);
    }
  }
}

std::int64_t json_values_in(const MetadataValue& value) {
  std::int64_t count = 1;
  if (const auto* list = std::get_if<MetadataValue::List>(&value.value)) {
    for (const MetadataValue& entry : *list) {
      count += json_values_in(entry);
    }
  }
  return count;
}

/// Refuses what the reader would.
void require_readable_size(const NamedTensors& tensors, const Metadata& metadata) {
  constexpr std::int64_t kValuesPerTensor = 5;  // Its object, dtype, shape, location and data.
  std::int64_t count = 2 + kValuesPerTensor * std::ssize(tensors);
  for (const MetadataEntry& entry : metadata) {
    count += json_values_in(entry.value);
  }
  require_within(kJsonNodeLimit, count);
}

}  // namespace

bool json_holds(DType dtype) {
  return kind_of(dtype) != DTypeKind::Opaque && kind_of(dtype) != DTypeKind::Quantised;
}

void write_json(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata) {
  require_readable_size(tensors, metadata);
  JsonWriter json([&](std::string_view text) { file.append(bytes_of(text)); });
  json.begin_object();
  if (tensors.size() == 1 && metadata.empty()) {
    const NamedTensors::Entry& entry = *tensors.begin();
    if (entry.id != stem_of(file.path())) {
      json.key("name").string(entry.id);
    }
    write_tensor_members(json, entry);
  } else {
    require_json_keys(tensors);
    if (!metadata.empty()) {
      json.key(kJsonMetadataKey).metadata(metadata);
    }
    for (const NamedTensors::Entry& entry : tensors) {
      write_tensor_members(json.key(entry.id).begin_object(), entry);
      json.end_object();
    }
  }
  json.end_object();
}

}  // namespace tenspect
