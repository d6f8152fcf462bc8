#include "formats/json/json_collector.hpp"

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

}  // namespace

JsonCollector::JsonCollector(const JsonText& text, JsonParser& parser, FileIndex& index)
    : text_(text), parser_(parser), index_(index) {}

std::string JsonCollector::name_under(std::string_view parent, std::string_view child) {
  name_bytes_ += std::ssize(parent);
  require_within(kJsonNameBytesLimit, name_bytes_ - 8 * (text_.end() - text_.begin()));
  return join_name(parent, child.empty() ? "\"\"" : child);
}

NumberArray JsonCollector::parse(const JsonText& text, std::string_view numbers,
                                 std::optional<DType> dtype, BarePoint bare_point) {
  NumberArray array = parse_numbers(text, numbers, dtype, arena_, bare_point);
  if (!array.rounded_integer.empty()) {
    note_once(JsonNote::RoundedInteger,
              fmt::format("integers among floats, such as {}, were rounded to float64",
                          excerpt(array.rounded_integer)));
  }
  return array;
}

std::vector<std::int64_t> JsonCollector::integers(const JsonNode& node) {
  if (node.kind != JsonKind::Numbers) {
    fail("\"{}\" must hold integers, with no quotes around them", node.key);
  }
  const bool is_list = node.numbers.starts_with('[');
  std::vector<std::int64_t> values;
  for (const std::string_view entry :
       is_list ? text_.entries_of(node.numbers, kRankLimit) : std::vector{node.numbers}) {
    const auto value = is_decimal(entry) ? exact_integer(entry) : std::nullopt;
    if (!value || !std::holds_alternative<std::int64_t>(*value)) {
      fail("\"{}\" must hold 64-bit integers, not {}", node.key, excerpt(entry));
    }
    values.push_back(std::get<std::int64_t>(*value));
  }
  return values;
}

std::int64_t JsonCollector::integer(const JsonNode& node) {
  if (node.numbers.starts_with('[')) {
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

std::optional<TensorDescriptor> describe_strings(std::string_view dtype_name, const Shape& shape) {
  const std::string name = lower_case(dtype_name);
  if (name != "string" && name != "str" && name != "bytes" && name != "object") {
    return std::nullopt;
  }
  return describe_unreadable("string", shape, std::string(kStringsReason));
}

}  // namespace tenspect
