#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "commands/stack/stacking.hpp"

namespace tenspect {

// The tensors that `stack` adds to the fields.
inline constexpr const char* kMaskSuffix = ".mask";
inline constexpr const char* kLengthsSuffix = ".lengths";
inline constexpr const char* kIndexName = "index";

enum class EntryContent : std::uint8_t { Values, Mask, Lengths, ItemIndex };

/// One tensor that each batch has.
struct BatchEntry {
  /// Before any renaming.
  std::string name;
  EntryContent content = EntryContent::Values;
  DType dtype = DType::Int64;
  /// Its position among the fields; unused for the index.
  std::size_t field = 0;
};

/// Each field, followed by its mask and lengths; then the index.
/// Throws `Error` if a cast's glob matches none of them.
[[nodiscard]] std::vector<BatchEntry> batch_entries(const ItemSet& items,
                                                    std::span<const FieldOptions> options,
                                                    const StackRequest& request);

/// The names that they are written under. Throws `Error` if two are the same.
[[nodiscard]] std::vector<std::string> written_names(std::span<const BatchEntry> entries,
                                                     const StackRequest& request);

}  // namespace tenspect
