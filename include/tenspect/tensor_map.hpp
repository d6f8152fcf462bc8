#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/container.hpp"

namespace tenspect {

/// How tensors of one set become a tensor of another; see docs/maps.md. In the names, `{n}` stands
/// for the same text on both sides.
struct MapRule {
  /// Empty if `to` is made from nothing that the first set has.
  std::vector<std::string> from;
  /// Empty if `from` has no partner.
  std::optional<std::string> to;
  /// In reshape-plan's language. Empty leaves the tensor as it is.
  std::string ops{};
  /// Whether `x` is a list even though `from` has one name.
  bool is_list_of_one = false;

  [[nodiscard]] bool takes_list() const { return from.size() > 1 || is_list_of_one; }
  friend bool operator==(const MapRule&, const MapRule&) = default;
};

struct TensorMap {
  std::vector<MapRule> rules;

  /// These throw an `Error` that names the rule at fault.
  [[nodiscard]] static TensorMap parse(std::string_view json);
  [[nodiscard]] static TensorMap read(const std::string& path);

  /// One rule a line.
  [[nodiscard]] std::string json() const;
  /// The file appears whole or not at all.
  void write(const std::string& path) const;
};

/// The tensors that `map` makes of `tensors`, in their order. Lazy: no value is read.
/// Throws `Error` if a rule's ops fail, if a list lacks a tensor, or if two results have one name.
[[nodiscard]] NamedTensors apply_map(const TensorMap& map, const NamedTensors& tensors);

}  // namespace tenspect
