#pragma once

#include <span>
#include <string>

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/cast.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

// What `stack` and `convert` say about numbers that did not reach the output as they were.

[[nodiscard]] CastLosses total_losses(const CastCounters& counters);

/// A line for each kind of loss that occurred, with the tensor that it hit hardest.
void write_cast_losses_text(const TextOutput& out, const CastCounters& counters);
/// The keys "underflowed", "changed_integers" and "rounded_fractions".
void write_cast_losses_json(JsonWriter& json, const CastLosses& losses);

/// "; skipped 2 parts with numbers", or nothing.
[[nodiscard]] std::string skipped_numbers_text(std::span<const Skipped> skipped);

}  // namespace tenspect
