#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "formats/file_index.hpp"
#include "formats/onnx/proto_reader.hpp"

namespace tenspect {

struct OnnxTensor {
  /// May be empty.
  std::string name;
  TensorDescriptor descriptor;
};

/// Describes the messages that hold values. Each call throws `Error` on a damaged one.
class OnnxTensorReader {
 public:
  /// `path` is that of the model, beside which its external data lies.
  OnnxTensorReader(ProtoReader& reader, std::string path)
      : reader_(reader), path_(std::move(path)) {}

  /// A `TensorProto`. Errors use `name` where it is not empty, and so does the result.
  [[nodiscard]] OnnxTensor dense(ProtoSpan message, std::string name = {});
  /// A `SparseTensorProto`, listed under its full shape as unreadable.
  [[nodiscard]] OnnxTensor sparse(ProtoSpan message, std::string name = {});
  /// The `AttributeProto` of a Constant that is called value_float, value_int or value_string,
  /// or their plurals; empty for any other `attribute_name`.
  [[nodiscard]] std::optional<TensorDescriptor> plain_constant(ProtoSpan message,
                                                               const std::string& attribute_name);

 private:
  struct Fields;

  [[nodiscard]] Fields read_fields(ProtoSpan message);
  [[nodiscard]] TensorDescriptor describe(const Fields& fields);
  [[nodiscard]] ByteRange external_bytes(const Fields& fields, std::int64_t needed_bytes);
  [[nodiscard]] ByteRange listed_bytes(const Fields& fields, std::int64_t needed_bytes);

  ProtoReader& reader_;
  std::string path_;
  std::unordered_map<std::string, SourcePtr> external_files_;
};

/// A `StringStringEntryProto`.
struct OnnxEntry {
  std::string key;
  std::string value;
};

[[nodiscard]] OnnxEntry read_onnx_entry(ProtoReader& reader, ProtoSpan message);

}  // namespace tenspect
