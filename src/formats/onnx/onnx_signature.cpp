#include "formats/onnx/onnx_signature.hpp"

#include <unordered_set>

#include "formats/onnx/onnx_fields.hpp"
#include "formats/onnx/onnx_graph.hpp"
#include "formats/onnx/onnx_tensor.hpp"

namespace tenspect {
namespace {

/// Before IR version 4 each initializer is also an input. An extent can take two bytes of the file,
/// and forty of memory.
constexpr Limit kOnnxSignatureLimit{"inputs, outputs and their extents in an ONNX model",
                                    1'000'000};

class OnnxSignatureReader {
 public:
  explicit OnnxSignatureReader(ProtoReader& reader) : reader_(reader) {}

  GraphSignature read() && {
    for (ProtoSpan rest = reader_.everything(); const auto field = reader_.take_field(rest);) {
      if (field->is_delimited(onnx_model::kGraph)) {
        read_graph(field->span);
      }
    }
    for (GraphValue& input : signature_.inputs) {
      input.is_optional = input.is_optional || initializers_.contains(input.name);
    }
    return std::move(signature_);
  }

 private:
  void read_graph(ProtoSpan message) {
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_graph::kInput)) {
        signature_.inputs.push_back(read_value(field->span));
      } else if (field->is_delimited(onnx_graph::kOutput)) {
        signature_.outputs.push_back(read_value(field->span));
      } else if (std::optional<std::string> name = onnx_initializer_name(reader_, *field)) {
        initializers_.insert(std::move(*name));
      }
    }
  }

  GraphValue read_value(ProtoSpan message) {
    require_within(kOnnxSignatureLimit, ++entry_count_);
    GraphValue value;
    value.name = reader_.text_field(message, onnx_value_info::kName);
    ProtoSpan type = reader_.find_field(message, onnx_value_info::kType);
    if (const ProtoSpan optional = reader_.find_field(type, onnx_type::kOptional);
        optional.size_bytes() > 0) {
      value.is_optional = true;
      type = reader_.find_field(optional, onnx_type::kElementType);
    }
    while (const auto field = reader_.take_field(type)) {
      if (field->is_delimited(onnx_type::kTensor)) {
        read_tensor_type(field->span, value);
      } else if (field->is_delimited(onnx_type::kSequence)) {
        value.dtype_name = "sequence";
      } else if (field->is_delimited(onnx_type::kMap)) {
        value.dtype_name = "map";
      } else if (field->is_delimited(onnx_type::kSparseTensor)) {
        value.dtype_name = "sparse";
      } else if (field->is_delimited(onnx_type::kOpaque)) {
        value.dtype_name = "opaque";
      }
    }
    return value;
  }

  void read_tensor_type(ProtoSpan message, GraphValue& value) {
    while (const auto field = reader_.take_field(message)) {
      if (field->is(onnx_type::kElementType, WireType::Varint) && field->bits != 0) {
        value.dtype = onnx_dtype(field->bits);
        value.dtype_name = onnx_dtype_name(field->bits);
      } else if (field->is_delimited(onnx_type::kShape)) {
        value.shape = read_shape(field->span);
      }
    }
  }

  std::vector<GraphExtent> read_shape(ProtoSpan message) {
    std::vector<GraphExtent> shape;
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_shape::kDimension)) {
        require_within(kRankLimit, std::ssize(shape) + 1);
        require_within(kOnnxSignatureLimit, ++entry_count_);
        shape.push_back(read_extent(field->span));
      }
    }
    return shape;
  }

  /// Some exporters write an unknown extent as -1, and runtimes read it so.
  GraphExtent read_extent(ProtoSpan message) {
    GraphExtent extent;
    while (const auto field = reader_.take_field(message)) {
      const auto number = static_cast<std::int64_t>(field->bits);
      if (field->is(onnx_shape::kValue, WireType::Varint) && number >= 0) {
        extent = number;
      } else if (field->is_delimited(onnx_shape::kSymbol) && field->span.size_bytes() > 0) {
        extent = reader_.text(field->span);
      }
    }
    return extent;
  }

  ProtoReader& reader_;
  GraphSignature signature_;
  std::unordered_set<std::string> initializers_;
  std::int64_t entry_count_ = 0;
};

}  // namespace

GraphSignature read_onnx_signature(ProtoReader& reader) {
  return OnnxSignatureReader(reader).read();
}

}  // namespace tenspect
