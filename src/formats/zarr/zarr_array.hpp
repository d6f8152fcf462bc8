#pragma once

#include "base/json_tree.hpp"
#include "formats/zarr/zarr_chunks.hpp"

namespace tenspect {

/// The array that a .zarray or a zarr.json describes. What is not read becomes its
/// `unreadable_reason`. `are_files_sequential` where they are deflated members of a zip file.
/// Throws `Error` if the document is damaged.
[[nodiscard]] ChunkedArray zarr_array(const JsonTree& document, const ZarrFolder& folder,
                                      bool are_files_sequential);

}  // namespace tenspect
