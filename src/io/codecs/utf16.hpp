#pragma once

#include <string>
#include <string_view>

#include "io/source.hpp"

namespace tenspect {

/// Whether `head` has the byte-order mark that PowerShell and Excel's "Unicode text" write.
[[nodiscard]] inline bool is_utf16(std::string_view head) {
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
}

/// Converts a source that `is_utf16`, and returns any other. Throws `Error` on invalid UTF-16.
[[nodiscard]] SourcePtr as_utf8(SourcePtr source);

/// From the code page of zip members' names that are not marked as UTF-8.
[[nodiscard]] std::string cp437_as_utf8(std::string text);

}  // namespace tenspect
