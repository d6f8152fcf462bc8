#pragma once

#include "formats/format.hpp"

namespace tenspect {

/// The table of readers. A row `(ID, name, extensions, content)` declares `is_ID` and `read_ID`,
/// whose contracts `Reader` gives. Formats with a magic number come before those that are told by
/// their look.
#define TENSPECT_READERS(ROW)                                  \
  ROW(npy, "npy", ".npy", Binary)                              \
  ROW(gguf, "gguf", ".gguf", Binary)                           \
  ROW(arrow, "arrow", ".arrow .arrows .feather .ipc", Binary)  \
  ROW(burnpack, "burnpack", ".bpk", Binary)                    \
  ROW(safetensors, "safetensors", ".safetensors .sft", Binary) \
  ROW(distributed, "distcp", "", Binary)                       \
  ROW(pytorch, "pytorch", ".pt .pth .bin .ckpt .pt2", Binary)  \
  ROW(hdf5, "hdf5", ".h5 .hdf5 .keras", Binary)                \
  ROW(zarr, "zarr", ".zarr", Binary)                           \
  ROW(npz, "npz", ".npz", Binary)                              \
  ROW(burn_mpk, "burn-mpk", ".mpk", Binary)                    \
  ROW(flax, "flax", ".msgpack", Binary)                        \
  ROW(print, "print", "", Text)                                \
  ROW(json, "json", ".json .jsonl .ndjson", Text)              \
  ROW(onnx, "onnx", ".onnx .pb", Binary)                       \
  ROW(delimited, "text", ".csv .tsv .txt", Text)

#define TENSPECT_DECLARE_READER(id, name, extensions, content) \
  [[nodiscard]] bool is_##id(const Input& input);              \
  void read_##id(const Input& input, FileIndex& index);
TENSPECT_READERS(TENSPECT_DECLARE_READER)
#undef TENSPECT_DECLARE_READER

/// Headerless data has no row: it is read only when the caller describes it.
void read_raw(const Input& input, const RawFormat& format, FileIndex& index);

}  // namespace tenspect
