#pragma once

#include <cstdint>
#include <optional>

#include "formats/hdf5/hdf5_library.hpp"
#include "formats/hdf5/hdf5_listing.hpp"
#include "io/sandbox.hpp"

namespace tenspect::hdf5 {

/// Opens `file` through a driver of our own, which opens no other. One is open at a time.
[[nodiscard]] Handle open_file(SandboxedFile& file);

/// Where the chunk that starts at `start` lies, without reading it; its `cell` is left unset.
/// Empty if it is missing, or cannot be found.
[[nodiscard]] std::optional<ChunkPlace> locate_chunk(Id dataset, const Size* start);

}  // namespace tenspect::hdf5
