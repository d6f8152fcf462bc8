#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/byte_order.hpp"
#include "io/source.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// How saved bytes differ from the values that they stand for.
struct Encoding {
  ByteOrder byte_order = ByteOrder::Little;
  bool conjugated = false;
  bool negated = false;
};

/// The packed elements of `dtype` in `bytes`. Sub-byte elements start in the lowest bits.
/// It is unreadable if the dtype has no decoder.
[[nodiscard]] std::shared_ptr<const Storage> saved_storage(DType dtype, ByteRange bytes,
                                                           Encoding encoding = {});

/// Stands for values that are listed but cannot be read. `bytes` may have no source.
[[nodiscard]] std::shared_ptr<const Storage> unreadable_storage(std::string reason,
                                                                ByteRange bytes);

}  // namespace tenspect
