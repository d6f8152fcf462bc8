#pragma once

#include <vector>

#include "checkpoint/operand.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// --raw, --raw-offset, --recursive, --dequantize, --json, --color and --threads.
[[nodiscard]] std::vector<Flag> common_flags();

// Flags that several commands list.
inline constexpr Flag kOnlyFlag{"--only", "GLOB", "Keep only the tensors whose names match",
                                Repetition::Repeatable};
inline constexpr Flag kExcludeFlag{"--exclude", "GLOB", "Leave out the tensors whose names match",
                                   Repetition::Repeatable};
inline constexpr Flag kAllowSkippedFlag{
    "--allow-skipped", "", "Pass even though something that looks like numbers is unread"};
inline constexpr Flag kOutputFlag{"-o,--output", "FILE",
                                  "Write to a .npy, .npz, .safetensors, .json or .bin file"};
inline constexpr Flag kCastFlag{"--cast", "[GLOB=]DTYPE",
                                "Convert the values, rounding once to nearest even",
                                Repetition::Repeatable};
inline constexpr Flag kRenameFlag{"--rename", "REGEX=NEW", "Rewrite names; \\1 or $1 is a group",
                                  Repetition::Repeatable};

[[nodiscard]] OpenOptions open_options(const Arguments& arguments);
[[nodiscard]] ColourChoice colour_choice(const Arguments& arguments);
/// 0 if --threads is not given.
[[nodiscard]] std::size_t thread_count_of(const Arguments& arguments);
[[nodiscard]] Selection selection_of(const Arguments& arguments);

/// Opens every operand, applies --only and --exclude, and tells `console` the notes and what was
/// skipped.
[[nodiscard]] std::vector<TensorFile> open_operands(const Arguments& arguments, Console& console,
                                                    const OpenOptions& options);
[[nodiscard]] std::vector<TensorFile> open_operands(const Arguments& arguments, Console& console);

}  // namespace tenspect
