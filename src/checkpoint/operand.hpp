#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

/// `--only` and `--exclude`.
struct Selection {
  std::vector<std::string> only;
  std::vector<std::string> exclude;

  [[nodiscard]] bool keeps(const std::string& name) const;
  [[nodiscard]] bool keeps_all() const { return only.empty() && exclude.empty(); }

  /// These throw an `Error` with the nearest names if an `--only` glob matches nothing.
  void require_matches(const std::vector<std::string>& names, const std::string& path = {}) const;
  void require_matches(std::span<const TensorFile> files) const;
};

/// `FILE`, `FILE::NAME` or `FILE::GLOB`.
struct Operand {
  std::string path;
  std::optional<std::string> selector;
};

/// Splits at the first "::" that follows an existing path, since both sides may contain "::".
[[nodiscard]] Operand parse_operand(const std::string& text);

/// Keeps the tensors that a name or a glob picks, in the file's order. An exact name wins over a
/// glob. Throws an `Error` with the nearest names if nothing matches.
void apply_selector(const std::string& selector, TensorFile& file);

/// Opens the operand and applies its selector.
[[nodiscard]] TensorFile open_operand(const Operand& operand, const OpenOptions& options);

/// Keeps the tensors that `selection` does, after `require_matches`.
void apply_selection(const Selection& selection, std::span<TensorFile> files);

/// The entries in natural order of their names.
[[nodiscard]] std::vector<const NamedTensors::Entry*> in_natural_order(const NamedTensors& tensors);

/// Throws an `Error` that says how to choose one unless `file` holds exactly one tensor.
[[nodiscard]] const NamedTensors::Entry& single_tensor(const TensorFile& file);

/// Throws `Error` if writing to `output_path` would replace a file of `input` while some of that
/// file's tensors are no longer in `input.tensors`.
void require_nothing_dropped(const std::string& output_path, const TensorFile& input);

}  // namespace tenspect
