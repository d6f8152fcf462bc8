#pragma once

#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "formats/json/json_collector.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// Takes the entries of a list of objects, or the lines of JSON Lines, one at a time.
/// Item `i` gives the tensor `i`, or those named `i.FIELD`.
class JsonItems {
 public:
  JsonItems(JsonCollector& collector, JsonLists lists) : collector_(collector), lists_(lists) {}

  void add(const JsonNode& item);
  /// Call once, after the last item.
  void finish();

 private:
  /// A null or a word such as "NaN": a value if other items have a number there, else metadata.
  struct OpenField {
    std::size_t item;
    std::string field;
    /// Empty for null.
    std::string word;
  };

  void add_pair(const JsonNode& item);
  void add_field(const std::string& field, const JsonNode& node);

  JsonCollector& collector_;
  JsonLists lists_;
  std::size_t count_ = 0;
  std::vector<OpenField> open_fields_;
  std::unordered_set<std::string> scalar_fields_;
};

}  // namespace tenspect
