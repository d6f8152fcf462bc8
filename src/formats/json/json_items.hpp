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
  /// Null, a word such as "NaN", or an empty list: other items show if it is numbers or metadata.
  struct OpenField {
    std::size_t item;
    std::string field;
    JsonNode node;
  };

  void add_pair(const JsonNode& item);
  void add_field(const std::string& field, const JsonNode& node);

  JsonCollector& collector_;
  JsonLists lists_;
  std::size_t count_ = 0;
  std::vector<OpenField> open_fields_;
  /// The fields that are one number in some item, and those that are a list with text in it.
  std::unordered_set<std::string> scalar_fields_;
  std::unordered_set<std::string> text_list_fields_;
};

}  // namespace tenspect
