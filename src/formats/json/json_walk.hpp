#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/json/json_collector.hpp"
#include "formats/text/field_sense.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// What `null` means in a file. serde_json, JavaScript and pandas write it for NaN.
enum class JsonNulls : std::uint8_t {
  MayBeNan,
  /// The file holds settings, so nothing in it stands in for numbers.
  Unset,
};

/// What the values of one field are.
struct JsonFieldUse {
  bool has_scalars = false;
  bool has_arrays = false;
  /// Or objects.
  bool has_text = false;
  /// Whether its metadata would be taken for numbers even with none beside it.
  bool looks_numeric = false;

  void add(const JsonFieldUse& other);
  [[nodiscard]] bool is_text() const { return has_text && !has_scalars && !has_arrays; }
  /// Whether text in it may stand for numbers.
  [[nodiscard]] bool has_doubtful_text() const {
    return has_scalars || has_arrays || (looks_numeric && !has_text);
  }
};

enum class JsonTextKind : std::uint8_t {
  Words,
  /// Numbers in quotes that are usual for an id or a version.
  Label,
  QuotedNumbers,
  Base64Array,
};

/// For a string, or a list without numbers and objects.
[[nodiscard]] JsonTextKind kind_of_text(const JsonNode& node);

/// Whether a null shows its field to be text. `is_among_text` if its object has text and no number.
[[nodiscard]] inline bool is_null_text(FieldSense sense, bool is_among_text) {
  return sense == FieldSense::Text || (is_among_text && sense == FieldSense::Unknown);
}

/// Turns a file's values into tensors, metadata and skipped parts. It tells each object's dialect;
/// an object of none is a group, whose keys join the name.
///
/// `null`, "NaN", `[]` and "1.5" may each be numbers or text. Their *field* decides: all the values
/// whose names differ only in indices, such as `0.loss` and `7.loss`.
class JsonWalk {
 public:
  JsonWalk(JsonCollector& collector, JsonNulls nulls) : collector_(collector), nulls_(nulls) {}

  /// `name` is empty at the top of a file.
  void add(const std::string& name, const JsonNode& node);
  /// An entry of a list of objects, or a line of JSON Lines. Item `i` is named `i`.
  void add_item(const JsonNode& item, JsonLists lists);
  /// That of the field of `name`, so far. A caller that reads some values itself adds to it.
  [[nodiscard]] JsonFieldUse& use_of(const std::string& name) { return field_of(name); }
  /// Call once, after the last value.
  void finish();

 private:
  struct Field : JsonFieldUse {
    /// The first metadata that may stand for numbers; the reason is empty if there is none.
    std::string doubted_name;
    std::string doubt;
  };

  [[nodiscard]] Field& field_of(const std::string& name);
  void add_numbers(const std::string& name, const JsonNode& node);
  void add_object(const std::string& name, const JsonNode& object);
  void add_list(const std::string& name, const JsonNode& list);
  void add_text(const std::string& name, const JsonNode& node);
  void add_undecided(const std::string& name, const JsonNode& node);
  void doubt(Field& field, const std::string& name, std::string reason);

  JsonCollector& collector_;
  JsonNulls nulls_;
  std::size_t item_count_ = 0;
  std::unordered_map<std::string, Field> fields_;
  std::vector<const Field*> doubted_;
  /// They wait for the rest of their fields.
  std::vector<std::pair<std::string, JsonNode>> undecided_;
};

/// The entries of a list of any kind, one level down. Empty for anything else.
[[nodiscard]] std::vector<JsonNode> entries_of(const JsonText& text, const JsonNode& list);

}  // namespace tenspect
