#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/byte_order.hpp"
#include "io/source.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

struct GgufTensorInfo {
  std::string name;
  /// Outermost axis first, the reverse of the file's order.
  Shape shape;
  std::uint32_t ggml_type = 0;
  /// From the start of the data.
  std::int64_t offset_bytes = 0;
};

struct GgufHeader {
  ByteOrder byte_order = ByteOrder::Little;
  /// Integers of every type are `int64_t` where they fit. A key may repeat.
  Metadata metadata;
  std::vector<GgufTensorInfo> tensors;
  /// Without the padding that follows.
  std::int64_t size_bytes = 0;
};

/// Throws `Error` unless `source` starts with a whole header of version 2 or 3.
[[nodiscard]] GgufHeader read_gguf_header(const SourcePtr& source);

}  // namespace tenspect
