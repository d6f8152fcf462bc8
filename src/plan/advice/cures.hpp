#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/advice/explanation.hpp"

namespace tenspect {

/// What to change so that the op `id` is accepted, or copies nothing: sentences, each of which has
/// been planned. A cure holds for this op, and may change the strides that later ones see.
[[nodiscard]] std::vector<std::string> cures_for(Lineage& lineage, NodeId id,
                                                 const Explanation& explanation);

/// "strides [1, 6]", with their usual name or their size in bytes where that helps.
[[nodiscard]] std::string strides_phrase(Rules rules, DType dtype, const Shape& shape,
                                         const Strides& strides);

/// Under NumPy's rules, `strides` in bytes, if each element has an address and they fit 64 bits.
[[nodiscard]] std::optional<Strides> shown_byte_strides(Rules rules, DType dtype,
                                                        const Strides& strides);

}  // namespace tenspect
