#pragma once

#include <functional>
#include <string_view>

#include "base/json_writer.hpp"
#include "commands/parts/share.hpp"

namespace tenspect {

/// Writes "part", which `collect` reads, into an object that the caller has begun. `write_more`
/// adds the command's own keys to it; those under "whole" are the whole run's.
void write_part_key(JsonWriter& json, std::string_view command, const Share& share,
                    const std::function<void()>& write_more = {});

}  // namespace tenspect
