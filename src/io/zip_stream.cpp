#include "io/zip_stream.hpp"

namespace tenspect {

template <class Move>
uLong ZipStream::transfer(const Move& move) noexcept {
  try {
    const std::size_t moved = failure_ ? 0 : move();
    position_bytes_ += static_cast<std::int64_t>(moved);
    return moved;
  } catch (...) {
    failure_ = std::current_exception();
    return 0;
  }
}

long ZipStream::seek(std::uint64_t offset_bytes, int origin) {
  // Unsigned, because a step back comes as a number that wraps.
  std::uint64_t target = offset_bytes;
  if (origin != ZLIB_FILEFUNC_SEEK_SET) {
    target += origin == ZLIB_FILEFUNC_SEEK_END ? size_bytes() : position_bytes_;
  }
  if (target > static_cast<std::uint64_t>(size_bytes())) {
    return -1;
  }
  position_bytes_ = static_cast<std::int64_t>(target);
  return 0;
}

zlib_filefunc64_def ZipStream::callbacks() {
  zlib_filefunc64_def table{};
  table.opaque = this;
  table.zopen64_file = [](void* self, const void* /*name*/, int /*mode*/) { return self; };
  table.zclose_file = [](void* /*self*/, void* /*file*/) { return 0; };
  table.zread_file = [](void* self, void* /*file*/, void* out, uLong size) {
    auto& stream = *static_cast<ZipStream*>(self);
    return stream.transfer([&] {
      return stream.read(stream.position_bytes_, {static_cast<std::byte*>(out), size});
    });
  };
  table.zwrite_file = [](void* self, void* /*file*/, const void* bytes, uLong size) {
    auto& stream = *static_cast<ZipStream*>(self);
    return stream.transfer([&] {
      return stream.write(stream.position_bytes_, {static_cast<const std::byte*>(bytes), size});
    });
  };
  table.ztell64_file = [](void* self, void* /*file*/) {
    return static_cast<ZPOS64_T>(static_cast<ZipStream*>(self)->position_bytes_);
  };
  table.zseek64_file = [](void* self, void* /*file*/, ZPOS64_T offset, int origin) {
    return static_cast<ZipStream*>(self)->seek(offset, origin);
  };
  table.zerror_file = [](void* self, void* /*file*/) {
    return static_cast<ZipStream*>(self)->failure_ ? 1 : 0;
  };
  return table;
}

void ZipStream::rethrow_failure() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

}  // namespace tenspect
