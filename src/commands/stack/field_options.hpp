#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "commands/stack/item_set.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// What the options mean for one field, over the items of all batches.
struct FieldOptions {
  /// Its dtype is that of the first item, and holds for all once their `dtype_of` agrees.
  StackOptions stack;
  /// By an item's own dtype and its basis: the dtype after inference and casts.
  std::map<std::pair<DType, DTypeBasis>, DType> dtypes;
  /// Whether it is a mask, and so is padded with 0 in place of another value.
  bool is_spared_mask = false;

  /// An item's entry in `dtypes`; empty for one that has no say.
  [[nodiscard]] std::optional<DType> dtype_of(const Tensor& item) const;
};

/// One for each field. Throws `Error` if a pad rule names no field, if inference would change an
/// integer, if a cast would make floats of quantised codes, or if 0 would switch a mask on.
[[nodiscard]] std::vector<FieldOptions> options_for_fields(const ItemSet& items,
                                                           const BatchOptions& rules);

/// Whether it is a mask to add to scores, which is on at 0 and off at a large negative value.
[[nodiscard]] bool is_additive_mask(const ItemField& field);

/// A setting such as "pad" for one field: with the field's name if there are others.
[[nodiscard]] Setting setting_for(const ItemSet& items, const ItemField& field, std::string name,
                                  std::string_view value);

}  // namespace tenspect
