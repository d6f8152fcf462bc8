#pragma once

#include "formats/format.hpp"

namespace tenspect {

// The entry points that format_table.cpp lists. `Writer` gives their contracts.

[[nodiscard]] bool npy_holds(DType dtype);
void write_npy(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);
void write_npz(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

[[nodiscard]] bool safetensors_holds(DType dtype);
/// Throws `Error` if loaders would refuse the tensor. `save` checks it before it writes.
void require_safetensors_shape(const std::string& name, const Tensor& tensor);
void write_safetensors(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

[[nodiscard]] bool json_holds(DType dtype);
void write_json(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

[[nodiscard]] bool raw_holds(DType dtype);
void write_raw(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

}  // namespace tenspect
