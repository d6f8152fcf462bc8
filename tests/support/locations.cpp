#include "support/locations.hpp"

namespace tenspect::test {

std::string project_root() { return TENSPECT_PROJECT_ROOT; }

std::string tool_folder() { return TENSPECT_TOOL_FOLDER; }

}  // namespace tenspect::test
