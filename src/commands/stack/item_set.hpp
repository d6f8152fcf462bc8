#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "commands/stack/file_items.hpp"

namespace tenspect {

/// The tensors that the items hold under one name.
struct ItemField {
  /// Empty for unnamed tensors and a glob's matches.
  std::string name;
  /// The items that have the field, in rising order, and their tensors.
  std::vector<std::size_t> items;
  std::vector<Tensor> tensors;
  /// If it holds quantised codes, the name of their scales.
  std::string scales;
  /// Whether some item has text, or something else without numbers, under its name.
  bool is_text_elsewhere = false;

  [[nodiscard]] std::string stacked_name() const;
};

struct OutputAmongInputs {
  OldOutput file;
  /// As an operand, and not only in a folder.
  bool is_named = false;
};

/// Items stored field by field, so that an item costs little more than its tensors.
struct ItemSet {
  std::vector<ItemOrigin> origins;
  /// In the order in which they first appear.
  std::vector<ItemField> fields;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
  /// The files that were set aside, in the order of their batches.
  std::vector<OutputAmongInputs> outputs_among_inputs;

  /// That of `field.tensors[row]`.
  [[nodiscard]] ItemOrigin origin_of(const ItemField& field, std::size_t row) const;
};

/// The file and the name under which an item's field can be inspected.
[[nodiscard]] ItemOrigin origin_of_field(const ItemOrigin& item, const std::string& field);

/// What becomes of an operand that an output would replace.
enum class NamedOutput : std::uint8_t { SetAside, Item };

/// Opens the operands' headers on all threads. A folder stands for its files, less the outputs.
/// Throws the `Error` of the first operand that fails, or one if no tensor is left to stack. If
/// every operand was set aside, the result has no field.
[[nodiscard]] ItemSet collect_items(std::vector<std::string> operands, const ItemRules& rules,
                                    NamedOutput named_output);

}  // namespace tenspect
