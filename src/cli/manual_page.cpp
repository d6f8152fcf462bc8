#include "cli/manual_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/common_flags.hpp"
#include "cli/flag_parts.hpp"
#include "cli/help.hpp"

namespace tenspect {
namespace {

/// What holds for every command.
constexpr auto kManualParagraphs = std::to_array<std::string_view>({
    "tenspect reads NumPy, safetensors, PyTorch, GGUF, ONNX, Burn, JSON, delimited text and "
    "headerless files, and tells them apart by content. It never runs anything that a file holds.",
    kOperandHelp,
    "An exact name wins over a glob. A glob matches the whole name, and * crosses dots.",
    "A DTYPE may have any usual spelling: f32, bf16, torch.float32, '<f4'. A SHAPE lists the "
    "outermost axis first: 2,3 or 2x3 or '(2, 3)'.",
    "An output file appears whole or not at all. It may replace an input only if that drops none "
    "of the input's tensors.",
});

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '^':
        escaped += "\\(ha";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string roff_flags(std::span<const Flag> flags) {
  std::string text;
  for (const Flag& flag : flags) {
    const std::string brief = short_name(flag).empty() ? "" : roff(short_name(flag)) + ", ";
    text += fmt::format(".TP\n\\fB{}{}\\fR \\fI{}\\fR\n{}.{}\n", brief, roff(long_name(flag)),
                        roff(flag.value_name), roff(flag.help),
                        flag.repetition == Repetition::Repeatable ? " Repeatable." : "");
  }
  return text;
}

}  // namespace

std::string manual_page(std::span<const Command> commands) {
  const std::vector<Flag> common = common_flags();
  std::string page = fmt::format(
      ".TH TENSPECT 1 \"\" \"tenspect {}\"\n.SH NAME\ntenspect \\- {}\n.SH SYNOPSIS\n.nf\n",
      TENSPECT_VERSION, kToolSummary);
  for (const Command& command : commands) {
    page +=
        fmt::format("\\fBtenspect {}\\fR {} [FLAGS]\n", roff(command.name), roff(command.operands));
  }
  page += ".fi\n.SH DESCRIPTION\n";
  for (const std::string_view paragraph : kManualParagraphs) {
    page += roff(paragraph) + (paragraph == kManualParagraphs.back() ? "\n" : "\n.PP\n");
  }
  page += ".SH COMMANDS\n";
  for (const Command& command : commands) {
    page += fmt::format(".SS {}\n{}.\n", roff(command.name), roff(command.summary));
    std::vector<Flag> own = command.flags;
    std::erase_if(own, [&](const Flag& flag) {
      return std::ranges::count(common, flag.names, &Flag::names) > 0;
    });
    page += roff_flags(own);
    page += ".PP\n.EX\n";
    for (const std::string_view example : command.examples) {
      page += roff(example) + "\n";
    }
    page += ".EE\n";
  }
  page += ".SH COMMON FLAGS\n" + roff_flags(common);
  return page +
         fmt::format(
             ".SH EXIT STATUS\n{}\n.SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off.\n"
             ".TP\n.B TENSPECT_LIBHDF5\nThe file of libhdf5 to load, in place of the system's.\n"
             ".TP\n.B TMPDIR\nWhere pipes and other streams are kept while they are read.\n",
             roff(kExitHelp));
}

}  // namespace tenspect
