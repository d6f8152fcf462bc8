#include "formats/json/json_walk.hpp"

#include <algorithm>
#include <array>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/delimited/cell.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/stated_tensor.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

constexpr std::array kJsonDialects{
    read_tensor_object,    read_opencv_matrix,      read_kserve_tensor,
    read_kserve_body,      read_burn_tensor_data,   read_burn_json_record,
    read_polygraphy_array, read_polygraphy_results, read_shaped_values};

/// Stands for any index in the name of a field.
constexpr char kAnyIndex = '\0';

std::string field_name_of(std::string_view name) {
  std::string field;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, name.find('.'));
    const bool is_index = !part.empty() && std::all_of(part.begin(), part.end(), is_decimal_digit);
    field.append(is_index ? std::string_view(&kAnyIndex, 1) : part).push_back('.');
    name.remove_prefix(std::min(part.size() + 1, name.size()));
  }
  return field;
}

/// Protobuf's JSON has type codes and sizes where its values seem to be. Empty for other objects.
std::string_view protobuf_message_in(const JsonNode& object) {
  const auto has = [&](std::initializer_list<std::string_view> keys) {
    const JsonNode* member = object.find_given(keys);
    return member != nullptr && member->kind != JsonKind::Object;
  };
  if (has({"ir_version", "irVersion"}) && object.find("graph", JsonKind::Object) != nullptr) {
    return "an ONNX model in JSON, which is not read (save it as .onnx)";
  }
  if (has({"data_type", "dataType"}) &&
      has({"raw_data", "rawData", "float_data", "floatData", "double_data", "doubleData",
           "int32_data", "int32Data", "int64_data", "int64Data", "uint64_data", "uint64Data",
           "external_data", "externalData"})) {
    return "an ONNX tensor in JSON, which is not read (save it as .pb)";
  }
  if (has({"dtype"}) && object.find("dtype")->string.starts_with("DT_")) {
    return "a TensorFlow TensorProto in JSON, which is not read (save tf.make_ndarray of it)";
  }
  return {};
}

/// What only the top of a file can hold.
bool add_top_member(JsonCollector& collector, const JsonNode& member) {
  if (member.key == kJsonMetadataKey && member.kind == JsonKind::Object) {
    collector.add_metadata({}, member);
    return true;
  }
  return (member.key == "instances" || member.key == "predictions") &&
         member.kind == JsonKind::List && read_serving_rows(collector, member.key, member);
}

/// As `str` or `join` gives for numbers: "[1, 2]", "0.5 nan", "(1+2j)", "tensor(0.5, grad_fn=...)".
bool is_printed_numbers(std::string_view text) {
  const std::size_t call_end = text.find('(');
  const std::string_view callee = text.substr(0, call_end);
  if (call_end != std::string_view::npos && text.ends_with(')') &&
      (callee == "tensor" || callee == "array" || callee.starts_with("np.float"))) {
    return true;
  }
  // Bare integers are more often a label, such as "1, 2" or "(1)".
  bool has_values = false;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find_first_of("[](), \t\n", at), text.size());
    const std::string_view word = text.substr(at, end - at);
    const CellKind kind = word == "..." ? CellKind::Empty : kind_of_cell(word);
    if (kind != CellKind::Empty && kind < CellKind::Integer) {
      return false;
    }
    has_values |= kind > CellKind::Integer || (kind == CellKind::Integer && text.starts_with('['));
  }
  return has_values;
}

/// Under the keys that OpenAI's API, Plotly and others use for an array's bytes.
bool is_encoded_array(const JsonNode& node) {
  constexpr std::size_t kLongestWordBytes = 20;  // A word such as "training" is base64 too.
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"embedding", "b64", "bdata", "data", "values", "buffer", "__ndarray__", "__numpy__"});
  return std::find(kKeys.begin(), kKeys.end(), node.key) != kKeys.end() &&
         node.string.size() % 4 == 0 &&
         (node.string.size() > kLongestWordBytes || node.string.ends_with('=')) &&
         decoded_base64(node.string);
}

}  // namespace

DialectKey dialect_of_key(std::string_view key) {
  // Each of `kJsonDialects` and of protobuf's messages needs one of these, or "data" alone.
  static const std::vector<std::string_view> telling = words_of(
      "shape dims dim dtype type_id datatype float polygraphy_class ir_version irVersion data_type "
      "dataType raw_input_contents rawInputContents raw_output_contents rawOutputContents");
  if (std::ranges::find(telling, key) != telling.end() || key.starts_with("__polygraphy_")) {
    return DialectKey::Telling;
  }
  if (key == "strides" || key == "offset" || key == "location" || key == "name") {
    return DialectKey::OfTensor;
  }
  return key == "data" ? DialectKey::Data : DialectKey::None;
}

void JsonFieldUse::add(const JsonFieldUse& other) {
  has_scalars |= other.has_scalars;
  has_arrays |= other.has_arrays;
  has_text |= other.has_text;
  looks_numeric |= other.looks_numeric;
}

JsonTextKind kind_of_text(const JsonNode& node) {
  if (is_encoded_array(node)) {
    return JsonTextKind::Base64Array;
  }
  if (!node.holds_quoted_numbers() && !is_printed_numbers(node.string)) {
    return JsonTextKind::Words;
  }
  const bool is_label = (node.kind == JsonKind::String && is_written_as_integer(node.string)) ||
                        sense_of_field(node.key) == FieldSense::Text;
  return is_label ? JsonTextKind::Label : JsonTextKind::QuotedNumbers;
}

std::vector<JsonNode> entries_of(const JsonText& text, const JsonNode& list) {
  std::vector<JsonNode> entries = list.children;
  if (list.numbers.starts_with('[')) {
    for (const std::string_view entry : text.entries_of(list.numbers, kTensorCountLimit)) {
      entries.push_back({.kind = JsonKind::Numbers, .numbers = entry});
    }
  }
  return entries;
}

JsonWalk::Field& JsonWalk::field_of(const std::string& name) {
  return fields_[field_name_of(name)];
}

void JsonWalk::add(const std::string& name, const JsonNode& node) {
  if (node.kind == JsonKind::Object) {
    add_object(name, node);
  } else if (node.kind == JsonKind::List) {
    add_list(name, node);
  } else if (name.empty() && node.kind != JsonKind::Numbers && !is_non_finite_word(node.string)) {
    fail("holds only {}, and no numbers", node.kind == JsonKind::Null ? "null" : "a JSON string");
  } else if (node.holds_only_nulls() || is_non_finite_word(node.string)) {
    if (field_name_of(name).find(kAnyIndex) == std::string::npos) {
      add_undecided(name, node);  // Its field has no other value.
    } else {
      undecided_.emplace_back(name, node);
    }
  } else if (node.kind == JsonKind::Numbers) {
    Field& field = field_of(name);
    (node.numbers.starts_with('[') ? field.has_arrays : field.has_scalars) = true;
    add_numbers(name, node);
  } else {
    add_text(name, node);
  }
}

void JsonWalk::add_item(const JsonNode& item, JsonLists lists) {
  const std::string name = std::to_string(item_count_++);
  if (lists != JsonLists::Pairs || item.kind == JsonKind::Object) {
    add(name, item);
    return;
  }
  const Hint drop_pairs{"drop {}", {{"pairs", ""}}};
  if (item.kind != JsonKind::List && !item.numbers.starts_with('[')) {
    fail(ErrorKind::BadInput, drop_pairs, "item {} is not an [input, target] list", name);
  }
  const std::vector<JsonNode> sides = entries_of(collector_.text(), item);
  if (sides.size() != 2) {
    fail(ErrorKind::BadInput, drop_pairs,
         "item {} has length {}, but an [input, target] pair has 2", name, sides.size());
  }
  add(name + ".input", sides[0]);
  add(name + ".target", sides[1]);
}

void JsonWalk::add_numbers(const std::string& name, const JsonNode& node) {
  try {
    collector_.add_tensor(name, describe_numbers(collector_.parse(node)));
  } catch (const RaggedList& ragged) {
    // A whole file or item is meant as one tensor, or as a pair.
    if (std::all_of(name.begin(), name.end(), is_decimal_digit)) {
      throw with_context(ragged, {}, name);
    }
    collector_.note_once(JsonNote::RaggedList, fmt::format("{}: each entry is a tensor in this {}",
                                                           excerpt(name), ragged.message()));
    std::size_t position = 0;
    for (const JsonNode& entry : entries_of(collector_.text(), node)) {
      add_numbers(collector_.name_under(name, std::to_string(position++)), entry);
    }
  } catch (const Error& error) {
    throw with_context(error, {}, name);
  }
}

void JsonWalk::add_object(const std::string& name, const JsonNode& object) {
  if (const std::string_view message = protobuf_message_in(object); !message.empty()) {
    if (name.empty()) {
      fail(ErrorKind::Unsupported, "this is {}", message);
    }
    collector_.index().skip(name, fmt::format("it is {}", message), SkippedContent::Numbers);
    return;
  }
  const auto reads = [&](const auto read) { return read(collector_, name, object); };
  if (in_context({}, name,
                 [&] { return std::any_of(kJsonDialects.begin(), kJsonDialects.end(), reads); })) {
    field_of(name).has_arrays = true;
    return;
  }
  note_near_tensor_object(collector_, object);
  field_of(name).has_text = true;
  const auto is_null = [](const JsonNode& member) { return member.kind == JsonKind::Null; };
  const bool has_nulls_among_text =
      std::any_of(object.children.begin(), object.children.end(), is_null) &&
      object.contains(JsonKind::String) && !object.contains(JsonKind::Numbers);
  for (const JsonNode& member : object.children) {
    if (!name.empty() || !add_top_member(collector_, member)) {
      const std::string member_name = collector_.name_under(name, member.key);
      if (is_null(member)) {
        field_of(member_name).has_text |=
            is_null_text(sense_of_field(member_name), has_nulls_among_text);
      }
      add(member_name, member);
    }
  }
}

void JsonWalk::add_list(const std::string& name, const JsonNode& list) {
  if (list.contains(JsonKind::Object)) {
    field_of(name).has_text = true;
    for (std::size_t i = 0; i < list.children.size(); ++i) {
      add(collector_.name_under(name, std::to_string(i)), list.children[i]);
    }
  } else if (name.empty()) {
    fail("the list {}", why_not_numbers(list));
  } else if (list.contains(JsonKind::Numbers) && nulls_ == JsonNulls::MayBeNan) {
    collector_.add_tensor(
        name, describe_unreadable("object", {std::ssize(list.children)}, why_not_numbers(list)));
  } else {
    add_text(name, list);
  }
}

void JsonWalk::add_text(const std::string& name, const JsonNode& node) {
  constexpr std::size_t kLongestNumberBytes = 32;  // A float64 takes 24, with no digit groups.
  collector_.add_metadata(name, node);
  Field& field = field_of(name);
  if (const JsonTextKind kind = kind_of_text(node); kind != JsonTextKind::Words) {
    field.looks_numeric |= kind != JsonTextKind::Label;
    doubt(field, name,
          kind == JsonTextKind::Base64Array
              ? "its bytes are in base64, which is not read (save them as a list)"
              : "numbers in quotes are text (remove the quotes to read them)");
    return;
  }
  field.has_text = true;
  if (field.doubt.empty() && node.kind == JsonKind::String &&
      node.string.size() <= kLongestNumberBytes &&
      kind_of_cell(trimmed(node.string)) != CellKind::Text) {
    doubt(
        field, name,
        fmt::format("the text \"{}\" stands where the others have numbers", excerpt(node.string)));
  }
}

void JsonWalk::add_undecided(const std::string& name, const JsonNode& node) {
  Field& field = field_of(name);
  const bool is_text = field.is_text();
  if (node.kind != JsonKind::Null ? !is_text : field.has_scalars && nulls_ == JsonNulls::MayBeNan) {
    add_numbers(name, node);
    return;
  }
  collector_.add_metadata(name, node);
  if (node.kind == JsonKind::Null && !is_text && nulls_ == JsonNulls::MayBeNan &&
      !collector_.index().has_numbers(name)) {
    collector_.add_nan(name, node);
  }
}

void JsonWalk::doubt(Field& field, const std::string& name, std::string reason) {
  if (field.doubt.empty() && nulls_ == JsonNulls::MayBeNan) {
    field.doubted_name = name;
    field.doubt = std::move(reason);
    doubted_.push_back(&field);
  }
}

void JsonWalk::finish() {
  for (const auto& [name, node] : undecided_) {
    add_undecided(name, node);
  }
  for (const Field* field : doubted_) {
    if (field->has_doubtful_text()) {
      collector_.index().skip(field->doubted_name, field->doubt, SkippedContent::Numbers);
    }
  }
  if (collector_.parser().has_seen_comment()) {
    collector_.index().skip({}, "its comments are not kept", SkippedContent::Other);
  }
  if (item_count_ > 0) {
    collector_.index().set_item_count(item_count_);
  }
}

}  // namespace tenspect
