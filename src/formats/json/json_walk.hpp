#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/json/json_collector.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// What `null` means in a file. serde_json, JavaScript and pandas write it for NaN.
enum class JsonNulls : std::uint8_t {
  MayBeNan,
  /// The file holds settings, so nothing in it stands in for numbers.
  Unset,
};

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
  /// Call once, after the last value.
  void finish();

 private:
  struct Field {
    bool has_scalars = false;
    bool has_arrays = false;
    /// Or objects.
    bool has_text = false;
    /// Whether its metadata would be taken for numbers even with none beside it.
    bool looks_numeric = false;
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
