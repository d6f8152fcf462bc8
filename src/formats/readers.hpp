#pragma once

#include "formats/format.hpp"

namespace tenspect {

// The entry points that format_table.cpp lists. `Reader` gives their contracts.

[[nodiscard]] bool is_npy(const Input& input);
void read_npy(const Input& input, FileIndex& index);

[[nodiscard]] bool is_npz(const Input& input);
void read_npz(const Input& input, FileIndex& index);

[[nodiscard]] bool is_safetensors(const Input& input);
void read_safetensors(const Input& input, FileIndex& index);

[[nodiscard]] bool is_pytorch(const Input& input);
void read_pytorch(const Input& input, FileIndex& index);

[[nodiscard]] bool is_gguf(const Input& input);
void read_gguf(const Input& input, FileIndex& index);

[[nodiscard]] bool is_onnx(const Input& input);
void read_onnx(const Input& input, FileIndex& index);

[[nodiscard]] bool is_burnpack(const Input& input);
void read_burnpack(const Input& input, FileIndex& index);

[[nodiscard]] bool is_burn_mpk(const Input& input);
void read_burn_mpk(const Input& input, FileIndex& index);

/// JSON in every dialect, and JSON Lines.
[[nodiscard]] bool is_json(const Input& input);
void read_json(const Input& input, FileIndex& index);

[[nodiscard]] bool is_delimited(const Input& input);
void read_delimited(const Input& input, FileIndex& index);

void read_raw(const Input& input, const RawFormat& format, FileIndex& index);

}  // namespace tenspect
