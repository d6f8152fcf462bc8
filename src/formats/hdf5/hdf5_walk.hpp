#pragma once

#include "formats/hdf5/hdf5_library.hpp"
#include "formats/hdf5/hdf5_listing.hpp"
#include "io/sandbox.hpp"

namespace tenspect::hdf5 {

/// Visits each group of an open file once, inside the sandbox.
[[nodiscard]] Listing walk_file(Id opened, const SandboxedFile& file);

}  // namespace tenspect::hdf5
