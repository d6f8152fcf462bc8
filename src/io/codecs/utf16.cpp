#include "io/codecs/utf16.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {

SourcePtr as_utf8(SourcePtr source) {
  const std::int64_t size_bytes = source->size_bytes();
  if (!is_utf16(source->read_string(0, std::min<std::int64_t>(size_bytes, 2)))) {
    return source;
  }
  constexpr Limit kUtf16Limit{"the size of UTF-16 text in bytes", kGiB};
  require_within(kUtf16Limit, size_bytes);
  std::string wide = source->read_string(0, size_bytes);
  std::string narrow(wide.size() / 2 * 3, '\0');
  char* in = wide.data();
  char* out = narrow.data();
  std::size_t in_left = wide.size();
  std::size_t out_left = narrow.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail("this system cannot read UTF-16 (save the file as UTF-8)");
  }
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) {
    fail("starts as UTF-16 text, but is not at byte {} (for headerless data add --raw DTYPE)",
         wide.size() - in_left);
  }
  narrow.resize(narrow.size() - out_left);
  return memory_source(std::move(narrow));
}

}  // namespace tenspect
