#include "formats/json/json_collector.hpp"

#include <algorithm>
#include <array>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

constexpr Limit kJsonNameBytesLimit{"bytes of joined JSON names, beyond 8 times the file's size",
                                    64 * kMiB};

constexpr Limit kJsonMetadataLimit{"metadata values in a JSON file", 4'000'000};

MetadataValue metadata_of_token(std::string_view token) {
  const JsonToken kind = kind_of_token(token);
  if (token == "null") {
    return {};
  }
  if (kind == JsonToken::Bool) {
    return {token == "true"};
  }
  if (token.starts_with('"')) {
    return {std::string(token.substr(1, token.size() - 2))};
  }
  if (const auto integer = kind == JsonToken::Integer ? exact_integer(token) : std::nullopt) {
    const auto* narrow = std::get_if<std::int64_t>(&*integer);
    return narrow != nullptr ? MetadataValue{*narrow}
                             : MetadataValue{std::get<std::uint64_t>(*integer)};
  }
  std::array<std::byte, sizeof(double)> element{};
  if (kind != JsonToken::Integer && store_token(token, DType::Float64, element.data())) {
    return {load<double>(element.data())};
  }
  return {std::string(token)};  // Too large for any type, so the text is all that is exact.
}

bool holds_list_or_nan(const JsonNode& node) {
  if (node.numbers.starts_with('[')) {
    return !node.holds_only_nulls();
  }
  return non_finite_value(node.numbers) || is_non_finite_word(node.string) ||
         (node.kind == JsonKind::List && node.holds_quoted_numbers()) ||
         std::any_of(node.children.begin(), node.children.end(), holds_list_or_nan);
}

}  // namespace

JsonCollector::JsonCollector(const JsonText& text, JsonParser& parser, FileIndex& index)
    : text_(text), parser_(parser), index_(index) {}

std::string JsonCollector::name_under(std::string_view parent, std::string_view child) {
  name_bytes_ += std::ssize(parent);
  require_within(kJsonNameBytesLimit, name_bytes_ - 8 * (text_.end() - text_.begin()));
  return join_name(parent, child.empty() ? "\"\"" : child);
}

NumberArray JsonCollector::parse(const JsonNode& node, std::optional<DType> dtype) {
  return node.kind == JsonKind::Numbers
             ? noting_rounded(parse_numbers(text_, node.numbers, dtype, arena_))
             : parse(node.unquoted(), dtype);
}

NumberArray JsonCollector::parse(const std::string& numbers, std::optional<DType> dtype) {
  return noting_rounded(parse_numbers(JsonText(numbers), numbers, dtype, arena_));
}

NumberArray JsonCollector::noting_rounded(NumberArray array) {
  if (!array.rounded_integer.empty() && !noted_.contains(JsonNote::RoundedInteger)) {
    index_.skip({}, "the last digits of integers among floats", SkippedContent::Other);
    note_once(JsonNote::RoundedInteger,
              fmt::format("integers among floats, such as {}, were rounded to float64",
                          excerpt(array.rounded_integer)));
  }
  return array;
}

std::vector<std::int64_t> JsonCollector::integers(const JsonNode& node) {
  if (node.kind != JsonKind::Numbers && !node.holds_quoted_numbers()) {
    fail("\"{}\" must hold integers", node.key);
  }
  const std::string list = node.unquoted();
  std::vector<std::int64_t> values;
  for (const std::string_view entry : list.starts_with('[')
                                          ? JsonText(list).entries_of(list, kRankLimit)
                                          : std::vector<std::string_view>{list}) {
    const auto value = is_decimal(entry) ? exact_integer(entry) : std::nullopt;
    if (!value || !std::holds_alternative<std::int64_t>(*value)) {
      fail("\"{}\" must hold 64-bit integers, not {}", node.key, excerpt(entry));
    }
    values.push_back(std::get<std::int64_t>(*value));
  }
  return values;
}

std::int64_t JsonCollector::integer(const JsonNode& node) {
  if (node.kind == JsonKind::List || node.numbers.starts_with('[')) {
    fail("\"{}\" must be one integer, not a list", node.key);
  }
  return integers(node).front();
}

void JsonCollector::add_tensor(const std::string& name, TensorDescriptor descriptor) {
  ++tensor_count_;
  if (name.empty()) {
    index_.add_unnamed(std::move(descriptor));
  } else {
    index_.add(name, std::move(descriptor));
  }
}

void JsonCollector::add_nan(const std::string& name, const JsonNode& null) {
  ++tensor_count_;
  index_.add_numbers(name, describe_numbers(parse(null)));
  note_once(JsonNote::Null,
            fmt::format("null among numbers, as in \"{}\", is checked and compared as NaN",
                        excerpt(name)));
}

void JsonCollector::add_metadata(const std::string& name, const JsonNode& node) {
  if (!node.contains(JsonKind::Object)) {
    index_.add_metadata(name, metadata_of(node));
    return;
  }
  std::size_t position = 0;
  for (const JsonNode& child : node.children) {
    const bool has_key = node.kind == JsonKind::Object;
    add_metadata(name_under(name, has_key ? child.key : std::to_string(position++)), child);
  }
}

void JsonCollector::set_aside(const std::string& name, const JsonNode& node) {
  add_metadata(name, node);
  if (holds_list_or_nan(node)) {
    index_.skip(name, "its numbers are no tensor in this kind of JSON", SkippedContent::Numbers);
  }
}

void JsonCollector::set_others_aside(const std::string& name, const JsonNode& object,
                                     std::initializer_list<std::string_view> known) {
  for (const JsonNode& member : object.children) {
    if (std::find(known.begin(), known.end(), member.key) == known.end()) {
      set_aside(name_under(name, member.key), member);
    }
  }
}

void JsonCollector::note_once(JsonNote kind, std::string note) {
  if (noted_.insert(kind).second) {
    index_.add_note(std::move(note));
  }
}

MetadataValue JsonCollector::metadata_of(const JsonNode& node) {
  if (node.kind == JsonKind::Numbers) {
    return metadata_of(node.numbers, 0);
  }
  require_within(kJsonMetadataLimit, ++metadata_count_);
  if (node.kind == JsonKind::List) {
    MetadataValue::List list;
    for (const JsonNode& child : node.children) {
      list.push_back(metadata_of(child));
    }
    return {std::move(list)};
  }
  return node.kind == JsonKind::String ? MetadataValue{node.string} : MetadataValue{};
}

MetadataValue JsonCollector::metadata_of(std::string_view numbers, std::int64_t depth) {
  require_within(kJsonMetadataLimit, ++metadata_count_);
  if (!numbers.starts_with('[')) {
    return metadata_of_token(numbers);
  }
  require_within(kNestingLimit, depth + 1);
  MetadataValue::List list;
  for (const std::string_view entry : text_.entries_of(numbers, kJsonMetadataLimit)) {
    list.push_back(metadata_of(entry, depth + 1));
  }
  return {std::move(list)};
}

TensorDescriptor describe_numbers(NumberArray array) {
  return {.dtype = array.dtype,
          .layout = Layout::contiguous(std::move(array.shape)),
          .bytes = std::move(array.values.bytes),
          .dtype_basis = array.basis};
}

TensorDescriptor describe_unreadable(std::string dtype_name, Shape shape, std::string reason) {
  return {.layout = Layout::contiguous(std::move(shape)),
          .dtype_name = std::move(dtype_name),
          .unreadable_reason = std::move(reason)};
}

}  // namespace tenspect
