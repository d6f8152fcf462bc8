#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "bindings.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/flag_parts.hpp"
#include "cli/parser.hpp"

namespace tenspect {
namespace {

/// The tool's commands, and "open", which has the flags that say how to read an operand.
const std::vector<Command>& module_commands() {
  static const std::vector<Command> commands = [] {
    std::vector<Command> all = all_commands();
    Command& open = all.emplace_back(Command{.name = "open", .flags = common_flags()});
    open.flags.insert(open.flags.end(), {kOnlyFlag, kExcludeFlag});
    return all;
  }();
  return commands;
}

/// For each command, each flag's long name, its value's name, its help and whether it repeats.
nb::dict flags_of_commands() {
  nb::dict commands;
  for (const Command& command : module_commands()) {
    nb::list flags;
    for (const Flag& flag : command.flags) {
      flags.append(nb::make_tuple(long_name(flag), flag.value_name, flag.help,
                                  flag.repetition == Repetition::Repeatable));
    }
    commands[python_text(command.name)] = flags;
  }
  return commands;
}

/// One run of a command.
class CommandCall {
 public:
  /// `stand_ins` has a `File` for each path, among the operands or the flags, that stands for one.
  CommandCall(std::string_view name, const nb::list& flag_words, const nb::list& operands,
              const nb::dict& stand_ins)
      : command_(command_with(name)),
        arguments_(parse_arguments(command_, texts_of(flag_words))),
        console_(transcript_, colour_choice(arguments_), as_python_keyword) {
    for (const auto& [path, file] : stand_ins) {
      stand_ins_.emplace(native_text(path), &nb::cast<const TensorFile&>(file));
    }
    arguments_.set_operands(texts_of(operands), [this](const std::string& path) {
      const auto found = stand_ins_.find(path);
      return found == stand_ins_.end() ? nullptr : found->second;
    });
  }

  /// The exit code, the text, the JSON, the notes, the errors and their details.
  nb::tuple run() {
    ExitCode code = ExitCode::Fine;
    speak([&] { code = run_command(command_, arguments_, console_); });
    nb::list notes;
    for (const std::string& note : transcript_.notes) {
      notes.append(python_text(note));
    }
    nb::list errors;
    for (const Error& error : transcript_.errors) {
      errors.append(python_error(error));
    }
    return nb::make_tuple(static_cast<int>(code), python_text(transcript_.text),
                          python_text(transcript_.json), notes, errors,
                          python_text(transcript_.error_details));
  }

  /// The first operand, and JSON with its "skipped" and "notes".
  nb::tuple open() {
    TensorFile file;
    speak([&] {
      file = std::move(open_operands(arguments_, console_).front());
      console_.json().begin_object().key("ok").boolean(true).end_object();
    });
    return nb::make_tuple(std::move(file), python_text(transcript_.json));
  }

 private:
  static const Command& command_with(std::string_view name) {
    const std::vector<Command>& commands = module_commands();
    const auto found = std::ranges::find(commands, name, &Command::name);
    if (found == commands.end()) {
      fail(ErrorKind::BadUsage, "there is no command '{}'", name);
    }
    return *found;
  }

  static std::vector<std::string> texts_of(const nb::list& words) {
    std::vector<std::string> texts;
    for (const nb::handle word : words) {
      texts.push_back(native_text(word));
    }
    return texts;
  }

  void speak(const std::function<void()>& work) {
    run_interruptibly(
        [&] {
          work();
          console_.flush();
        },
        thread_count_of(arguments_));
  }

  const Command& command_;
  Arguments arguments_;
  std::unordered_map<std::string, const TensorFile*> stand_ins_;
  Transcript transcript_;
  Console console_;
};

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("flags", flags_of_commands);
  module.def("run", [](std::string_view name, const nb::list& words, const nb::list& operands,
                       const nb::dict& stand_ins) {
    return CommandCall(name, words, operands, stand_ins).run();
  });
  module.def("open", [](const nb::list& words, const nb::list& operands) {
    return CommandCall("open", words, operands, nb::dict()).open();
  });
}

}  // namespace tenspect
