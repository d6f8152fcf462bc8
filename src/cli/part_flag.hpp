#pragma once

#include <initializer_list>
#include <memory>
#include <string_view>

#include "cli/command.hpp"
#include "commands/parts/share.hpp"

namespace tenspect {

inline constexpr Flag kPartFlag{"--part", "I/N",
                                "Do the Ith of N shares of the work, from 0, for collect to merge"};

/// Null without --part. Throws `Error` if any of the flags in `needing_whole` is given beside it.
[[nodiscard]] std::unique_ptr<Share> share_of(
    const Command& command, const Arguments& arguments, Console& console,
    std::initializer_list<std::string_view> needing_whole);

}  // namespace tenspect
