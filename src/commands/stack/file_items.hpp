#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "commands/stack/item_origins.hpp"
#include "commands/stack/operand_opener.hpp"
#include "commands/stack/output_pattern.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

/// What unnamed tensors and a glob's matches stack into.
inline constexpr std::string_view kUnnamedFieldName = "batch";

/// Whether an operand's tensors are an item, or each index along their first axis is.
enum class ItemExtent : std::uint8_t { Tensors, Rows };

/// How operands become items.
struct ItemRules {
  OpenOptions open;
  Selection selection;
  std::optional<OutputPattern> output;
  ItemExtent extent = ItemExtent::Tensors;
};

/// What an item has in place of numbers.
struct BadValue {
  std::size_t item = 0;
  /// Such as `the text "n/a"`.
  std::string description;
  /// For JSON's `null`, "NaN" and "Infinity", which are numbers among scalars.
  std::optional<double> non_finite;
};

/// The items of one operand, after the selection. They count from 0, and an unnamed tensor's field
/// has an empty name.
struct FileItems {
  std::vector<ItemSource> sources;
  /// Each with its field.
  std::vector<std::pair<std::string, ItemBlock>> blocks;
  std::vector<std::pair<std::string, BadValue>> bad_values;
  /// Those whose values are not among `bad_values`.
  std::vector<std::string> text_fields;
  /// Every name that the selection could match, if it has a glob.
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
