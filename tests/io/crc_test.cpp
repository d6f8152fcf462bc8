#include "io/codecs/crc.hpp"

#include <zlib.h>

#include <string>
#include <vector>

#include "runtime/parallel.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr std::int64_t kCheckedBytes = 40'000;

/// Its stated CRC is the true one plus `error`.
SourcePtr source_with_crc_error(std::uint32_t error) {
  std::vector<unsigned char> bytes(kCheckedBytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<unsigned char>(i * i / 7);
  }
  const auto crc = static_cast<std::uint32_t>(crc32(0, bytes.data(), kCheckedBytes));
  const std::string padded = "pad" + std::string(bytes.begin(), bytes.end());
  return crc_checked_source({memory_source(padded), 3, kCheckedBytes}, crc + error);
}

TEST_CASE("a CRC is checked whatever the order, overlap and threads of the reads", "[zip]") {
  // Pieces of one byte leave more runs than are kept.
  const std::int64_t piece_bytes = GENERATE(1, 100, kCheckedBytes);
  const std::int64_t overlap_bytes = GENERATE(0, 150);
  const std::vector<std::size_t> order = Random(1).permutation(kCheckedBytes / piece_bytes);
  const auto error_of_reading = [&](const SourcePtr& source) {
    return error_of([&] {
      parallel_by_cost(std::vector<std::int64_t>(order.size(), 1 << 16), [&](std::size_t i) {
        const std::int64_t start = static_cast<std::int64_t>(order[i]) * piece_bytes;
        static_cast<void>(source->read_string(
            start, std::min(piece_bytes + overlap_bytes, kCheckedBytes - start)));
      });
    });
  };
  CHECK(error_of_reading(source_with_crc_error(0)) == "no error");
  CHECK(error_of_reading(source_with_crc_error(1)) == Containing{"a member has CRC"});
}

TEST_CASE("reading a part of a member does not read the rest for its CRC", "[zip]") {
  const SourcePtr source = source_with_crc_error(1);
  CHECK(error_of([&] {
          for (std::int64_t at = 0; at < kCheckedBytes; at += 4) {
            static_cast<void>(source->read_string(at, 1));
          }
        }) == "no error");
}

TEST_CASE("a wrong CRC fails every later read", "[zip]") {
  const SourcePtr source = source_with_crc_error(1);
  for (const std::int64_t size_bytes : {kCheckedBytes, std::int64_t{1}}) {
    CHECK(error_of([&] { static_cast<void>(source->read_string(0, size_bytes)); }) ==
          Containing{"a member has CRC"});
  }
}

}  // namespace
}  // namespace tenspect::test
