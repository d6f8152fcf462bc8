#include "plan/python/syntax/pasted.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "plan/python/syntax/lexer.hpp"

namespace tenspect::syntax {
namespace {

struct PastedLine {
  std::string_view text;
  /// It starts inside a string, so nothing in it is a marker.
  bool in_string = false;
  /// Brackets opened in it, less those closed.
  std::int64_t opened = 0;
  bool is_left_out = false;

  [[nodiscard]] std::string_view marker() const { return in_string ? "" : trimmed(text); }
  [[nodiscard]] std::size_t indentation() const {
    return std::min(text.find_first_not_of(" \t"), text.size());
  }
  void leave_out() {
    is_left_out = is_left_out || !trimmed(text).empty();
    text = {};
    opened = 0;
  }
};

using PastedLines = std::span<PastedLine>;

/// An escaped quote opens no string, or each would be searched for its end in vain.
std::size_t after_letter(std::string_view text, std::size_t at) {
  return at + (text.substr(at).starts_with("\\\"") || text.substr(at).starts_with("\\'") ? 2 : 1);
}

/// A quote that nothing closes, as in prose, starts no string.
std::vector<PastedLine> split_lines(std::string_view text) {
  std::vector<PastedLine> lines;
  std::size_t at = 0;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    PastedLine line{text.substr(begin, end - begin), at > begin};
    for (at = std::max(at, begin); at < end && text[at] != '#';) {
      const char letter = text[at];
      line.opened += letter == '(' || letter == '[' || letter == '{' ? 1 : 0;
      line.opened -= letter == ')' || letter == ']' || letter == '}' ? 1 : 0;
      const std::size_t next =
          letter == '"' || letter == '\'' ? end_of_string(text, at) : after_letter(text, at);
      at = next == std::string_view::npos ? end : next;
    }
    lines.push_back(line);
    begin = end + 1;
  }
  return lines;
}

void leave_out_all(PastedLines lines) {
  for (PastedLine& line : lines) {
    line.leave_out();
  }
}

/// The size of ">>> " or "In [3]: " at the start of `marker`, or 0.
std::size_t prompt_size(std::string_view marker) {
  std::size_t size = marker.starts_with(">>>") ? 3 : marker.starts_with("(Pdb)") ? 5 : 0;
  if (marker.starts_with("In [")) {
    const std::size_t bracket =
        std::min(marker.find_first_not_of("0123456789 *", 4), marker.size());
    size = marker.substr(bracket).starts_with("]:") ? bracket + 2 : 0;
  }
  return size + (size > 0 && marker.substr(size).starts_with(' ') ? 1 : 0);
}

/// Likewise for "... " and "...: ".
std::size_t continuation_size(std::string_view marker) {
  const std::size_t size = marker.starts_with("...:") ? 4 : marker.starts_with("...") ? 3 : 0;
  return size == 0 || size == marker.size() ? size : marker[size] == ' ' ? size + 1 : 0;
}

bool starts_traceback(const PastedLine& line) {
  const std::string_view marker = line.marker();
  return !marker.starts_with('#') && (marker.ends_with("Traceback (most recent call last)") ||
                                      marker.ends_with("Traceback (most recent call last):") ||
                                      marker.starts_with("File \"") || marker.starts_with("-----"));
}

/// Such as "RuntimeError: view size is not compatible".
bool is_exception_line(const PastedLine& line) {
  const std::string_view marker = line.marker();
  const std::string_view name = marker.substr(0, marker.find(": "));
  const auto words = words_of(marker.substr(name.size()));
  // `KeyError: type = ...` is an annotation.
  return words.size() > 2 && words[2] != "=" &&
         (name.ends_with("Error") || name.ends_with("Exception")) &&
         std::all_of(name.begin(), name.end(),
                     [](char letter) { return is_word_letter(letter) || letter == '.'; });
}

/// Keeps what was typed at the prompts, from the first of them.
void keep_inputs(PastedLines lines) {
  // Whether lines may still belong to the last input, and the column at which its code started.
  bool in_input = false;
  std::size_t input_column = 0;
  std::int64_t open_brackets = 0;
  bool in_block = false;
  for (PastedLine& line : lines) {
    const std::string_view marker = trimmed(line.text);
    const std::size_t indentation = line.indentation();
    if (const std::size_t prompt = prompt_size(marker); prompt > 0) {
      line.text.remove_prefix(indentation + prompt);
      // A notebook puts a cell's code under its prompt.
      const bool is_cell = prompt == marker.size() && marker.starts_with("In");
      input_column = is_cell ? 0 : indentation + prompt;
      in_input = true;
      open_brackets = 0;
      in_block = false;
    } else if (const std::size_t dots = continuation_size(marker); dots > 0 && in_input) {
      line.text.remove_prefix(indentation + dots);
    } else {
      // A notebook has no prompts for a cell's other lines, and aligns them with the first.
      const bool is_aligned =
          indentation >= input_column && input_column != std::string_view(">>> ").size();
      const bool goes_on = open_brackets > 0 || line.in_string || (in_block && indentation > 0);
      const bool is_output = marker.starts_with("Out[") || marker.starts_with("Out [") ||
                             starts_traceback(line) || is_exception_line(line);
      in_input = in_input && !is_output && (is_aligned || goes_on);
      if (in_input) {
        line.text.remove_prefix(is_aligned ? input_column : 0);
      } else {
        line.leave_out();
      }
    }
    open_brackets += line.opened;
    in_block = in_block || trimmed(line.text).ends_with(':');
  }
}

/// Leaves out what follows a script's code: its traceback, or just the error's line. One that comes
/// first ends with that line.
void leave_out_traceback(PastedLines lines) {
  std::int64_t open_brackets = 0;
  bool has_code = false;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (open_brackets <= 0 && (starts_traceback(*line) || is_exception_line(*line))) {
      const auto last = has_code ? lines.end() : std::find_if(line, lines.end(), is_exception_line);
      leave_out_all({line, last == lines.end() ? last : last + 1});
    }
    open_brackets += line->opened;
    has_code = has_code || !line->marker().empty();
  }
}

/// Shell commands and IPython's magics. What `%time` and `%timeit` measure is code.
void leave_out_commands(PastedLines lines) {
  std::int64_t open_brackets = 0;
  bool goes_on = false;
  for (PastedLine& line : lines) {
    const std::string_view marker = open_brackets > 0 || goes_on ? "" : line.marker();
    if (marker.starts_with("%time ") || marker.starts_with("%timeit ")) {
      line.text = trimmed(marker.substr(marker.find(' ')));
    } else if (marker.starts_with("$ ") || marker.starts_with('%') || marker.starts_with('!')) {
      line.leave_out();
    }
    open_brackets += line.opened;
    goes_on = line.text.ends_with('\\');
  }
}

void keep_code_of_block(PastedLines lines) {
  const auto first_prompt = std::find_if(lines.begin(), lines.end(), [](const PastedLine& line) {
    return prompt_size(line.marker()) > 0;
  });
  const PastedLines script(lines.begin(), first_prompt);
  const bool is_banner = std::any_of(script.begin(), script.end(), [](const PastedLine& line) {
    return line.marker().starts_with("Python 3.") || line.marker().starts_with("Type \"help\"");
  });
  if (is_banner) {
    leave_out_all(script);
  }
  leave_out_traceback(script);
  keep_inputs({first_prompt, lines.end()});
  leave_out_commands(lines);
}

bool is_fence(const PastedLine& line) {
  return line.marker().starts_with("```") || line.marker() == "~~~" ||
         line.marker().starts_with("~~~py");
}

/// With Markdown fences, only what they hold is code, and not if they name another language.
void keep_code_of_fences(PastedLines lines) {
  auto opener = std::find_if(lines.begin(), lines.end(), is_fence);
  if (opener == lines.end()) {
    keep_code_of_block(lines);
    return;
  }
  // The selection started inside the block.
  if (opener->marker().size() == 3 && std::none_of(opener + 1, lines.end(), [](const auto& line) {
        return !trimmed(line.text).empty();
      })) {
    opener->text = {};
    keep_code_of_block(lines);
    return;
  }
  auto prose = lines.begin();
  for (; opener != lines.end(); opener = std::find_if(prose, lines.end(), is_fence)) {
    leave_out_all({prose, opener});
    const auto closer = std::find_if(opener + 1, lines.end(), is_fence);
    const PastedLines block(opener + 1, closer);
    const std::string language = lower_case(trimmed(opener->marker().substr(3)));
    if (language.empty() || language.find("py") != std::string::npos ||
        std::any_of(block.begin(), block.end(),
                    [](const PastedLine& line) { return prompt_size(line.marker()) > 0; })) {
      keep_code_of_block(block);
    } else {
      leave_out_all(block);
    }
    opener->text = {};
    prose = closer;
    if (closer != lines.end()) {
      (prose++)->text = {};
    }
  }
  leave_out_all({prose, lines.end()});
}

struct Lookalike {
  std::string_view pasted;
  std::string_view meant;
};

constexpr auto kLookalikes = std::to_array<Lookalike>({{"\u00a0", " "},
                                                       {"\u200b", ""},
                                                       {"\u2018", "'"},
                                                       {"\u2019", "'"},
                                                       {"\u201c", "\""},
                                                       {"\u201d", "\""},
                                                       {"\u2013", "-"},
                                                       {"\u2212", "-"},
                                                       {"\u2026", "..."}});

/// Strings and comments keep theirs.
std::string without_lookalikes(std::string_view text) {
  std::string plain;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    std::size_t next = after_letter(text, at);
    if (letter == '#') {
      next = text.find('\n', at);
    } else if (letter == '"' || letter == '\'') {
      next = end_of_string(text, at);
      next = next == std::string_view::npos ? text.find('\n', at) : next;
    } else if (static_cast<unsigned char>(letter) >= 0x80) {
      for (const Lookalike& lookalike : kLookalikes) {
        if (text.substr(at).starts_with(lookalike.pasted)) {
          plain.append(text.substr(copied, at - copied)).append(lookalike.meant);
          copied = next = at + lookalike.pasted.size();
        }
      }
    }
    at = next;
  }
  return plain.append(text.substr(copied));
}

}  // namespace

std::int64_t keep_only_code(std::string& text) {
  const std::string plain = without_lookalikes(text);
  std::vector<PastedLine> lines = split_lines(plain);
  keep_code_of_fences(lines);
  text.clear();
  for (const PastedLine& line : lines) {
    text.append(line.text).append(&line == &lines.back() ? "" : "\n");
  }
  return std::count_if(lines.begin(), lines.end(),
                       [](const PastedLine& line) { return line.is_left_out; });
}

}  // namespace tenspect::syntax
