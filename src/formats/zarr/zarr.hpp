#pragma once

#include <string>

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// Whether `folder` is an array or a group. It lists nothing, and so works on any web server.
[[nodiscard]] bool is_zarr_folder(const Store& store, const std::string& folder);

/// Such a folder as one file. Its tensors open their chunks in `store`, which must outlive them.
[[nodiscard]] TensorFile read_zarr_folder(const Store& store, const std::string& folder,
                                          Scrutiny scrutiny);

}  // namespace tenspect
