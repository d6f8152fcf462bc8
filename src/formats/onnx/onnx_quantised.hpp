#pragma once

#include "formats/onnx/proto_reader.hpp"
#include "tenspect/container.hpp"

namespace tenspect {

/// Replaces each of the `tensors` of a model that a node reads as quantised codes by its float32
/// values, and removes its scales and zero points. Throws `Error` if they do not fit together.
void dequantise_onnx_weights(ProtoReader& reader, NamedTensors& tensors);

/// Leaves such codes as they are, and names their scales in their provenance.
void mark_onnx_codes(ProtoReader& reader, NamedTensors& tensors);

}  // namespace tenspect
