#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/file_index.hpp"
#include "formats/onnx/onnx_tensor.hpp"
#include "formats/onnx/proto_reader.hpp"

namespace tenspect {

/// Adds the tensors of every graph and function in the `ModelProto` that `reader` holds.
/// Each keeps its own name, unless it lies outside the main graph and another has that name too:
/// then the way to it goes first, as in "If_3.then_branch.bias".
void add_onnx_model_tensors(ProtoReader& reader, OnnxTensorReader& tensors, FileIndex& index);

/// Empty unless this field of a `GraphProto` is an initializer, dense or sparse.
[[nodiscard]] std::optional<std::string> onnx_initializer_name(ProtoReader& reader,
                                                               const ProtoField& field);

/// Takes a `NodeProto`, and the way to its graph, which is empty for the main one.
using OnnxNodeVisitor = std::function<void(ProtoSpan message, const std::string& scope)>;
void for_each_onnx_node(ProtoReader& reader, const OnnxNodeVisitor& visit);

}  // namespace tenspect
