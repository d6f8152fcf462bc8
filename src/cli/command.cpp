#include "cli/command.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "io/url.hpp"
#include "layout/scalar_text.hpp"
#include "runtime/progress.hpp"

namespace tenspect {

Arguments::Arguments(std::vector<std::string> operands, Values values)
    : operands_(std::move(operands)), values_(std::move(values)) {}

void Arguments::set_operands(std::vector<std::string> operands, StandIn stand_in) {
  operands_ = std::move(operands);
  std::ranges::transform(operands_, operands_.begin(), with_keys_for_urls);
  stand_in_ = std::move(stand_in);
}

bool Arguments::has(std::string_view flag) const { return values_.contains(flag); }

std::vector<std::string> Arguments::all(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::optional<std::string> Arguments::text(std::string_view flag) const {
  const std::vector<std::string> values = all(flag);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::optional<std::int64_t> Arguments::integer(std::string_view flag) const {
  const std::optional<std::string> value = text(flag);
  const std::optional<std::int64_t> whole = value ? to_integer(trimmed(*value)) : std::nullopt;
  if (value && !whole) {
    fail("{} takes a whole number, not '{}'", flag, excerpt(*value));
  }
  return whole;
}

std::optional<std::int64_t> Arguments::integer_at_least(std::string_view flag,
                                                        std::int64_t minimum) const {
  const std::optional<std::int64_t> whole = integer(flag);
  if (whole && *whole < minimum) {
    fail("{} must be at least {}, not {}", flag, minimum, *whole);
  }
  return whole;
}

std::optional<double> Arguments::number(std::string_view flag) const {
  try {
    const std::optional<std::string> value = text(flag);
    return value ? std::optional(to_double(parse_scalar(*value))) : std::nullopt;
  } catch (const Error& error) {
    fail("{}: {}", flag, error.message());
  }
}

std::vector<Command> all_commands() {
  std::vector<Command> commands{inspect_command(), reshape_plan_command(), stack_command(),
                                diff_command(),    check_command(),        convert_command(),
                                collect_command()};
  for (Command& command : commands) {
    for (const Flag& flag : common_flags()) {
      // collect opens no tensors.
      if (command.name != "collect" ||
          matches_one_of("--json --color --threads", std::string(flag.names))) {
        command.flags.push_back(flag);
      }
    }
  }
  return commands;
}

ExitCode run_command(const Command& command, const Arguments& arguments, Console& console) {
  for (const std::string_view flag : {"--output", "--png", "--write-map", "--write-spec"}) {
    require_local_output(arguments.text(flag).value_or(""));
  }
  const auto tell_transfer = [&] {
    if (const std::shared_ptr<void>* const state = remote_state_of_context(); state && *state) {
      console.transferred(current_context()->transfer());
    }
  };
  try {
    const ExitCode code = command.run(arguments, console);
    tell_transfer();
    return code;
  } catch (...) {
    tell_transfer();
    throw;
  }
}

}  // namespace tenspect
