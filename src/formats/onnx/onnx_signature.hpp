#pragma once

#include "formats/onnx/proto_reader.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// The inputs and outputs of the main graph of the `ModelProto` that `reader` holds.
[[nodiscard]] GraphSignature read_onnx_signature(ProtoReader& reader);

}  // namespace tenspect
