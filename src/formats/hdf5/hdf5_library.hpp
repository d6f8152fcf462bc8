#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "runtime/shared_library.hpp"

namespace tenspect::hdf5 {

// The part of libhdf5's interface that is alike from 1.10.5 to 2.x. It is declared here since the
// headers hold for one version only, and the system's is not known until it is loaded.

using Id = std::int64_t;
using Size = std::uint64_t;

/// H5P_DEFAULT, H5S_ALL and H5E_DEFAULT.
inline constexpr Id kDefault = 0;

/// The start of H5L_info_t.
struct LinkInfo {
  enum class Type : int { Hard, Soft };  // Any other leads to another file.
  Type type;
};

/// H5E_error2_t.
struct ErrorRecord {
  Id error_class, major, minor;
  unsigned line;
  const char *function, *file, *description;
};

using LinkVisitor = int(Id, const char*, const LinkInfo*, void*);
using AttributeVisitor = int(Id, const char*, const void*, void*);
using ErrorVisitor = int(unsigned, const ErrorRecord*, void*);

// clang-format off
#define TENSPECT_HDF5_FUNCTIONS(ROW) \
  ROW(H5open, int()) \
  ROW(H5get_libversion, int(unsigned*, unsigned*, unsigned*)) \
  ROW(H5free_memory, int(void*)) \
  ROW(H5PLset_loading_state, int(unsigned)) \
  ROW(H5Eset_auto2, int(Id, void*, void*)) \
  ROW(H5Ewalk2, int(Id, int, ErrorVisitor*, void*)) \
  ROW(H5Idec_ref, int(Id)) \
  ROW(H5Iget_type, int(Id)) \
  ROW(H5FDregister, Id(const void*)) \
  ROW(H5Fopen, Id(const char*, unsigned, Id)) \
  ROW(H5Oopen, Id(Id, const char*, Id)) \
  ROW(H5Aiterate2, int(Id, int, int, Size*, AttributeVisitor*, void*)) \
  ROW(H5Aopen, Id(Id, const char*, Id)) \
  ROW(H5Aget_space, Id(Id)) \
  ROW(H5Aget_type, Id(Id)) \
  ROW(H5Aread, int(Id, Id, void*)) \
  ROW(H5Dget_space, Id(Id)) \
  ROW(H5Dget_type, Id(Id)) \
  ROW(H5Dget_create_plist, Id(Id)) \
  ROW(H5Dget_offset, Size(Id)) \
  ROW(H5Dget_storage_size, Size(Id)) \
  ROW(H5Dget_num_chunks, int(Id, Id, Size*)) \
  ROW(H5Dread, int(Id, Id, Id, Id, Id, void*)) \
  ROW(H5Pcreate, Id(Id)) \
  ROW(H5Pset_driver, int(Id, Id, const void*)) \
  ROW(H5Pget_layout, int(Id)) \
  ROW(H5Pget_chunk, int(Id, int, Size*)) \
  ROW(H5Pget_chunk_opts, int(Id, unsigned*)) \
  ROW(H5Pget_external_count, int(Id)) \
  ROW(H5Pget_virtual_count, int(Id, std::size_t*)) \
  ROW(H5Pget_virtual_filename, std::ptrdiff_t(Id, std::size_t, char*, std::size_t)) \
  ROW(H5Pget_virtual_dsetname, std::ptrdiff_t(Id, std::size_t, char*, std::size_t)) \
  ROW(H5Pget_nfilters, int(Id)) \
  ROW(H5Pget_filter2, int(Id, unsigned, unsigned*, std::size_t*, unsigned*, std::size_t, char*, unsigned*)) \
  ROW(H5Pfill_value_defined, int(Id, int*)) \
  ROW(H5Pget_fill_time, int(Id, int*)) \
  ROW(H5Pget_fill_value, int(Id, Id, void*)) \
  ROW(H5Screate_simple, Id(int, const Size*, const Size*)) \
  ROW(H5Sget_simple_extent_ndims, int(Id)) \
  ROW(H5Sget_simple_extent_dims, int(Id, Size*, Size*)) \
  ROW(H5Sget_simple_extent_npoints, std::int64_t(Id)) \
  ROW(H5Sselect_hyperslab, int(Id, int, const Size*, const Size*, const Size*, const Size*)) \
  ROW(H5Tconvert, int(Id, Id, std::size_t, void*, void*, Id)) \
  ROW(H5Tget_class, int(Id)) \
  ROW(H5Tget_size, std::size_t(Id)) \
  ROW(H5Tget_order, int(Id)) \
  ROW(H5Tget_sign, int(Id)) \
  ROW(H5Tget_precision, std::size_t(Id)) \
  ROW(H5Tget_fields, int(Id, std::size_t*, std::size_t*, std::size_t*, std::size_t*, std::size_t*)) \
  ROW(H5Tget_ebias, std::size_t(Id)) \
  ROW(H5Tget_super, Id(Id)) \
  ROW(H5Tget_native_type, Id(Id, int)) \
  ROW(H5Tget_nmembers, int(Id)) \
  ROW(H5Tget_member_name, char*(Id, unsigned)) \
  ROW(H5Tget_member_type, Id(Id, unsigned)) \
  ROW(H5Tget_member_offset, std::size_t(Id, unsigned)) \
  ROW(H5Tget_array_ndims, int(Id)) \
  ROW(H5Tget_array_dims2, int(Id, Size*)) \
  ROW(H5Tis_variable_str, int(Id))

/// Those that were renamed, with the newer name and then the older. The older H5Dread_chunk lacks
/// the last parameter, and ignores it.
#define TENSPECT_HDF5_RENAMED_FUNCTIONS(ROW) \
  ROW(H5Literate2, H5Literate, int(Id, int, int, Size*, LinkVisitor*, void*)) \
  ROW(H5Oget_info3, H5Oget_info2, int(Id, void*, unsigned)) \
  ROW(H5Treclaim, H5Dvlen_reclaim, int(Id, Id, Id, void*)) \
  ROW(H5Dread_chunk2, H5Dread_chunk, int(Id, Id, const Size*, std::uint32_t*, void*, std::size_t*))
// clang-format on

struct Library {
  explicit Library(const SharedLibrary& library);

#define TENSPECT_HDF5_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name;
#define TENSPECT_HDF5_RENAMED_MEMBER(name, old_name, ...) std::add_pointer_t<__VA_ARGS__> name;
  TENSPECT_HDF5_FUNCTIONS(TENSPECT_HDF5_MEMBER)
  TENSPECT_HDF5_RENAMED_FUNCTIONS(TENSPECT_HDF5_RENAMED_MEMBER)
#undef TENSPECT_HDF5_MEMBER
#undef TENSPECT_HDF5_RENAMED_MEMBER

  /// `H5open` sets these.
  const Id* file_access_class;
  const Id* native_int64;
  const Id* native_uint64;
  const Id* native_double;
};

/// Loads it on the first call, and throws `Error` if the system has none. Its functions are for
/// the sandbox alone.
[[nodiscard]] const Library& h5();

/// As in "1.10.8".
[[nodiscard]] std::string library_version();

/// Throws an `Error` with the cause of the library's latest failure. Its kind is `Unsupported` if
/// the file may be newer than the library.
[[noreturn]] void fail_in_library();

/// Throws if `result` is negative.
template <class Result>
Result checked(Result result) {
  if (result < 0) {
    fail_in_library();
  }
  return result;
}

/// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(Id id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) {
      h5().H5Idec_ref(id_);
    }
  }

  // NOLINTNEXTLINE(google-explicit-constructor): it stands for its identifier in every call.
  operator Id() const { return id_; }

 private:
  Id id_;
};

}  // namespace tenspect::hdf5
