#pragma once

#include <span>

#include "base/json_tree.hpp"
#include "base/json_writer.hpp"
#include "commands/diff/diff_share.hpp"

namespace tenspect {

/// The keys of "part" from which a whole diff's coverage and advice follow.
void write_diff_part_keys(JsonWriter& json, const DiffTally& tally, const DiffOptions& options);

/// Sets the keys of `whole` that no part knows alone. Returns whether the coverage is enough.
[[nodiscard]] bool merge_diff_keys(std::span<const JsonTree* const> reports, JsonTree& whole);

}  // namespace tenspect
