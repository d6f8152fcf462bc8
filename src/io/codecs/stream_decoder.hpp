#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "io/codecs/codec.hpp"

namespace tenspect {

/// Decodes one stream piece by piece. It drops from the front of `in` what it has read, and from
/// `out` what it has filled, and returns whether the stream has ended. Neither is over 1 GiB.
using StreamDecoder =
    std::function<bool(std::span<const std::byte>& in, std::span<std::byte>& out)>;

/// For a codec that `stream_codec_of` can give.
[[nodiscard]] StreamDecoder stream_decoder(Codec codec);

[[noreturn]] void fail_damaged_data(Codec codec, std::string_view detail = {});

}  // namespace tenspect
