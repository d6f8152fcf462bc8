#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/error.hpp"
#include "tenspect/file.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

/// What a tensor is called that a caller gives without a name.
inline constexpr std::string_view kLoneTensorName = "(tensor)";

/// `FILE`, `FILE::NAME` or `FILE::GLOB`.
struct Operand {
  std::string path;
  std::optional<std::string> selector;
};

/// Splits at the first "::" that follows an existing path, since both sides may contain "::". A
/// URL is split at its first, and becomes its key, which shows no secret.
[[nodiscard]] Operand parse_operand(const std::string& text);

/// Adds to `file.tensors` those that `selector` picks from a table that is too long to list.
/// `apply_selector` starts with it.
void list_picked_items(const std::string& selector, TensorFile& file);

/// Keeps the tensors that a name or a glob picks, in the file's order. An exact name wins over a
/// glob. Throws an `Error` with the nearest names if nothing matches.
void apply_selector(const std::string& selector, TensorFile& file);

/// A copy of `file` after `apply_selector`. For an exact name it copies no other tensor.
[[nodiscard]] TensorFile selected_part(const std::string& selector, const TensorFile& file);

/// All of the operand's file. JSON Lines with too many items to name is opened as a table, if the
/// operand picks one name from it.
[[nodiscard]] TensorFile open_to_pick(const Operand& operand, const OpenOptions& options);

/// Gives the nearest of `names`.
[[nodiscard]] Error no_match_error(const std::string& glob, const std::vector<std::string>& names,
                                   const std::string& path);

/// Of the tensors and the plain numbers.
[[nodiscard]] std::vector<std::string> ids_in(std::span<const TensorFile> files);

/// For a verdict, which `h.{1,7}.*` must not earn where there is no layer 7. Throws
/// `no_match_error` for a glob that picks none of `names`, or else for such a choice in its braces.
void require_every_choice(std::span<const std::string> globs, const std::vector<std::string>& names,
                          const std::string& path = {});

/// Opens the operand and applies its selector.
[[nodiscard]] TensorFile open_operand(const Operand& operand, const OpenOptions& options);
/// The same, with `require_every_choice` for the selector.
[[nodiscard]] TensorFile open_operand_to_judge(const Operand& operand, const OpenOptions& options);

/// Keeps the tensors, numbers and skipped parts that `selection` does, after `require_matches`.
void apply_selection(const Selection& selection, std::span<TensorFile> files);

/// The entries in natural order of their names.
[[nodiscard]] std::vector<const NamedTensors::Entry*> in_natural_order(const NamedTensors& tensors);

/// Throws an `Error` that says how to choose one unless `file` holds exactly one tensor.
[[nodiscard]] const NamedTensors::Entry& single_tensor(const TensorFile& file);

}  // namespace tenspect
