#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/completions.hpp"
#include "cli/console.hpp"
#include "cli/flag_parts.hpp"
#include "cli/help.hpp"
#include "cli/manual_page.hpp"
#include "cli/parser.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "tenspect/context.hpp"

namespace tenspect {
namespace {

using Words = std::vector<std::string>;

void prepare_process() {
  std::signal(SIGPIPE, SIG_DFL);  // A closed pipe ends quietly, whatever the parent chose.
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is reported like a full disk.
#ifdef M_ARENA_MAX
  // Each arena reserves 64 MiB of address space, which adds up under `ulimit -v`.
  mallopt(M_ARENA_MAX, 4);
#endif
}

bool has_word(const Words& words, std::string_view wanted) {
  const auto end = std::find(words.begin(), words.end(), "--");
  return std::find(words.begin(), end, wanted) != end;
}

/// The command's name comes first, or after common flags.
Words::iterator command_word(Words& words) {
  const std::vector<Flag> flags = common_flags();
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-')) {
    const bool takes_value = std::any_of(flags.begin(), flags.end(), [&](const Flag& flag) {
      return long_name(flag) == *word && !flag.value_name.empty();
    });
    word += takes_value && word + 1 != words.end() ? 2 : 1;
  }
  return word;
}

const Command& command_named(const std::string& name, std::span<const Command> commands) {
  Words names;
  for (const Command& command : commands) {
    if (command.name == name) {
      return command;
    }
    names.emplace_back(command.name);
  }
  const std::string shown = with_keys_for_urls(name);
  if (!is_url(shown) && !disk_store().exists(shown)) {
    reject_mistyped_url(shown);
  }
  const bool looks_like_path = name.find_first_of("./") != std::string::npos;
  const std::optional<std::string> meant =
      looks_like_path ? "inspect " + shown : likely_meant(name, names);
  fail("unknown command '{}' ({})", excerpt(shown),
       meant ? "did you mean '" + *meant + "'?" : "the commands are " + joined(names, ", "));
}

std::string generated(const std::string& kind, std::span<const Command> commands) {
  if (kind == "man") {
    return manual_page(commands);
  }
  if (kind != "bash" && kind != "zsh" && kind != "fish") {
    fail("--generate takes one of man, bash, zsh, fish");
  }
  return (kind == "bash"  ? bash_completions
          : kind == "zsh" ? zsh_completions
                          : fish_completions)(commands);
}

/// The answer to a question about the tool itself; empty if the words ask for a command's work.
std::string text_about_tool(Words words, std::span<const Command> commands) {
  if (!words.empty() && words[0] == "--generate") {
    return generated(words.size() == 2 ? words[1] : "", commands);
  }
  if (!words.empty() && (words[0] == "help" || words[0] == "version")) {
    words[0].insert(0, "--");
  }
  if (has_word(words, "--help") || has_word(words, "-h")) {
    const auto name = command_word(words);
    return name == words.end() ? general_help(commands)
                               : command_help(command_named(*name, commands));
  }
  return has_word(words, "--version") ? "tenspect " TENSPECT_VERSION "\n" : "";
}

ExitCode run_command_line(Words words, OutputMode mode, std::optional<Console>& console) {
  const std::vector<Command> commands = all_commands();
  if (const std::string text = text_about_tool(words, commands); !text.empty()) {
    if (console->wants_json()) {
      console->json().begin_object().key("ok").boolean(true).key("text").string(text).end_object();
    } else {
      console->text().write(text);
    }
    return ExitCode::Fine;
  }
  const auto name = command_word(words);
  if (name == words.end()) {
    fail("no command given (try tenspect inspect FILE, or tenspect --help)");
  }
  const Command& command = command_named(*name, commands);
  words.erase(name);
  const Arguments arguments = parse_arguments(command, std::move(words));
  console.emplace(mode, colour_choice(arguments));
  Context context(thread_count_of(arguments));
  return context.run([&] { return run_command(command, arguments, *console); });
}

Error error_in_flight() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::System, "out of memory"};
  } catch (const std::exception& error) {
    return Error(std::string("internal error: ") + error.what());
  }
}

ExitCode run_and_report(Words words) {
  // Looked for before parsing, so that a usage error is JSON too.
  const OutputMode mode = has_word(words, "--json") ? OutputMode::Json : OutputMode::Text;
  // Never destroyed: see `Console::keep`.
  static auto& console = *new std::optional<Console>(std::in_place, mode, ColourChoice::Never);
  try {
    const ExitCode code = run_command_line(std::move(words), mode, console);
    console->flush();
    return code;
  } catch (const std::exception&) {
    console->abort(error_in_flight());
    return ExitCode::BadInput;
  }
}

}  // namespace
}  // namespace tenspect

int main(int argc, char** argv) {
  using namespace tenspect;
  try {
    prepare_process();
    return static_cast<int>(run_and_report({argv + std::min(argc, 1), argv + argc}));
  } catch (...) {
    return static_cast<int>(ExitCode::BadInput);  // Even the error could not be written.
  }
}
