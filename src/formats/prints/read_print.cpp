#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"
#include "formats/numpy/saves.hpp"
#include "formats/prints/print_forms.hpp"
#include "formats/prints/prose.hpp"
#include "formats/readers.hpp"
#include "formats/text/text_file.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr Limit kPrintCountLimit{"pasted prints in a file", 200'000};
/// Holds the start of a log, or PyTorch's longest print with no ellipsis.
constexpr std::int64_t kPrintSampleBytes = 16 * kKiB;

/// Whether JSON's reader would take a list of numbers, or call it damaged JSON.
bool is_written_as_json(std::string_view list) {
  if (list.starts_with('{') || list.find("...") != std::string_view::npos) {
    return false;
  }
  DigitTally digits;
  bool follows_item = false;
  for (PrintCursor cursor(list); cursor.skip_space(), !cursor.rest().empty();) {
    const std::size_t start = cursor.position();
    const char next = cursor.peek();
    const bool is_number = cursor.take_number(digits).has_value();
    if ((follows_item && (is_number || next == '[')) ||
        (is_number &&
         kind_of_token(list.substr(start, cursor.position() - start)) == JsonToken::Invalid)) {
      return false;
    }
    cursor.advance(is_number || !cursor.take_name().empty() ? 0 : 1);
    follows_item = is_number || next == ']';
  }
  return true;
}

/// A browser or a word processor puts no-break spaces and true minus signs into what is copied, and
/// a logger its colours.
std::string in_ascii_marks(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (PrintCursor cursor(text); !cursor.rest().empty();) {
    if (cursor.take("\xc2\xa0")) {
      plain += ' ';
    } else if (cursor.take("\xe2\x88\x92")) {
      plain += '-';
    } else if (cursor.take("\x1b[")) {
      cursor.skip_any_of("0123456789;");
      // Any other sequence may move the cursor, and stays to be refused.
      plain += cursor.take("m") || cursor.rest().empty() ? "" : "\x1b";
    } else {
      const std::string_view rest = cursor.rest();
      const std::string_view run = rest.substr(0, rest.find_first_of("\xc2\xe2\x1b", 1));
      plain += run;
      cursor.advance(run.size());
    }
  }
  return plain;
}

/// Finds the prints in text, and accounts for what lies between them.
class PrintFinder {
 public:
  explicit PrintFinder(std::string_view text) : cursor_(text) {}

  /// Throws `Error` at a malformed print. What was found up to there still counts.
  void scan() {
    for (bool is_line_start = true; !cursor_.rest().empty();) {
      const std::size_t start = cursor_.position();
      const char next = cursor_.peek();
      if (is_line_start) {
        cursor_.note_line_mark();
      }
      if (std::optional<std::string> asked =
              is_line_start ? take_code_line(cursor_) : std::nullopt) {
        end_prose(start);
        asked_ = *std::move(asked);
      } else if (is_name_character(next)) {
        scan_after_name(cursor_.take_name(), start);
      } else if ((next != '[' && next != '{') || !scan_bracket(start)) {
        cursor_.advance();
      }
      is_line_start = next == '\n' || next == '\r';
    }
    end_prose(cursor_.position());
  }

  /// Whether the text is better read as prints than as a table, JSON or nothing. `is_cut` says that
  /// `scan` threw.
  [[nodiscard]] bool is_convinced(bool may_be_json, bool is_cut) const {
    const std::string_view text = cursor_.text();
    const std::size_t open_bytes = is_cut ? text.size() - list_start_ : 0;
    if (strays_.count_in_rows > std::max<std::int64_t>(value_count_, is_cut ? 1 : 0)) {
      return false;
    }
    if (has_call_ || element_count_ > 1) {
      return true;
    }
    if (may_be_json) {
      return has_other_list_ || (is_cut && !is_written_as_json(text.substr(list_start_)));
    }
    // A table's title may have a list, and so may a sentence.
    const std::string_view open_list = text.substr(list_start_, open_bytes);
    const std::size_t last_close = std::min(open_list.find_last_of("]}"), open_bytes);
    return 4 * (printed_bytes_ + last_close) >= text.size() && !text.empty();
  }

  void add_to(FileIndex& index) && {
    if (element_count_ > 0 && strays_.ellipsis_position) {
      PrintCursor(cursor_.text(), *strays_.ellipsis_position).refuse_ellipsis();
    }
    for (const auto& [name, indexed] : indexed_) {
      tensors_[indexed.place] = indexed.elements.finish(name);
    }
    if (tensors_.empty()) {
      fail("no printed tensor is found in it");
    }
    // A C buffer has no shape, so `diff` lends it one.
    if (std::ssize(indexed_) + brace_count_ == std::ssize(tensors_)) {
      index.set_format("c-print");
    }
    Saves saves(index, {});
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const PrintedTensor tensor = std::move(tensors_[i]);
      if (tensors_.size() == 1) {
        index.add_unnamed(describe_printed(tensor));
      } else {
        saves.add(tensor.label.empty() ? std::to_string(i) : tensor.label,
                  describe_printed(tensor));
      }
    }
    if (strays_.number_position) {
      index.skip({},
                 fmt::format("skipped {} outside the printed tensors, the first on line {} (start "
                             "such a line with #)",
                             count_text(strays_.count, "number"),
                             PrintCursor(cursor_.text(), *strays_.number_position).line()),
                 SkippedContent::Numbers);
    }
  }

 private:
  struct Indexed {
    /// In `tensors_`.
    std::size_t place = 0;
    IndexedElements elements;
  };

  /// The end of the prose before `position`, which is all that a label needs.
  [[nodiscard]] std::string_view prose_before(std::size_t position) const {
    const std::size_t size = std::min<std::size_t>(position - prose_start_, kKiB);
    return cursor_.text().substr(position - size, size);
  }

  /// The prose ends at `end`, and starts again at the cursor.
  void end_prose(std::size_t end) {
    strays_.add(PrintCursor(cursor_.text().substr(0, end), prose_start_));
    prose_start_ = cursor_.position();
  }

  void add(PrintedTensor tensor, std::size_t start) {
    require_within(kPrintCountLimit, std::ssize(tensors_) + 1);
    tensor.label = label_of_print(prose_before(start));
    if (tensor.label.empty() || tensor.label.starts_with('$')) {
      tensor.label = asked_;
    }
    asked_.clear();
    value_count_ += std::ssize(tensor.values);
    printed_bytes_ += cursor_.position() - start;
    tensors_.push_back(std::move(tensor));
    end_prose(start);
  }

  void scan_after_name(std::string_view name, std::size_t start) {
    if (cursor_.peek() != '(' && cursor_.peek() != '[') {
      return;
    }
    // IPython's prompt.
    const bool is_prompt = name == "Out" && cursor_.rest().substr(0, 8).find("]:") != name.npos;
    if (!is_prompt && scan_element(name, start)) {
      return;
    }
    const bool had_call = std::exchange(has_call_, true);  // In case it is malformed.
    if (std::optional<PrintedTensor> tensor = parse_printed_call(name, cursor_)) {
      add(*std::move(tensor), start);
      return;
    }
    has_call_ = had_call;
    cursor_.skip_any_of("[");  // A subscript.
  }

  bool scan_element(std::string_view name, std::size_t start) {
    const std::optional<Index> index = IndexedElements::take_subscript(cursor_);
    if (!index) {
      return false;
    }
    ++element_count_;
    ++value_count_;
    auto found = indexed_.find(name);
    if (found == indexed_.end()) {
      require_within(kPrintCountLimit, std::ssize(tensors_) + 1);
      found = indexed_.emplace(name, Indexed{tensors_.size()}).first;
      tensors_.emplace_back();
    }
    found->second.elements.add(*index, cursor_);
    printed_bytes_ += cursor_.position() - start;
    end_prose(start);
    return true;
  }

  bool scan_bracket(std::size_t start) {
    if (std::optional<LibtorchPrint> print = parse_libtorch_print(cursor_, prose_start_)) {
      add(std::move(print->tensor), print->start);
      return true;
    }
    const std::string_view before = prose_before(start);
    if (before.ends_with(']') || scan_element({}, start)) {
      return !before.ends_with(']');
    }
    if (!starts_printed_list(cursor_)) {
      return false;
    }
    list_start_ = start;
    PrintedTensor tensor = parse_printed_list(cursor_);
    const std::string_view list = cursor_.text().substr(start, cursor_.position() - start);
    const bool is_integers = list.find_first_not_of("[]{}0123456789-, ") == std::string_view::npos;
    // A log's "[3]" or "[0.25]" comes before its message.
    const bool is_prefix = list[0] == '[' && tensor.shape == Shape{1} &&
                           !cursor_.is_at_line_end() &&
                           (before.empty() ? start == 0 : before.ends_with('\n'));
    if (is_prefix || (is_integers && introduces_shape(before))) {
      return true;
    }
    // C lets one list fill several axes.
    if (const Shape declared = list[0] == '{' ? declared_shape(before) : Shape{};
        !declared.empty() && std::ranges::count(declared, -1) == 0) {
      if (element_count_of(declared) != std::ssize(tensor.values)) {
        cursor_.refuse(fmt::format("the array is declared as {}, and has {}", list_text(declared),
                                   count_text(std::ssize(tensor.values), "value")));
      }
      tensor.shape = declared;
    }
    brace_count_ += list[0] == '{' ? 1 : 0;
    has_other_list_ = has_other_list_ || !is_written_as_json(list.substr(0, kPrintSampleBytes));
    add(std::move(tensor), start);
    return true;
  }

  PrintCursor cursor_;
  std::size_t prose_start_ = 0;
  /// The name that the last prompt asked to see.
  std::string asked_;
  std::vector<PrintedTensor> tensors_;
  std::map<std::string, Indexed, std::less<>> indexed_;
  std::int64_t brace_count_ = 0;
  StrayNumbers strays_;

  // The evidence for `is_convinced`.
  std::int64_t value_count_ = 0;
  std::int64_t element_count_ = 0;
  std::size_t printed_bytes_ = 0;
  std::size_t list_start_ = 0;
  bool has_call_ = false;
  /// One that is not JSON.
  bool has_other_list_ = false;
};

}  // namespace

bool is_print(const Input& input) {
  // A cell of a table or a string of JSON may hold a print, and YAML gives a list's shape
  // elsewhere.
  if (matches_one_of(".csv .tsv .json .jsonl .ndjson .yml .yaml", input.extension) ||
      has_binary_bytes(in_ascii_marks(input.head))) {
    return false;
  }
  const std::string sample = in_ascii_marks(text_sample(*input.source, kPrintSampleBytes));
  const bool may_be_json = is_json(input);
  if (has_binary_bytes(sample) || (may_be_json && sample.find('"') != std::string::npos)) {
    return false;
  }
  // libtorch names itself only after the values.
  const std::int64_t size_bytes = input.source->size_bytes();
  if (has_libtorch_footer(sample) ||
      (size_bytes > kPrintSampleBytes &&
       has_libtorch_footer(input.source->read_string(size_bytes - kKiB, kKiB)))) {
    return true;
  }
  if (sample.find_first_of("([{") == std::string::npos) {
    return false;
  }
  PrintFinder finder(sample);
  try {
    finder.scan();
  } catch (const Error&) {
    return finder.is_convinced(may_be_json, true);
  }
  return finder.is_convinced(may_be_json, false);
}

void read_print(const Input& input, FileIndex& index) {
  const std::string text = in_ascii_marks(text_sample(*input.source, input.source->size_bytes()));
  require_text(std::string_view(text).substr(0, 4));
  PrintFinder finder(text);
  finder.scan();
  std::move(finder).add_to(index);
}

}  // namespace tenspect
