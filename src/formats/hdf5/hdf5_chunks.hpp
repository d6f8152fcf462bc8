#pragma once

#include "formats/chunked/chunked_array.hpp"
#include "formats/hdf5/hdf5_listing.hpp"

namespace tenspect::hdf5 {

/// For a dataset that is neither contiguous nor inline. A filter that is not read becomes its
/// `unreadable_reason`.
[[nodiscard]] ChunkedArray chunked_array_of(Dataset dataset, const SourcePtr& file);

}  // namespace tenspect::hdf5
