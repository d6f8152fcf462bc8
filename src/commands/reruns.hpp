#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "tenspect/file.hpp"

namespace tenspect {

// A second run may find the first one's output among its inputs: in a folder, or by a shell's
// `*.npy`. It must leave that file out, yet never take somebody's data for it. Only the content
// tells the two apart, and these are what `stack` and `convert` share to judge it.

/// `EntryStatus::identity` of each file that lies in `folder`, or below it.
[[nodiscard]] std::unordered_set<std::string> identities_in(const std::string& folder,
                                                            FolderScope scope);

/// Empty if `path` cannot be opened as tensors.
[[nodiscard]] std::optional<TensorFile> open_if_readable(const std::string& path,
                                                         const OpenOptions& options = {});

/// Whether `written` is `source` after a cast, to the bit.
[[nodiscard]] bool is_written_from(const Tensor& written, const Tensor& source);

[[noreturn]] void refuse_to_replace_input(const std::string& path);

}  // namespace tenspect
