#include "io/environment.hpp"

#include <cstdlib>
#include <string_view>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/store.hpp"

namespace tenspect {

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    if (const char* const value = std::getenv(name); value != nullptr && !trimmed(value).empty()) {
      return std::string(trimmed(value));
    }
  }
  return std::nullopt;
}

bool is_variable_on(std::initializer_list<const char*> names) {
  const std::string value = lower_case(first_variable(names).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string with_home(const std::string& path) {
  const std::optional<std::string> home = first_variable({"HOME"});
  return home && (path == "~" || path.starts_with("~/")) ? *home + path.substr(1) : path;
}

std::optional<std::string> settings_text(const std::string& path) {
  const SourcePtr file = disk_store().open_if_present(path);
  if (!file) {
    return std::nullopt;
  }
  return in_context(path, {}, [&] {
    require_within(kHeaderLimit, file->size_bytes());
    const std::string text = file->read_string(0, file->size_bytes());
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  });
}

}  // namespace tenspect
