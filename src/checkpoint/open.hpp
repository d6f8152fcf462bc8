#pragma once

#include <string>

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// As `open`, for a key of any store.
[[nodiscard]] TensorFile open(const Store& store, const std::string& key,
                              const OpenOptions& options = {});

}  // namespace tenspect
