#include "runtime/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include "base/fail.hpp"

namespace tenspect {

SharedLibrary::SharedLibrary(std::span<const std::string> file_names, std::string_view purpose,
                             std::string_view package) {
  for (const std::string& file_name : file_names) {
    handle_ = dlopen(file_name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) {
      file_name_ = file_name;
      return;
    }
  }
  fail(ErrorKind::System, "{} needs {}, which is not installed (tried {})", purpose, package,
       fmt::join(file_names, ", "));
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

void* SharedLibrary::required_address_of(const char* name) const {
  void* address = address_of(name);
  if (address == nullptr) {
    fail(ErrorKind::System, "{} is not a version that tenspect can use: it lacks {}", file_name_,
         name);
  }
  return address;
}

}  // namespace tenspect
