#pragma once

#include <cstddef>
#include <span>

#include "base/json_writer.hpp"
#include "commands/stack/mismatch.hpp"
#include "report/style.hpp"

namespace tenspect {

/// An `Error` for each odd item of each mismatch, up to `most`. The first is the one-line report,
/// and has `advice`.
[[nodiscard]] std::vector<Error> mismatch_errors(std::span<const Mismatch> mismatches,
                                                 const Hint& advice, std::size_t most);

/// What follows that line: the groups, counted, and the remedies. Nothing if one item is odd in
/// one way, which the line tells in full.
void write_mismatch_tables(const TextOutput& out, std::span<const Mismatch> mismatches);

/// Writes the "mismatches" key and its list.
void write_mismatches_json(JsonWriter& json, std::span<const Mismatch> mismatches);

}  // namespace tenspect
