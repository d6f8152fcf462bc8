#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_items.hpp"
#include "formats/json/json_table.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/json_walk.hpp"
#include "formats/readers.hpp"
#include "formats/text/text_file.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kJsonSampleBytes = 4 * kKiB;

bool has_json_lines_extension(const Input& input) {
  return input.extension.starts_with(".jsonl") || input.extension.starts_with(".ndjson");
}

/// Whether a list or an object starts at `start`, going by what follows its bracket.
bool starts_json_container(const char* start) {
  if (*start != '{' && *start != '[') {
    return false;
  }
  const char* next = skip_json_space(start + 1);
  if (*start == '{') {
    return *next == '"' || *next == '}' || *next == '/';
  }
  return *next == '[' || *next == ']' || *next == '{' || *next == '"' ||
         kind_of_token(json_token_at(next)) != JsonToken::Invalid;
}

void require_end_of_json(const JsonCollector& collector) {
  if (!collector.parser().is_at_end()) {
    collector.text().fail_expecting(collector.parser().peek(), "nothing after the value");
  }
}

/// Whether the first line looks like one whole item, with more to come.
bool seems_json_lines(const Input& input) {
  constexpr std::int64_t kLongestFirstLineBytes = 64 * kKiB;
  if (has_json_lines_extension(input)) {
    return true;
  }
  const std::string sample = text_sample(*input.source, kLongestFirstLineBytes);
  const std::string_view text = trimmed(sample);
  const std::string_view line = trimmed(text.substr(0, text.find('\n')));
  return line.size() < text.size() &&
         (line.starts_with('{') ? line.ends_with('}')
                                : line.ends_with(']') && line.find('{') == std::string_view::npos);
}

/// What the file's items would be, if it has several.
JsonItems form_of_items(const Input& input) {
  const std::string sample = text_sample(*input.source, kJsonSampleBytes);
  const char* const start = skip_json_space(sample.c_str());
  return *start == '[' && *skip_json_space(start + 1) == '{' && !has_json_lines_extension(input)
             ? JsonItems::List
             : JsonItems::Lines;
}

/// The mean of the first items; 0 if the file does not start with a whole item and more.
std::int64_t tensors_in_each_item(const Input& input, JsonItems items) {
  const std::string sample = text_sample(*input.source, 256 * kKiB);
  const JsonText text(sample);
  JsonParser parser(text);
  FileIndex index(input.path, {}, 0);
  JsonCollector collector(text, parser, index);
  JsonWalk walk(collector, JsonNulls::MayBeNan);
  std::int64_t count = 0;
  try {
    for (; count < kSampledJsonItems; ++count) {
      const bool has_more = items == JsonItems::Lines || parser.skip(count == 0 ? '[' : ',');
      const JsonNode item = parser.next_value();
      if (!has_more || parser.is_at_end() || has_binary_tail(item)) {
        break;
      }
      walk.add_item(item, input.options.json_lists);
    }
  } catch (const Error& error) {
    // The sample ends within an item. A true fault is found again when the file is read.
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
  }
  walk.finish();
  return count == 0 ? 0 : std::max<std::int64_t>(collector.tensor_count() / count, 1);
}

/// Reads the entries one by one, so that a long list is never in memory as a tree.
void read_json_item_list(JsonCollector& collector, JsonLists lists) {
  JsonParser& parser = collector.parser();
  JsonWalk items(collector, JsonNulls::MayBeNan);
  parser.skip('[');
  do {
    items.add_item(parser.next_value(), lists);
  } while (parser.skip(','));
  if (!parser.skip(']')) {
    collector.text().fail_expecting(parser.peek(), "',' or ']'");
  }
  require_end_of_json(collector);
  items.finish();
}

void read_json_lines(JsonCollector& collector, const JsonNode& first, JsonLists lists) {
  JsonParser& parser = collector.parser();
  JsonWalk items(collector, JsonNulls::MayBeNan);
  collector.index().set_format("jsonl");
  items.add_item(first, lists);
  while (!parser.is_at_end()) {
    if (!parser.is_at_line_end()) {
      collector.text().fail_expecting(parser.peek(), "nothing after the value on its line");
    }
    items.add_item(parser.next_value(), lists);
  }
  items.finish();
}

bool is_list_of_objects(const JsonNode& node) {
  return node.kind == JsonKind::List &&
         std::all_of(node.children.begin(), node.children.end(),
                     [](const JsonNode& child) { return child.kind == JsonKind::Object; });
}

/// Each entry of `list` is an item.
void read_json_entries(JsonCollector& collector, const JsonNode& list, JsonLists lists) {
  JsonWalk items(collector, JsonNulls::MayBeNan);
  for (const JsonNode& entry : entries_of(collector.text(), list)) {
    items.add_item(entry, lists);
  }
  collector.index().set_item_count(0);
  items.finish();
}

/// Whether the file is a config, a tokenizer or a Trainer's state, by its name or by a key that the
/// Hugging Face libraries write. Python writes those, and spells NaN out.
bool holds_settings(const Input& input, const JsonNode& top) {
  const std::string stem = lower_case(stem_of(input.path));
  return stem.starts_with("config") || stem.ends_with("config") ||
         top.find_given({"transformers_version", "_diffusers_version", "added_tokens",
                         "log_history"}) != nullptr;
}

}  // namespace

bool is_json(const Input& input) {
  const std::string sample = text_sample(*input.source, kJsonSampleBytes);
  const char* start = skip_json_space(sample.c_str());
  if (starts_json_container(start)) {
    // Binary data may follow the JSON, in a Triton body.
    return !has_binary_bytes(std::string_view(sample).substr(0, sample.find_first_of("]}")));
  }
  // A bare number is delimited text as well, so the name decides.
  const std::string_view token = json_token_at(start);
  const std::string_view rest =
      std::string_view(sample).substr(start - sample.data() + token.size());
  if (kind_of_token(token) == JsonToken::Invalid) {
    return false;
  }
  if (input.extension.starts_with(".json") || has_json_lines_extension(input)) {
    return trimmed(rest.substr(0, rest.find('\n'))).empty();
  }
  return input.extension.empty() && trimmed(rest).empty() &&
         input.source->size_bytes() <= kJsonSampleBytes;
}

void read_json(const Input& input, FileIndex& index) {
  const JsonLists lists = input.options.json_lists;
  const Source& source = *input.source;
  ReadPlan reads;
  source.prefetch(0, source.size_bytes(), reads);
  const JsonItems items = form_of_items(input);
  if (input.options.item_form == ItemForm::Tabled && lists == JsonLists::OneTensor &&
      (items == JsonItems::List || seems_json_lines(input)) &&
      read_json_table(input, items, index)) {
    return;
  }
  // Before the text takes its memory. A tensor takes at least two bytes of it.
  if (source.size_bytes() > 2 * kTensorCountLimit.maximum) {
    if (const std::int64_t each = tensors_in_each_item(input, items); each > 0) {
      const bool is_list = items == JsonItems::List;
      require_few_enough_items(
          count_items(source, items), is_list ? "item" : "line", each,
          fmt::format("check and stack take any number of plain items, and stack makes one tensor "
                      "of each field; or {}",
                      is_list ? "split the list" : "cut the file up with split -l"));
    }
  }
  const TextFile file(source);
  const JsonText text(file.text());
  JsonParser parser(text);
  JsonCollector collector(text, parser, index);
  if (parser.is_at_end()) {
    fail("is empty");
  }
  const bool is_list = *parser.peek() == '[';
  const bool is_named_lines = has_json_lines_extension(input);
  if (items == JsonItems::List) {
    read_json_item_list(collector, lists);
    return;
  }
  const JsonNode first = parser.next_value();
  // Plain JSON may go under the name of JSON Lines.
  const bool is_item_list = parser.is_at_end() && is_list_of_objects(first);
  if (!is_item_list && (is_named_lines || (!parser.is_at_end() && !has_binary_tail(first)))) {
    read_json_lines(collector, first, lists);
  } else if (is_item_list || (is_list && lists == JsonLists::Pairs)) {
    read_json_entries(collector, first, lists);
  } else {
    JsonWalk walk(collector, holds_settings(input, first) ? JsonNulls::Unset : JsonNulls::MayBeNan);
    walk.add({}, first);
    walk.finish();
    require_end_of_json(collector);
  }
}

}  // namespace tenspect
