#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/hdf5_library.hpp"
#include "formats/hdf5/hdf5_listing.hpp"
#include "io/sandbox.hpp"

namespace tenspect::hdf5 {

// One open dataset, inside the sandbox.

/// Without its path. Empty if its dataspace is null, and so has neither a shape nor values.
[[nodiscard]] std::optional<Dataset> describe_dataset(Id dataset, const SandboxedFile& file);

[[nodiscard]] std::vector<ChunkPlace> chunk_places_of(Id dataset, const SandboxedFile& file);

[[nodiscard]] std::string values_of(Id dataset, const Box& box);

}  // namespace tenspect::hdf5
