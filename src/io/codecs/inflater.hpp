#pragma once

#include <zlib.h>

#include <cstddef>
#include <span>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

/// A position in a raw deflate stream. A copy carries on from the same position.
class Inflater {
 public:
  explicit Inflater(ByteRange compressed);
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

  z_stream stream_{};
  /// The input that is not in `buffer_` yet.
  ByteRange rest_;
  std::vector<std::byte> buffer_;
  bool has_ended_ = false;
};

}  // namespace tenspect
