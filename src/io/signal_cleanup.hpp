#pragma once

#include <string>

namespace tenspect {

/// Has the file at `path` removed if SIGINT, SIGTERM or SIGHUP ends the process. It takes over
/// only signals that have no handler. `path` must stay unchanged until `forget_on_signal`.
void remove_on_signal(const std::string& path);
void forget_on_signal(const std::string& path);

}  // namespace tenspect
