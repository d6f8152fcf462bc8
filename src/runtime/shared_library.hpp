#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tenspect {

/// A library that is loaded when first needed, since linking it would slow every start. It is never
/// unloaded, so keep one in a function's static.
class SharedLibrary {
 public:
  /// Loads the first of `file_names` that the system has. Without any, throws an `Error` that says
  /// that `purpose`, such as "reading a URL", needs `package`.
  SharedLibrary(std::span<const std::string> file_names, std::string_view purpose,
                std::string_view package);

  /// The function or variable `name`, or null if this version lacks it.
  template <class Type>
  [[nodiscard]] Type* find(const char* name) const {
    return reinterpret_cast<Type*>(address_of(name));
  }

  /// As `find`, but throws rather than give null.
  template <class Type>
  [[nodiscard]] Type* require(const char* name) const {
    return reinterpret_cast<Type*>(required_address_of(name));
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const;
  [[nodiscard]] void* required_address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string file_name_;
};

}  // namespace tenspect
