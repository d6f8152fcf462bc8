#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// Throws an `Error` with the nearest names if a rule's name picks none of `names`.
void require_pad_names_match(std::span<const PadRule> rules, const std::vector<std::string>& names);

/// The rule that wins for a field; null if none picks it.
[[nodiscard]] const PadRule* pad_rule_for(std::span<const PadRule> rules, const std::string& field);

/// True for "attention_mask", "lossMask" and "masks.0", but not for "masked_ids" or "mask_ids".
[[nodiscard]] bool has_word_mask(const std::string& name);

/// Whether the field is a mask that `rule` is not meant for, and so is padded with 0.
[[nodiscard]] bool spares_mask(const PadRule& rule, const std::string& field, DType dtype,
                               std::size_t field_count);

/// `dtype` is the field's before any cast.
[[nodiscard]] std::optional<Padding> padding_of_field(const BatchOptions& options,
                                                      const std::string& field, DType dtype,
                                                      std::size_t field_count);

}  // namespace tenspect
