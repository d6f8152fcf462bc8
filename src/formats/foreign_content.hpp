#pragma once

#include "formats/format.hpp"

namespace tenspect {

[[nodiscard]] bool is_lfs_pointer(const Input& input);
[[nodiscard]] bool is_pointer_or_page(const Input& input);

// Files that are not what their names promise. Each function throws an `Error` that says what the
// file is, and returns if it cannot tell.

/// An empty file, a Git LFS pointer or an HTML page, none of which any reader should see.
void reject_download_leftover(const Input& input);

/// The same for a file without a header of its own, which may be empty.
void reject_pointer_or_page(const Input& input);

/// For content that no reader recognises: a format that tenspect does not read, or only zeros.
void reject_foreign_format(const Input& input);

/// A short text under a binary format's extension, such as a server's "Entry not found".
void reject_short_message(const Input& input);

}  // namespace tenspect
