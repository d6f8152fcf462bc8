#pragma once

#include "formats/format.hpp"

namespace tenspect {

/// The table of writers. A row `(ID, extension, capacity, metadata_room, DTYPES)` declares
/// `write_ID` and `DTYPES_holds`, whose contracts `Writer` gives.
#define TENSPECT_WRITERS(ROW)                                     \
  ROW(npy, ".npy", OneTensor, None, npy)                          \
  ROW(npz, ".npz", ManyTensors, None, npy)                        \
  ROW(safetensors, ".safetensors", ManyTensors, Any, safetensors) \
  ROW(json, ".json", ManyTensors, Any, json)                      \
  ROW(raw, ".bin", OneTensor, None, raw)

#define TENSPECT_DECLARE_WRITER(id, extension, capacity, metadata_room, dtypes) \
  [[nodiscard]] bool dtypes##_holds(DType dtype);                               \
  void write_##id(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);
TENSPECT_WRITERS(TENSPECT_DECLARE_WRITER)
#undef TENSPECT_DECLARE_WRITER

/// Throws `Error` if loaders would refuse the tensor. `save` checks it before it writes.
void require_safetensors_shape(const std::string& name, const Tensor& tensor);

}  // namespace tenspect
