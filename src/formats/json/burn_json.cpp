#include "base/fail.hpp"
#include "formats/burn/burn_dtype.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/stated_tensor.hpp"

namespace tenspect {
namespace {

/// A list, bare or under "dims"; else null.
const JsonNode* burn_shape_in(const JsonNode& tensor) {
  const JsonNode* wrapper = tensor.find("shape", JsonKind::Object);
  return wrapper != nullptr ? wrapper->find("dims", JsonKind::Numbers)
                            : tensor.find("shape", JsonKind::Numbers);
}

/// The tree of modules in one record.
class BurnJsonTree {
 public:
  BurnJsonTree(JsonCollector& collector, DType float_dtype, DType int_dtype)
      : collector_(collector), float_dtype_(float_dtype), int_dtype_(int_dtype) {}

  void add(const std::string& name, const JsonNode& node) {
    const JsonNode* parameter = node.find("param");
    if (parameter != nullptr && node.find("id") != nullptr && node.children.size() == 2) {
      add(name, *parameter);
    } else if (!node.contains(JsonKind::Object)) {
      add_constant(name, node);
    } else if (!in_context({}, name, [&] { return add_tensor(name, node); })) {
      std::size_t position = 0;
      for (const JsonNode& child : node.children) {
        const bool has_key = node.kind == JsonKind::Object;
        add(collector_.name_under(name, has_key ? child.key : std::to_string(position++)), child);
      }
    }
  }

 private:
  /// Burn writes null for what it does not save.
  void add_constant(const std::string& name, const JsonNode& node) {
    if (!node.holds_only_nulls()) {
      collector_.set_aside(name.empty() ? "item" : name, node);
    }
  }

  bool add_tensor(const std::string& name, const JsonNode& node) {
    if (read_burn_tensor_data(collector_, name, node)) {
      return true;
    }
    const JsonNode* values = node.find("value", JsonKind::Numbers);
    const JsonNode* shape = burn_shape_in(node);
    if (values == nullptr || shape == nullptr || node.children.size() != 2) {
      return false;
    }
    collector_.add_tensor(name, describe_untyped(*values, collector_.integers(*shape)));
    return true;
  }

  /// Up to Burn 0.13 only the spelling of the values shows their kind: a float has a point.
  TensorDescriptor describe_untyped(const JsonNode& values, Shape shape) {
    StatedTensor tensor{.shape = std::move(shape), .data = &values};
    TensorDescriptor inferred = describe_stated(collector_, tensor);
    const bool is_half = float_dtype_ == DType::Float16 || float_dtype_ == DType::BFloat16;
    if (inferred.dtype == DType::Int64 && is_half &&
        values.numbers.find('-') == std::string::npos) {
      collector_.index().add_note(
          fmt::format("this record writes {} values as their bits, so integer tensors look the "
                      "same; all were read as {}",
                      name_of(float_dtype_), name_of(float_dtype_)));
      tensor.dtype = DType::UInt16;
      TensorDescriptor bits = describe_stated(collector_, tensor);
      bits.dtype = float_dtype_;
      return bits;
    }
    tensor.dtype = inferred.dtype == DType::Float64 ? float_dtype_ : int_dtype_;
    if (inferred.dtype == DType::Bool || tensor.dtype == DType::Opaque) {
      return inferred;
    }
    inferred = {};
    return describe_stated(collector_, tensor);
  }

  JsonCollector& collector_;
  DType float_dtype_;
  DType int_dtype_;
};

}  // namespace

bool read_burn_tensor_data(JsonCollector& collector, const std::string& name,
                           const JsonNode& object) {
  const JsonNode* bytes = object.find("bytes", JsonKind::Numbers);
  const JsonNode* shape = burn_shape_in(object);
  const JsonNode* dtype = object.find("dtype");
  if (bytes == nullptr || !bytes->numbers.starts_with('[') || shape == nullptr ||
      dtype == nullptr || object.children.size() != 3) {
    return false;
  }
  const BurnDType burn_dtype = dtype->children.size() == 1
                                   ? BurnDType{dtype->children[0].key, dtype->children[0].string}
                                   : BurnDType{dtype->string, {}};
  NumberArray parsed = collector.parse(*bytes, DType::UInt8);
  collector.add_tensor(name, describe_burn_tensor(burn_dtype, collector.integers(*shape),
                                                  std::move(parsed.values.bytes)));
  return true;
}

bool read_burn_json_record(JsonCollector& collector, const std::string& name,
                           const JsonNode& object) {
  const JsonNode* metadata = object.find("metadata", JsonKind::Object);
  const JsonNode* item = object.find("item");
  if (metadata == nullptr || item == nullptr || object.find_other({"metadata", "item", "_b"})) {
    return false;
  }
  const JsonNode* float_type = metadata->find("float", JsonKind::String);
  const JsonNode* int_type = metadata->find("int", JsonKind::String);
  if (float_type == nullptr || int_type == nullptr) {
    return false;
  }
  collector.add_metadata(collector.name_under(name, "metadata"), *metadata);
  BurnJsonTree(collector, dtype_of_rust_type(float_type->string),
               dtype_of_rust_type(int_type->string))
      .add(name, *item);
  return true;
}

}  // namespace tenspect
