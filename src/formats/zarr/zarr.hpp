#pragma once

#include <array>
#include <string>
#include <string_view>

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// Any of these files makes its folder an array or a group.
inline constexpr auto kZarrMarkers =
    std::to_array<std::string_view>({"zarr.json", ".zarray", ".zgroup", ".zmetadata"});

/// Whether `folder` has one of them. It lists nothing, and so works on any web server.
[[nodiscard]] bool is_zarr_folder(const Store& store, const std::string& folder);

/// Such a folder as one file. Its tensors open their chunks in `store`, which must outlive them.
[[nodiscard]] TensorFile read_zarr_folder(const Store& store, const std::string& folder);

}  // namespace tenspect
