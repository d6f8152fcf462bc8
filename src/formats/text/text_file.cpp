#include "formats/text/text_file.hpp"

#include <utf8.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>

#include "core/byte_order.hpp"
#include "core/checked.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "core/parallel.hpp"
#include "formats/text/value_arena.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::int64_t kTextReadBytes = 4 * kMiB;

bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::optional<std::string> utf8_from_utf16(std::string_view bytes) {
  const ByteOrder order = bytes.front() == '\xff' ? ByteOrder::Little : ByteOrder::Big;
  std::u16string units;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    units.push_back(load<char16_t>(&bytes[i], order));
  }
  std::string text;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return std::nullopt;
  }
  return text;
}

}  // namespace

TextFile::TextFile(const Source& source) {
  const std::int64_t size_bytes = source.size_bytes();
  const std::shared_ptr<std::byte> memory = uninitialised_bytes(size_bytes + 1);
  const std::span<std::byte> bytes(memory.get(), size_bytes);
  parallel_for(
      divide_rounding_up(size_bytes, kTextReadBytes),
      [&](std::int64_t piece) {
        const std::int64_t start = piece * kTextReadBytes;
        source.read(start, bytes.subspan(start, std::min(kTextReadBytes, size_bytes - start)));
      },
      source.access() == Access::Sequential ? 1 : kAllWorkers);
  memory.get()[size_bytes] = std::byte{0};
  owner_ = memory;
  text_ = text_of(bytes);

  if (has_utf16_mark(text_)) {
    std::optional<std::string> converted = utf8_from_utf16(text_);
    if (!converted || size_bytes % 2 != 0) {
      fail("starts as UTF-16 text but is damaged or cut off (save it again as UTF-8)");
    }
    const auto owner = std::make_shared<const std::string>(std::move(*converted));
    text_ = *owner;
    owner_ = owner;
  }
  while (text_.starts_with(kUtf8Mark)) {
    text_.remove_prefix(kUtf8Mark.size());
  }
}

std::string text_sample(const Source& source, std::int64_t max_bytes) {
  std::string bytes = source.read_string(0, std::min(max_bytes, source.size_bytes()));
  if (has_utf16_mark(bytes)) {
    return utf8_from_utf16(bytes).value_or("");
  }
  return bytes.starts_with(kUtf8Mark) ? bytes.substr(kUtf8Mark.size()) : bytes;
}

bool has_binary_bytes(std::string_view text) {
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  });
}

}  // namespace tenspect
