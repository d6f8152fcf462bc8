#pragma once

#include <cstdint>

#include "formats/onnx/proto_reader.hpp"
#include "io/source.hpp"

namespace tenspect {

/// A repeated number field that stands for a tensor's bytes.
struct NumberList {
  ProtoSpan message;
  NumberField field;
  std::int64_t count = 0;
  /// Each number gives its low bytes.
  std::int64_t width_bytes = 0;
};

/// The numbers as little-endian bytes, decoded when they are read and never held.
/// A read throws `Error` if the message has more or fewer than `count`.
[[nodiscard]] SourcePtr number_source(const SourcePtr& source, const NumberList& list);

/// Reads every number in the field.
[[nodiscard]] std::int64_t count_numbers(ProtoReader& reader, ProtoSpan message, NumberField field);

/// Throws the `Error` for a tensor whose list has the wrong length.
void require_number_count(std::int64_t found, std::int64_t needed);

}  // namespace tenspect
