#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

[[nodiscard]] bool has_binary_tensor_extension(const std::string& path);

// `files` is the folder's listing.

/// Whether there is a shard index, a split GGUF, or a config.json beside weights.
[[nodiscard]] bool has_checkpoint(const std::vector<std::string>& files);

/// Empty unless `has_checkpoint`. Of several forms of the weights it opens the preferred one, and
/// names the others in a note. Throws `Error` if nothing tells two checkpoints apart.
[[nodiscard]] std::optional<TensorFile> open_checkpoint(const std::string& folder,
                                                        const std::vector<std::string>& files,
                                                        const OpenOptions& options);

}  // namespace tenspect
