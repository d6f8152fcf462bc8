#include "formats/json/json_table.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/checked.hpp"
#include "base/names.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_line_scanner.hpp"
#include "formats/text/text_file.hpp"
#include "io/spill.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// A run's text and its values, at 8 bytes each, stay in the second-level cache.
constexpr std::int64_t kLineRunBytes = 256 * kKiB;
/// What is read past a run at first, to find the end of its last line.
constexpr std::int64_t kLineTailBytes = 4 * kKiB;
constexpr std::int64_t kLineRunsAtOnce = 256;

/// The lines that start in run `number` of `source`.
ScannedLines scan_run(const Source& source, std::int64_t number,
                      const std::set<std::string>& unsettled_fields,
                      const std::shared_ptr<const Provenance>& provenance) {
  // A line starts after a newline, so each run begins and ends a byte early.
  const std::int64_t offset = std::max<std::int64_t>(number * kLineRunBytes - 1, 0);
  const auto last = static_cast<std::size_t>((number + 1) * kLineRunBytes - 1 - offset);
  std::string text;
  const auto read_more = [&](std::int64_t size_bytes) {
    const std::int64_t done = std::ssize(text);
    text.resize(std::min(done + size_bytes, source.size_bytes() - offset));
    source.read(offset + done, std::as_writable_bytes(std::span(text).subspan(done)));
    return std::ssize(text) > done;
  };
  read_more(kLineRunBytes + kLineTailBytes);
  const std::size_t start = number > 0 ? text.find('\n') : text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  if (start >= last) {
    return {};
  }
  std::size_t end = text.find('\n', last);
  for (std::size_t searched = text.size(); end == std::string::npos && read_more(std::ssize(text));
       searched = text.size()) {
    end = text.find('\n', searched);
  }
  text.resize(std::min(end, text.size()));
  ScannedLines lines =
      scan_json_lines(std::string_view(text).substr(start), unsettled_fields, provenance);
  for (LeftLine& line : lines.left_lines) {
    line.offset_bytes += offset + static_cast<std::int64_t>(start);
  }
  return lines;
}

/// Each line that is not plain has its tensors named.
void require_few_left_lines(std::span<const LeftLine> lines, std::int64_t tensors_each) {
  if (!lines.empty()) {
    require_few_enough_items(
        std::ssize(lines), "line", tensors_each,
        fmt::format(
            "they are not plain: item {}, for one, has a ragged or mixed list, a tensor's "
            "keys, or a null or text that may stand for numbers; cut the file up with split -l",
            lines.front().item));
  }
}

ScannedLines scan_source(const Input& input, const std::set<std::string>& unsettled_fields) {
  const Source& source = *input.source;
  const auto provenance =
      std::make_shared<const Provenance>(Provenance{input.path, {}, {}, DTypeBasis::Inferred});
  ScannedLines all;
  std::unordered_map<std::string, std::size_t> positions;
  std::int64_t block_count = 0;
  const auto append = [&](ScannedLines&& run) {
    for (ScannedField& part : run.fields) {
      const auto [position, is_new] = positions.try_emplace(part.name, all.fields.size());
      ScannedField& field =
          is_new ? all.fields.emplace_back(ScannedField{part.name}) : all.fields[position->second];
      field.use.add(part.use);
      field.has_strings |= part.has_strings;
      for (const auto blocks :
           {&ScannedField::numbers, &ScannedField::nulls, &ScannedField::empty_lists}) {
        for (ItemBlock& block : part.*blocks) {
          block.shift(all.item_count);
          (field.*blocks).push_back(std::move(block));
          ++block_count;
        }
      }
    }
    for (const LeftLine& line : run.left_lines) {
      all.left_lines.push_back({all.item_count + line.item, line.offset_bytes});
    }
    all.item_count += run.item_count;
    require_few_left_lines(all.left_lines, 1);
    require_within(kTensorCountLimit, std::max(block_count, std::ssize(all.fields)));
    require_within(kItemLimit, static_cast<std::int64_t>(all.item_count));
  };
  map_then_fold(
      divide_rounding_up(source.size_bytes(), kLineRunBytes),
      [&](std::int64_t number) { return scan_run(source, number, unsettled_fields, provenance); },
      append, source.access() == Access::Sequential ? 1 : kAllWorkers, kLineRunsAtOnce);
  return all;
}

/// False if a line is not one whole value.
bool walk_left_lines(JsonCollector& collector, JsonWalk& walk, std::span<const LeftLine> lines,
                     const Source& source) {
  JsonParser& parser = collector.parser();
  for (const LeftLine& line : lines) {
    // Counted from the end, as the text has no byte-order mark.
    const char* const start = collector.text().end() - (source.size_bytes() - line.offset_bytes);
    parser.seek(start);
    const JsonNode item = parser.next_value();
    if (parser.peek() != skip_json_space(std::find(start, collector.text().end(), '\n')) ||
        has_binary_tail(item)) {
      return false;
    }
    walk.add(std::to_string(line.item), item);
    if (const std::int64_t count = &line - lines.data() + 1; count == kSampledJsonItems) {
      require_few_left_lines(lines, collector.tensor_count() / count);
    }
  }
  return true;
}

/// Whether the text and the nulls that the scanner dropped need no more than dropping. If not,
/// `JsonWalk` must see each of them.
bool is_settled(const ScannedField& field, const JsonFieldUse& use) {
  return !(field.has_strings && use.has_doubtful_text()) &&
         (field.nulls.empty() || use.has_scalars || use.is_text());
}

void add_to_table(ScannedField field, const JsonFieldUse& use, ItemTable& table) {
  const bool has_undecided = !field.nulls.empty() || !field.empty_lists.empty();
  if (field.has_strings || (has_undecided && use.is_text())) {
    table.text_fields.push_back(field.name);
  }
  if (!use.is_text()) {
    std::ranges::move(field.nulls, std::back_inserter(field.numbers));
    std::ranges::move(field.empty_lists, std::back_inserter(field.numbers));
  }
  if (!field.numbers.empty()) {
    table.fields.push_back({std::move(field.name), std::move(field.numbers)});
  }
}

/// `item_count` is the number of lines that must not be blank, if that is known.
bool read_lines_table(const Input& input, std::optional<std::size_t> item_count, FileIndex& index) {
  // A second scan leaves the lines that the first could not settle.
  for (std::set<std::string> unsettled_fields;;) {
    ScannedLines lines = scan_source(input, unsettled_fields);
    if (lines.item_count < 2 || lines.item_count != item_count.value_or(lines.item_count)) {
      return false;
    }
    std::optional<TextFile> file;
    const JsonText text(lines.left_lines.empty() ? "" : file.emplace(*input.source).text());
    JsonParser parser(text);
    FileIndex attempt = index;
    JsonCollector collector(text, parser, attempt);
    JsonWalk walk(collector, JsonNulls::MayBeNan);
    if (!walk_left_lines(collector, walk, lines.left_lines, *input.source)) {
      return false;
    }
    const auto use_of = [&](const ScannedField& field) -> JsonFieldUse& {
      return walk.use_of(join_name("0", field.name));
    };
    for (const ScannedField& field : lines.fields) {
      use_of(field).add(field.use);
    }
    bool has_new_unsettled = false;
    for (const ScannedField& field : lines.fields) {
      has_new_unsettled |=
          !is_settled(field, use_of(field)) && unsettled_fields.insert(field.name).second;
    }
    if (has_new_unsettled) {
      continue;
    }
    walk.finish();
    const auto table = std::make_shared<ItemTable>();
    for (ScannedField& field : lines.fields) {
      const JsonFieldUse& use = use_of(field);
      add_to_table(std::move(field), use, *table);
    }
    attempt.add_table(table);
    attempt.set_item_count(lines.item_count);
    attempt.set_format(item_count ? "json" : "jsonl");
    index = std::move(attempt);
    return true;
  }
}

}  // namespace

bool read_json_table(const Input& input, JsonItems items, FileIndex& index) {
  if (items == JsonItems::Lines) {
    return read_lines_table(input, std::nullopt, index);
  }
  Spill spill(input.source->size_bytes());
  const std::int64_t count =
      list_as_lines(*input.source, [&](std::string_view text) { spill.append(bytes_of(text)); });
  try {
    // An empty entry, as after a trailing comma, gives a blank line and so an item too few.
    return count > 1 && read_lines_table(make_input(input.path, std::move(spill).finish_passing()),
                                         count, index);
  } catch (const Error& error) {
    // The general parser finds the fault again, at its place in the file.
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return false;
  }
}

}  // namespace tenspect
