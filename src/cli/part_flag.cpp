#include "cli/part_flag.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/flag_parts.hpp"
#include "io/store.hpp"

namespace tenspect {
namespace {

/// Its size and its start, which is all of most specs and maps.
std::string outline_of_file(const std::string& path) {
  constexpr std::int64_t kStartBytes = 1 << 20;
  if (!store_for(path).is_file(path)) {
    return {};
  }
  const SourcePtr source = store_for(path).open(path);
  return std::to_string(source->size_bytes()) +
         source->read_string(0, std::min(source->size_bytes(), kStartBytes));
}

/// All that was typed and that bears on the answer.
std::string job_of(const Command& command, const Arguments& arguments) {
  std::vector<std::string> lines{TENSPECT_VERSION, std::string(command.name)};
  lines.insert(lines.end(), arguments.operands().begin(), arguments.operands().end());
  std::vector<Flag> flags = common_flags();
  flags.insert(flags.end(), command.flags.begin(), command.flags.end());
  for (const Flag& flag : flags) {
    const std::string name(long_name(flag));
    if (!arguments.has(name) || matches_one_of("--part --json --color --threads", name)) {
      continue;
    }
    lines.push_back(name);
    for (const std::string& value : arguments.all(name)) {
      lines.push_back(flag.value_name == "FILE" ? outline_of_file(value) : value);
    }
  }
  return joined(lines, "\n");
}

}  // namespace

std::unique_ptr<Share> share_of(const Command& command, const Arguments& arguments,
                                Console& console,
                                std::initializer_list<std::string_view> needing_whole) {
  const std::optional<std::string> text = arguments.text("--part");
  if (!text) {
    return nullptr;
  }
  const Part part = parse_part(*text);
  for (const std::string_view flag : needing_whole) {
    if (arguments.has(flag)) {
      fail(ErrorKind::BadUsage, "{} needs all the tensors at once, so it cannot go with --part",
           flag);
    }
  }
  if (!console.wants_json()) {
    console.note(fmt::format("this is only part {}/{}; collect merges the parts' --json",
                             part.index, part.count));
  }
  return std::make_unique<Share>(part, job_of(command, arguments));
}

}  // namespace tenspect
