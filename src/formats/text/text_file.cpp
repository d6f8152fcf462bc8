#include "formats/text/text_file.hpp"

#include <algorithm>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/text/value_arena.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kTextReadBytes = 4 * kMiB;

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

}  // namespace

TextFile::TextFile(const Source& source) : memory_(uninitialised_bytes(source.size_bytes() + 1)) {
  const std::int64_t size_bytes = source.size_bytes();
  const std::span<std::byte> bytes(memory_.get(), size_bytes);
  ReadPlan reads;
  source.prefetch(0, size_bytes, reads);
  parallel_for(
      divide_rounding_up(size_bytes, kTextReadBytes),
      [&](std::int64_t piece) {
        const std::int64_t start = piece * kTextReadBytes;
        source.read(start, bytes.subspan(start, std::min(kTextReadBytes, size_bytes - start)));
      },
      source.access() == Access::Sequential ? 1 : kAllWorkers);
  memory_.get()[size_bytes] = std::byte{0};
  text_ = without_byte_order_mark(text_of(bytes));
  // Only the start, because Triton puts binary data after its JSON.
  require_text(text_.substr(0, 4));
}

std::string text_sample(const Source& source, std::int64_t max_bytes) {
  const std::string bytes = source.read_string(0, std::min(max_bytes, source.size_bytes()));
  return std::string(without_byte_order_mark(bytes));
}

bool has_binary_bytes(std::string_view text) {
  constexpr char kDosEndMark = '\x1a';
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r' && byte != kDosEndMark;
  });
}

void require_text(std::string_view text) {
  if (has_binary_bytes(text)) {
    fail("is binary, or text in UTF-32 or in UTF-16 without a byte-order mark (save it as UTF-8)");
  }
}

}  // namespace tenspect
