#include "formats/hdf5/hdf5_driver.hpp"

#include <array>
#include <limits>
#include <string_view>

namespace tenspect::hdf5 {
namespace {

constexpr std::string_view kDriverName = "tenspect";

// A sandbox has one thread and one file.
SandboxedFile* current_file = nullptr;
/// A read into this is noted in it, and not made.
ChunkPlace noted_read;

struct DriverFile {
  /// Room for H5FD_t, which the library fills in.
  std::array<std::uint64_t, 32> common{};
  Size end_of_addresses = 0;
};

/// H5FD_class_t from its name on. What we leave null differs between versions only after `write`.
struct DriverClass {
  const char* name = kDriverName.data();
  Size max_address = std::numeric_limits<std::int64_t>::max();
  /// H5F_CLOSE_STRONG: closing the file closes whatever is open in it.
  int close_degree = 3;
  /// From `terminate` to `dxpl_free`.
  std::array<void*, 11> settings{};
  DriverFile* (*open)(const char*, unsigned, Id, Size) = [](const char* file_name, unsigned, Id,
                                                            Size) {
    return file_name == kDriverName ? new DriverFile : nullptr;
  };
  int (*close)(DriverFile*) = [](DriverFile* file) {
    delete file;
    return 0;
  };
  /// From `cmp` to `free`.
  std::array<void*, 5> allocation{};
  Size (*get_eoa)(const DriverFile*, int) = [](const DriverFile* file, int) {
    return file->end_of_addresses;
  };
  int (*set_eoa)(DriverFile*, int, Size) = [](DriverFile* file, int, Size address) {
    file->end_of_addresses = address;
    return 0;
  };
  Size (*get_eof)(const DriverFile*, int) = [](const DriverFile*, int) {
    return static_cast<Size>(current_file->size_bytes());
  };
  void* get_handle = nullptr;
  int (*read)(DriverFile*, int, Id, Size, std::size_t,
              void*) = [](DriverFile*, int, Id, Size address, std::size_t size_bytes, void* out) {
    if (out == &noted_read) {
      noted_read.offset_bytes = static_cast<std::int64_t>(address);
      noted_read.size_bytes = static_cast<std::int64_t>(size_bytes);
    } else {
      current_file->read(static_cast<std::int64_t>(address),
                         {static_cast<std::byte*>(out), size_bytes});
    }
    return 0;
  };
  int (*write)(DriverFile*, int, Id, Size, std::size_t, const void*) =
      [](DriverFile*, int, Id, Size, std::size_t, const void*) { return -1; };
  std::array<void*, 32> rest{};
};

/// From 1.14 on, the class starts with its version and a number.
struct NumberedDriverClass {
  unsigned version = 1;
  /// The first that is neither reserved nor for testing.
  int number = 512;
  DriverClass unnumbered;
};

Id file_access_list() {
  checked(h5().H5open());
  h5().H5Eset_auto2(kDefault, nullptr, nullptr);
  checked(h5().H5PLset_loading_state(0));
  static const NumberedDriverClass driver;
  const std::string version = library_version();
  const bool is_numbered = !version.starts_with("1.10.") && !version.starts_with("1.12.");
  const Id id =
      checked(is_numbered ? h5().H5FDregister(&driver) : h5().H5FDregister(&driver.unnumbered));
  const Id list = checked(h5().H5Pcreate(*h5().file_access_class));
  checked(h5().H5Pset_driver(list, id, nullptr));
  return list;
}

}  // namespace

Handle open_file(SandboxedFile& file) {
  constexpr unsigned kReadOnly = 0;
  static const Id access = file_access_list();
  current_file = &file;
  return Handle(h5().H5Fopen(kDriverName.data(), kReadOnly, access));
}

// Before 1.14, asking for a chunk's address walks the whole index. Asking to read it does not.
std::optional<ChunkPlace> locate_chunk(Id dataset, const Size* start) {
  noted_read = {};
  std::uint32_t skipped_filters = 0;
  std::size_t room_bytes = std::numeric_limits<std::ptrdiff_t>::max();
  if (h5().H5Dread_chunk2(dataset, kDefault, start, &skipped_filters, &noted_read, &room_bytes) <
          0 ||
      noted_read.size_bytes == 0) {
    return std::nullopt;
  }
  noted_read.skipped_filters = skipped_filters;
  return noted_read;
}

}  // namespace tenspect::hdf5
