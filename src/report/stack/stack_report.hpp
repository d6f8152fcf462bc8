#pragma once

#include <cstdint>

#include "base/json_writer.hpp"
#include "commands/stack/stacking.hpp"
#include "report/style.hpp"
#include "report/tensor_json.hpp"

namespace tenspect {

enum class StackRun : std::uint8_t { Shown, Written, DryRun };
enum class StackValues : std::uint8_t { Omitted, Preview, All };

/// A table of the tensors, their totals, and their values. Of many batches it shows the first and
/// the last, unless all values are wanted.
void write_stack_text(const TextOutput& out, const Stacking& stacking, StackRun run,
                      StackValues values);

void write_stack_json(JsonWriter& json, const Stacking& stacking, StackRun run, JsonValues values);

}  // namespace tenspect
