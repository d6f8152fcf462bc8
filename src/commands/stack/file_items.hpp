#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/operand.hpp"
#include "commands/stack/output_pattern.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// What unnamed tensors and a glob's matches stack into.
inline constexpr std::string_view kUnnamedFieldName = "batch";

/// How operands become items.
struct ItemRules {
  OpenOptions open;
  Selection selection;
  /// Folders leave out the files that it names.
  std::optional<OutputPattern> output;
};

struct FieldValue {
  /// Counts from the file's first item.
  std::size_t item = 0;
  /// Empty for an unnamed tensor.
  std::string field;
  Tensor tensor;
};

/// The items of one operand, after --only and --exclude.
struct FileItems {
  /// An origin has a name only in a file of many items.
  std::vector<ItemOrigin> origins;
  /// Those of each field are in rising order of item.
  std::vector<FieldValue> values;
  /// JSON's `null`, "NaN" and "Infinity", which are numbers only among numbers.
  std::vector<FieldValue> non_finite_values;
  std::vector<std::string> fields_without_numbers;
  /// Every name that --only could match, if there is an --only.
  std::vector<std::string> selectable_names;
  std::vector<std::string> notes;
};

/// What becomes of the name in `FILE::NAME`.
enum class PickedName : std::uint8_t { Kept, Dropped };

/// `file` is `operand`, opened. Throws `Error` if the output would replace the file and lose some
/// of it.
[[nodiscard]] FileItems items_of(const Operand& operand, TensorFile file, const ItemRules& rules,
                                 PickedName picked_name);

}  // namespace tenspect
