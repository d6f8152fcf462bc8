#include <memory>

#include "base/limits.hpp"
#include "io/codecs/inflate.hpp"
#include "io/codecs/inflater.hpp"
#include "io/spool.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

// What is gzipped is parsed in memory, so a small file may not inflate to a large one.
constexpr Limit kGzipExcessLimit{"inflated size in bytes, beyond 64 times a gzip file's own",
                                 128 * kMiB};
constexpr std::int64_t kGzipFreeRatio = 64;

}  // namespace

SourcePtr gunzipped(const SourcePtr& source) {
  Inflater inflater(whole(source), DeflateFraming::Gzip);
  auto spool = std::make_shared<Spool>();
  const Scratch piece(256 * kKiB);
  while (const std::size_t size_bytes = inflater.read(piece.bytes())) {
    spool->append(piece.bytes().first(size_bytes));
    require_within(kGzipExcessLimit, spool->size_bytes() - kGzipFreeRatio * source->size_bytes());
  }
  return spool;
}

}  // namespace tenspect
