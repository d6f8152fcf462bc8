#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "commands/stack/file_items.hpp"

namespace tenspect {

/// The tensors that the items hold under one name.
struct ItemField {
  /// Empty for unnamed tensors and a glob's matches.
  std::string name;
  std::shared_ptr<const ItemColumn> column;
  /// The first item's tensor of each dtype and shape, in the order of the items.
  std::vector<Tensor> samples;
  /// If it holds quantised codes, the name of their scales.
  std::string scales;
  /// In the order of their items.
  std::vector<BadValue> bad_values;
  /// Whether items of a table have text under its name.
  bool is_text_elsewhere = false;

  /// Sets `column` and `samples`.
  void hold(std::vector<ItemBlock> blocks);
  [[nodiscard]] std::string stacked_name() const;
  [[nodiscard]] bool is_ragged() const;
};

struct OutputAmongInputs {
  OldOutput file;
  /// As an operand, and not only in a folder.
  bool is_named = false;
};

/// The items of all operands, field by field.
struct ItemSet {
  std::shared_ptr<const ItemOrigins> origins;
  /// In the order in which they first appear.
  std::vector<ItemField> fields;
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
  /// The files that were set aside, in the order of their batches.
  std::vector<OutputAmongInputs> outputs_among_inputs;
  /// They are meant for the tensors that `stack` adds.
  std::vector<std::string> excludes_of_no_field;
};

/// What becomes of an operand that an output would replace.
enum class NamedOutput : std::uint8_t { SetAside, Item };

/// Opens the operands' headers on all threads. A folder stands for its files, less the outputs.
/// Throws the `Error` of the first operand that fails, or one if no tensor is left to stack. If
/// every operand was set aside, the result has no field.
[[nodiscard]] ItemSet collect_items(std::vector<std::string> operands, const ItemRules& rules,
                                    NamedOutput named_output);

}  // namespace tenspect
