#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/map/name_pattern.hpp"

namespace tenspect::match {

/// A name cut at its runs of digits.
class NumberedName {
 public:
  explicit NumberedName(std::string_view name);

  [[nodiscard]] const std::vector<std::string>& numbers() const { return numbers_; }
  /// -1 if it does not fit.
  [[nodiscard]] std::int64_t value(std::size_t number) const;
  /// The numbers that may count layers or experts: the first, and those that are a whole part, as
  /// in "layer1.0.conv2". At most the first four.
  [[nodiscard]] const std::vector<std::size_t>& indices() const { return indices_; }
  [[nodiscard]] std::int64_t layer() const { return numbers_.empty() ? -1 : value(0); }

  /// A `NamePattern` with the k-th placeholder for number `places[k]`.
  [[nodiscard]] std::string pattern(const std::vector<std::size_t>& places) const;
  /// What those placeholders stand for in this name.
  [[nodiscard]] Placeholders values_at(const std::vector<std::size_t>& places) const;
  /// The pattern of its `indices`, which the tensors of one family share.
  [[nodiscard]] std::string family() const { return pattern(indices_); }
  /// The name with `text` for the numbers at `places`.
  [[nodiscard]] std::string with(const std::vector<std::size_t>& places,
                                 std::string_view text) const;
  /// With "*" for every number.
  [[nodiscard]] std::string skeleton() const;

 private:
  /// `words_[i]` comes before `numbers_[i]`, and the last one ends the name.
  std::vector<std::string> words_;
  std::vector<std::string> numbers_;
  std::vector<std::size_t> indices_;
};

/// What a usual name says that its tensor does. The parts of a fused tensor tend to rise in it.
[[nodiscard]] std::optional<std::size_t> role_of(std::string_view name);

/// From 0 to 1: the share of pairs of adjacent letters that both have (Dice's coefficient), taken
/// halfway to 1 if they have one role.
[[nodiscard]] double likeness(std::string_view first, std::string_view second);

}  // namespace tenspect::match
