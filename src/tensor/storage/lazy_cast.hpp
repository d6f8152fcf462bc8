#pragma once

#include <memory>

#include "tensor/storage/storage.hpp"
#include "tenspect/cast.hpp"

namespace tenspect {

/// The storage of `tensor`, position for position, with each element cast when it is read.
[[nodiscard]] std::shared_ptr<const Storage> lazy_cast(
    const Tensor& tensor, DType dtype, std::shared_ptr<CastCounter> counter = nullptr);

}  // namespace tenspect
