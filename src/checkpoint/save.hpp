#pragma once

#include <cstddef>
#include <string>

#include "tenspect/container.hpp"

namespace tenspect {

// Two of the checks of `require_writable`, for callers that make them earlier.

void require_room_for(const std::string& path, std::size_t tensor_count);
/// The `Error`'s hint is a cast that changes no value, or the exclusion of an unreadable tensor.
void require_values_writable(const std::string& path, const NamedTensors& tensors);

}  // namespace tenspect
