#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

enum class DeflateFraming : std::uint8_t { Raw, Gzip };

/// A position in a deflate stream. A copy carries on from the same position.
class Inflater {
 public:
  Inflater(ByteRange compressed, DeflateFraming framing);
  Inflater(const Inflater& other);
  Inflater(Inflater&&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  Inflater& operator=(Inflater&&) = delete;
  ~Inflater();

  /// Returns how much of `out` it filled, which is all of it unless the stream has ended.
  /// Throws `Error` if the stream is damaged or cut off.
  std::size_t read(std::span<std::byte> out);

 private:
  void refill();
  [[nodiscard]] bool start_next_gzip_member();

  z_stream stream_{};
  /// The input that is not in `buffer_` yet.
  ByteRange rest_;
  std::vector<std::byte> buffer_;
  DeflateFraming framing_;
  bool has_ended_ = false;
};

}  // namespace tenspect
