#pragma once

#include <string>

#include "io/source.hpp"

namespace tenspect {

/// Opens a file, or standard input for "-". A regular file holds no descriptor between reads: it
/// is reopened through a small pool. A read gives the bytes that the file had when opened, or fails.
/// A pipe is spooled to an unlinked temporary file. Throws an `Error` that names the file.
[[nodiscard]] SourcePtr open_source(const std::string& path);

}  // namespace tenspect
