#pragma once

#include <memory>

#include "tensor/stack_plan.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

/// The items' values and their padding. `NotInit` if any item is.
/// Throws `Error` if the plan's dtype cannot hold its pad value.
[[nodiscard]] StorageHandle stacked_values(const std::shared_ptr<const StackPlan>& plan);

/// Bools that are true where `stacked_values` has an item's value. It reads no item.
[[nodiscard]] StorageHandle stacked_mask(const std::shared_ptr<const StackPlan>& plan);

}  // namespace tenspect
