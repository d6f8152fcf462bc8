#include "formats/hdf5/hdf5_library.hpp"

#include <cstdlib>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect::hdf5 {
namespace {

std::vector<std::string> library_file_names() {
  if (const char* const chosen = std::getenv("TENSPECT_LIBHDF5");
      chosen != nullptr && *chosen != 0) {
    return {chosen};
  }
  std::vector<std::string> names;
  // Versions 2, 1.14, 1.12 and 1.10, and then whatever a development package links to.
  for (const char* const version : {".320", ".310", ".200", ".103", ""}) {
    names.push_back(std::string("libhdf5.so") + version);
    names.push_back(std::string("libhdf5_serial.so") + version);
  }
  return names;
}

}  // namespace

Library::Library(const SharedLibrary& library)
    : file_access_class(library.require<Id>("H5P_CLS_FILE_ACCESS_ID_g")),
      native_int64(library.require<Id>("H5T_NATIVE_INT64_g")),
      native_uint64(library.require<Id>("H5T_NATIVE_UINT64_g")),
      native_double(library.require<Id>("H5T_NATIVE_DOUBLE_g")) {
#define TENSPECT_HDF5_LOAD(name, ...) (name) = library.require<__VA_ARGS__>(#name);
#define TENSPECT_HDF5_LOAD_RENAMED(name, old_name, ...) \
  (name) = library.require<__VA_ARGS__>(library.find<void>(#name) != nullptr ? #name : #old_name);
  TENSPECT_HDF5_FUNCTIONS(TENSPECT_HDF5_LOAD)
  TENSPECT_HDF5_RENAMED_FUNCTIONS(TENSPECT_HDF5_LOAD_RENAMED)
#undef TENSPECT_HDF5_LOAD
#undef TENSPECT_HDF5_LOAD_RENAMED
}

const Library& h5() {
  static const Library library(SharedLibrary(library_file_names(), "reading HDF5",
                                             "libhdf5 (Debian's libhdf5-dev, conda-forge's hdf5, "
                                             "or the file that TENSPECT_LIBHDF5 names)"));
  return library;
}

std::string library_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  h5().H5get_libversion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

void fail_in_library() {
  constexpr int kInnermostFirst = 0;
  std::string cause;
  const auto take_first = [](unsigned /*depth*/, const ErrorRecord* record, void* text) {
    *static_cast<std::string*>(text) = record->description != nullptr ? record->description : "";
    return 1;
  };
  h5().H5Ewalk2(kDefault, kInnermostFirst, take_first, &cause);
  cause = printable(excerpt(cause, 200));
  if (cause.starts_with("truncated file")) {
    fail("the file is cut off; copy or download it again ({})", cause);
  }
  if (cause.find("version") != std::string::npos) {
    fail(ErrorKind::Unsupported,
         "it is damaged, or newer than libhdf5 {} (TENSPECT_LIBHDF5 can name a later one): {}",
         library_version(), cause);
  }
  fail("the file is damaged (libhdf5: {})", cause.empty() ? "it cannot be read" : cause);
}

}  // namespace tenspect::hdf5
