#pragma once

#include <map>
#include <string>
#include <string_view>

#include "formats/format.hpp"
#include "formats/onnx/proto_reader.hpp"

namespace tenspect {

/// Describes the messages that hold values. Each call throws `Error` on a damaged one.
class OnnxTensorReader {
 public:
  OnnxTensorReader(ProtoReader& reader, const Input& model) : reader_(reader), model_(model) {}

  /// A `TensorProto`.
  [[nodiscard]] TensorDescriptor dense(ProtoSpan message);
  /// A `SparseTensorProto`, listed under its full shape as unreadable.
  [[nodiscard]] TensorDescriptor sparse(ProtoSpan message);
  /// An `AttributeProto` whose name `is_plain_onnx_constant`.
  [[nodiscard]] TensorDescriptor plain_constant(ProtoSpan message);
  /// An `AttributeProto` that holds one float, or a list of them.
  [[nodiscard]] TensorDescriptor floats_of_attribute(ProtoSpan message);

  [[nodiscard]] bool has_external_data() const { return !external_files_.empty(); }
  /// Lists in `index` the files of external data that the tensors so far refer to.
  void add_external_files_to(FileIndex& index) const;

 private:
  struct Fields;
  struct ExternalFile {
    /// Null if it is missing.
    SourcePtr source;
    std::size_t tensor_count = 0;
  };

  [[nodiscard]] Fields read_fields(ProtoSpan message);
  void find_external_bytes(const Fields& fields, std::int64_t needed_bytes,
                           TensorDescriptor& tensor);
  [[nodiscard]] ByteRange listed_bytes(const Fields& fields, std::int64_t needed_bytes);

  ProtoReader& reader_;
  const Input& model_;
  std::map<std::string, ExternalFile> external_files_;
};

/// Both take a `TensorProto.DataType`. The name is also that of an `Opaque` one.
[[nodiscard]] DType onnx_dtype(std::uint64_t data_type);
[[nodiscard]] std::string onnx_dtype_name(std::uint64_t data_type);

/// Whether a Constant's attribute is value_float, value_int or value_string, or their plurals.
[[nodiscard]] bool is_plain_onnx_constant(std::string_view attribute_name);

/// A `StringStringEntryProto`.
struct OnnxEntry {
  std::string key;
  std::string value;
};

[[nodiscard]] OnnxEntry read_onnx_entry(ProtoReader& reader, ProtoSpan message);

}  // namespace tenspect
