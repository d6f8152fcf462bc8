#pragma once

#include <optional>
#include <span>
#include <string>

#include "tenspect/error.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// For a result that would pass: the error that it becomes while numbers are unread. A result that
/// has found a failure stays a failure, so do not ask.
[[nodiscard]] std::optional<Error> unearned_pass(std::span<const Skipped> skipped,
                                                 UnreadNumbers policy);

/// The end of a verdict line: ", 5 skipped (2 may hold numbers)", or nothing.
[[nodiscard]] std::string skipped_count_text(std::span<const Skipped> skipped);

}  // namespace tenspect
