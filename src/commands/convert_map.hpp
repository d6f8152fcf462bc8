#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/map/apply_map.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

/// The part of `selection` that applies before a map. An `only` must wait, since it may name a
/// result, or one of the several tensors that a result needs.
[[nodiscard]] Selection selection_before(const std::optional<TensorMap>& map,
                                         const Selection& selection);

/// What `map` makes of `tensors`, less what `selection` leaves out by its old or its new name.
/// Each has a tensor. With no map, they are `tensors` as they are. Throws `Error` if none is left.
[[nodiscard]] std::vector<MappedTensor> mapped_selection(const std::optional<TensorMap>& map,
                                                         const NamedTensors& tensors,
                                                         const Selection& selection,
                                                         std::vector<std::string>& notes);

}  // namespace tenspect
