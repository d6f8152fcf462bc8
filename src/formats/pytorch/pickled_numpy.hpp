#pragma once

#include <optional>
#include <vector>

#include "formats/numpy/npy.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

[[nodiscard]] bool is_pickled_array(PickleValue value);

/// One tensor, or one for each field. Throws `Error` on bad input.
[[nodiscard]] std::vector<NpyTensor> describe_pickled_array(PickleValue array, PickleBytes& bytes);

/// The value of a NumPy scalar such as `np.float64(0.5)`, or the name of a dtype; empty for
/// anything else.
[[nodiscard]] std::optional<MetadataValue> pickled_numpy_scalar(PickleValue value);

}  // namespace tenspect
