#pragma once

#include <memory>

#include "tensor/storage/storage.hpp"

namespace tenspect {

/// The elements of `tensor` in row-major order, copied when they are read.
[[nodiscard]] std::shared_ptr<const Storage> lazy_copy(const Tensor& tensor);

/// The same, copied now into a temporary file.
[[nodiscard]] std::shared_ptr<const Storage> spooled_elements(const Tensor& tensor);

/// The same values in the same order, under any shape, with the lazy copies beneath `tensor`
/// folded into its layout, so that a whole chain of steps is one pass over the data. A copy that
/// does not compose with the view above it is carried out now, into a temporary file.
[[nodiscard]] Tensor with_copies_folded(Tensor tensor);

}  // namespace tenspect
