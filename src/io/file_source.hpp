#pragma once

#include <string>

#include "io/source.hpp"

namespace tenspect {

/// Opens a file, or standard input for "-". A regular file holds no descriptor between reads: it
/// is reopened through a small pool. Reads fail once the file has changed.
/// A pipe is spooled to an unlinked temporary file. Throws an `Error` that names the file.
[[nodiscard]] SourcePtr open_source(const std::string& path);

}  // namespace tenspect
