#include "report/tensor_json.hpp"

#include "base/fail.hpp"
#include "commands/repeats.hpp"
#include "commands/storage_use.hpp"
#include "tensor/passes/json_values.hpp"

namespace tenspect {
namespace {

void write_text_or_null(JsonWriter& json, const std::string& text) {
  if (text.empty()) {
    json.null();
  } else {
    json.string(text);
  }
}

}  // namespace

void write_tensor_keys(JsonWriter& json, const std::string& name, const Tensor& tensor,
                       const StorageUse* storage) {
  const Layout& layout = tensor.layout();
  write_text_or_null(json.key("file"), tensor.provenance().file);
  json.key("name").string(name);
  json.key("dtype").string(tensor.dtype_name());
  json.key("shape").integers(layout.shape());
  json.key("strides").integers(layout.strides());
  json.key("offset").integer(layout.offset());
  json.key("contiguous").boolean(layout.is_contiguous());
  json.key("elements").integer(layout.element_count());
  json.key("bytes").integer(tensor.size_bytes());
  if (storage == nullptr) {
    json.key("storage").null();
  } else {
    json.key("storage").begin_object();
    json.key("id").integer(storage->id).key("bytes").integer(storage->size_bytes);
    json.end_object();
  }
  json.key("location").string(name_of(tensor.location()));
  write_text_or_null(json.key("device"), tensor.provenance().device);
  json.key("state").string(tensor.handle().is_existing() ? "existing" : "not_init");
}

void write_values_key(JsonWriter& json, const std::string& name, const Tensor& tensor) {
  in_context(tensor.provenance().file, name, [&] {
    require_few_repeats(tensor.layout());
    write_nested_values(json.key("values"), tensor);
  });
}

}  // namespace tenspect
