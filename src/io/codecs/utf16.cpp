#include "io/codecs/utf16.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

/// Converts `text` as far as it is valid, and leaves the rest in it.
std::string take_as_utf8(std::string& text, const char* encoding, std::size_t most_bytes) {
  std::string converted(most_bytes, '\0');
  char* in = text.data();
  char* out = converted.data();
  std::size_t in_left = text.size();
  std::size_t out_left = converted.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail(ErrorKind::Unsupported, "this system cannot read {} (save the text as UTF-8)", encoding);
  }
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.erase(0, text.size() - in_left);
  converted.resize(converted.size() - out_left);
  return converted;
}

}  // namespace

SourcePtr as_utf8(SourcePtr source) {
  const std::int64_t size_bytes = source->size_bytes();
  if (!is_utf16(source->read_string(0, std::min<std::int64_t>(size_bytes, 2)))) {
    return source;
  }
  constexpr Limit kUtf16Limit{"the size of UTF-16 text in bytes", kGiB};
  require_within(kUtf16Limit, size_bytes);
  std::string wide = source->read_string(0, size_bytes);
  std::string narrow = take_as_utf8(wide, "UTF-16", wide.size() / 2 * 3);
  if (!wide.empty()) {
    fail(ErrorKind::BadInput, Hint{"for headerless data add {}", {{"raw", "DTYPE"}}},
         "starts as UTF-16 text, but is not at byte {}", size_bytes - std::ssize(wide));
  }
  return memory_source(std::move(narrow));
}

std::string cp437_as_utf8(std::string text) {
  const bool is_ascii =
      std::all_of(text.begin(), text.end(), [](unsigned char code) { return code < 0x80; });
  return is_ascii ? text : take_as_utf8(text, "CP437", text.size() * 3);
}

}  // namespace tenspect
