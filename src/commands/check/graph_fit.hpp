#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenspect/check.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

/// The inputs of the ONNX model at `path`. Throws `Error` if it is none, if it has no input, or if
/// it needs one that is not a tensor.
[[nodiscard]] std::vector<GraphValue> graph_inputs_of(const std::string& path);

/// Holds each batch among `files` against `inputs`, by headers alone. A batch is one file, or the
/// files of one folder that hold one tensor each.
[[nodiscard]] std::vector<CheckFailure> graph_misfits(std::span<const TensorFile> files,
                                                      std::span<const GraphValue> inputs,
                                                      const Selection& selection);

}  // namespace tenspect
