#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/stack/file_list.hpp"
#include "commands/stack/stacking.hpp"
#include "report/stack/mismatch_report.hpp"
#include "report/stack/stack_report.hpp"

namespace tenspect {
namespace {

void require_companion_flag(const Arguments& arguments, std::string_view flag,
                            std::string_view companion) {
  if (arguments.has(flag) && !arguments.has(companion)) {
    fail(ErrorKind::BadUsage, "{} needs {} N", flag, companion);
  }
}

std::vector<std::string> stack_operands(const Arguments& arguments) {
  std::vector<std::string> operands = arguments.operands();
  std::vector<std::string> lists = arguments.all("--files-from");
  auto standard_input_uses = std::count(lists.begin(), lists.end(), "-");
  for (const std::string& list : lists) {
    std::vector<std::string> listed = read_file_list(list);
    std::move(listed.begin(), listed.end(), std::back_inserter(operands));
  }
  standard_input_uses += std::count(operands.begin(), operands.end(), "-");
  if (standard_input_uses > 1) {
    fail(ErrorKind::BadUsage, "standard input can be read only once, and '-' is given {} times",
         standard_input_uses);
  }
  return operands;
}

BatchOptions batch_options_of(const Arguments& arguments) {
  require_companion_flag(arguments, "--truncate", "--pad-to");
  BatchOptions rules;
  rules.axis = arguments.integer("--axis").value_or(0);
  rules.joining = arguments.has("--concat") ? Joining::ExistingAxis : Joining::NewAxis;
  rules.casts = parse_cast_rules(arguments.all("--cast"));
  rules.pads = parse_pad_rules(arguments.all("--pad"));
  rules.padding.side = arguments.text("--pad-side") == "left" ? PadSide::Left : PadSide::Right;
  rules.padding.length = arguments.integer_at_least("--pad-to", 0);
  rules.padding.overlong = arguments.has("--truncate") ? Overlong::KeepStart : Overlong::Refuse;
  rules.padding.multiple = arguments.integer_at_least("--pad-multiple", 1).value_or(1);
  if (rules.pads.empty() && (arguments.has("--pad-to") || arguments.has("--pad-multiple") ||
                             arguments.has("--pad-side"))) {
    rules.pads.push_back({std::nullopt, std::int64_t{0}});
  }
  return rules;
}

/// Any 64 bits, signed or not: `torch.seed()` gives unsigned ones.
std::optional<std::uint64_t> shuffle_seed_of(const Arguments& arguments) {
  if (const auto seed = whole_text_as<std::uint64_t>(arguments.text("--shuffle").value_or(""))) {
    return seed;
  }
  return arguments.integer("--shuffle");
}

StackRequest stack_request_of(const Arguments& arguments, StackRun run) {
  require_companion_flag(arguments, "--drop-last", "--batch-size");
  require_companion_flag(arguments, "--bucket", "--batch-size");
  StackRequest request;
  request.fields = batch_options_of(arguments);
  request.batch_size = arguments.integer_at_least("--batch-size", 1);
  request.short_batch = arguments.has("--drop-last") ? ShortBatch::Dropped : ShortBatch::Kept;
  request.grouping = arguments.has("--bucket") ? Grouping::ByLength : Grouping::InOrder;
  request.masks = arguments.has("--no-masks") ? Masks::Omitted : Masks::Written;
  request.renames = arguments.all("--rename");
  request.shuffle_seed = shuffle_seed_of(arguments);
  if (const auto location = arguments.text("--location")) {
    request.location = parse_location(*location);
  }
  if (run == StackRun::Written || arguments.has("--values")) {
    request.value_use = ValueUse::All;
  }
  request.items.open = open_options(arguments);
  if (arguments.has("--pairs")) {
    request.items.open.json_lists = JsonLists::Pairs;
  }
  request.items.extent = arguments.has("--rows") ? ItemExtent::Rows : ItemExtent::Tensors;
  request.items.selection = selection_of(arguments);
  if (const auto output = arguments.text("--output")) {
    request.items.output.emplace(*output,
                                 request.batch_size ? Batching::Numbered : Batching::OneBatch);
  }
  request.operands = stack_operands(arguments);
  request.lists = arguments.all("--files-from");
  return request;
}

Stacking plan_with_progress(StackRequest request) {
  const ProgressBar bar;
  return plan_stacking(std::move(request));
}

void report_mismatches(const Stacking& stacking, Console& console) {
  const std::vector<Mismatch>& mismatches = stacking.mismatches;
  const std::vector<Error> errors =
      mismatch_errors(mismatches, stacking.advice, console.wants_json() ? SIZE_MAX : 1);
  console.error(errors.front());
  if (console.wants_json()) {
    JsonWriter json = console.json();
    json.begin_object().key("ok").boolean(false);
    write_errors(json, errors);
    write_mismatches_json(json, mismatches);
    json.end_object();
  }
  if (console.wants_text()) {
    write_mismatch_tables(console.diagnostics(), mismatches);
  }
}

ExitCode run_stack(const Arguments& arguments, Console& console) {
  StackRun run = arguments.has("--output") ? StackRun::Written : StackRun::Shown;
  if (arguments.has("--dry-run")) {
    run = StackRun::DryRun;
  }
  const Stacking stacking = plan_with_progress(stack_request_of(arguments, run));
  console.skipped(stacking.skipped);
  if (!stacking.mismatches.empty()) {
    report_mismatches(stacking, console);
    return ExitCode::BadInput;
  }
  console.notes(stacking.notes);
  if (run == StackRun::Written) {
    const ProgressBar bar;
    save_batches(stacking);
  }

  const bool wants_values = arguments.has("--values");
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_stack_json(json, stacking, run,
                     wants_values ? JsonValues::Included : JsonValues::Omitted);
  }
  if (console.wants_text()) {
    const StackValues unasked =
        run == StackRun::Shown ? StackValues::Preview : StackValues::Omitted;
    write_stack_text(console.text(), stacking, run, wants_values ? StackValues::All : unasked);
  }
  return ExitCode::Fine;
}

}  // namespace

Command stack_command() {
  return {
      "stack",
      "Stack items into batches, with padding and masks, in flat memory",
      "OPERAND...",
      {"tenspect stack frames/ -o frames.npy",
       "tenspect stack train.jsonl --pad input=0 --pad target=-100 -o train.safetensors",
       "tenspect stack clips/ --pad 0 --batch-size 32 --shuffle 7 -o 'batch_{}.npz'",
       "tenspect stack xy.npz --rows --batch-size 32 -o 'batch_{}.npz'",
       "tenspect stack model.safetensors::'experts.*.w1' --dry-run"},
      {{"--files-from", "FILE", "Read more operands from a list, one a line ('-': standard input)",
        Repetition::Repeatable},
       kOutputFlag,
       {"--axis", "N", "The result's axis that the items go along (default 0)"},
       {"--concat", "", "Join along an axis that the items have, not a new one"},
       {"--pairs", "", "Read a JSON list of [input, target] lists as items"},
       {"--rows", "", "Each index along the first axis of an operand's tensors is an item"},
       kCastFlag,
       kRenameFlag,
       {"--pad", "[NAME=]VALUE", "Pad ragged items with this value, and masks with 0",
        Repetition::Repeatable},
       {"--pad-side", "left|right", "Where the padding goes (default right)"},
       {"--pad-multiple", "N", "Round the items' first axis up to a multiple of N"},
       {"--pad-to", "N", "Pad the items' first axis to N"},
       {"--truncate", "", "Cut the items that are longer than --pad-to"},
       {"--no-masks", "", "Write no .mask and .lengths beside a padded field"},
       {"--batch-size", "N", "Make batches of N items; {} in -o is the batch's number"},
       {"--bucket", "", "Batch items of like length together; --shuffle orders the batches"},
       {"--drop-last", "", "Leave out a last batch that is short"},
       {"--shuffle", "SEED", "Shuffle the items, the same way for a seed everywhere"},
       {"--location", "host|device", "The batch's location (default: the one the items share)"},
       {"--dry-run", "", "Give shapes, bytes and padding from the headers, and write nothing"},
       {"--values", "", "Print every value of the result"},
       kOnlyFlag,
       kExcludeFlag},
      run_stack};
}

}  // namespace tenspect
