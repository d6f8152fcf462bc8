#pragma once

#include <optional>

#include "formats/format.hpp"
#include "io/codecs/codec.hpp"

namespace tenspect {

/// What the whole file is compressed with, if `read_file` would read its content instead.
[[nodiscard]] std::optional<Codec> compression_of(const Input& input);

}  // namespace tenspect
