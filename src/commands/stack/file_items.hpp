#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "commands/stack/operand_opener.hpp"
#include "commands/stack/output_pattern.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// What unnamed tensors and a glob's matches stack into.
inline constexpr std::string_view kUnnamedFieldName = "batch";

/// How operands become items.
struct ItemRules {
  OpenOptions open;
  Selection selection;
  std::optional<OutputPattern> output;
};

struct FieldValue {
  /// Counts from the file's first item.
  std::size_t item = 0;
  /// Empty for an unnamed tensor.
  std::string field;
  Tensor tensor;
};

/// The items of one operand, after the selection.
struct FileItems {
  /// An origin has a name only in a file of many items.
  std::vector<ItemOrigin> origins;
  /// Those of each field are in rising order of item.
  std::vector<FieldValue> values;
  /// JSON's `null`, "NaN" and "Infinity", which are numbers only among numbers.
  std::vector<FieldValue> non_finite_values;
  std::vector<std::string> fields_without_numbers;
  /// Every name that `Selection::only` could match, if it has a glob.
  std::vector<std::string> selectable_names;
  /// Each field of quantised codes, and the name of its scales.
  std::vector<std::pair<std::string, std::string>> scaled_fields;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
};

/// What becomes of the name in `FILE::NAME`.
enum class PickedName : std::uint8_t { Kept, Dropped };

/// Throws `Error` if an output would replace a file that belongs to the operand.
[[nodiscard]] FileItems items_of(const Operand& operand, OpenedOperand opened,
                                 const ItemRules& rules, PickedName picked_name);

}  // namespace tenspect
