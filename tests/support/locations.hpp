#pragma once

#include <string>

namespace tenspect::test {

// Set by the build, in one small file so that the others compile the same everywhere.

[[nodiscard]] std::string project_root();
/// The folder that holds the built tool.
[[nodiscard]] std::string tool_folder();

}  // namespace tenspect::test
