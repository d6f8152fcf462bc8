#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/json_writer.hpp"
#include "plan/copy_sites.hpp"
#include "report/style.hpp"

// What a plan and a trace both say of their copies.

namespace tenspect {

/// "PREFIXreshape(-1) copies 24 B in 2 calls."
[[nodiscard]] std::string copy_heading(const CopySite& site, const std::string& prefix,
                                       const Style& style);

enum class InputLayout : std::uint8_t { ShownElsewhere, Shown };

/// The explanation and the cures, indented below `heading` unless that is empty.
void write_copy_site(const CopySite& site, const std::string& heading, InputLayout input,
                     const TextOutput& out);

/// A row for each. `shows_lone_lines` is for the lines of code that is in no file.
void write_copy_ranking(std::span<const CopySite> sites, bool shows_lone_lines,
                        const TextOutput& out);

/// The keys `file` and `line`.
void write_code_place(const std::string& file, std::int64_t line, JsonWriter& json);
/// The keys of an entry of `copies`.
void write_copy_keys(const Plan::Copy& copy, JsonWriter& json);

}  // namespace tenspect
