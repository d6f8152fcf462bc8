#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/dtype.hpp"
#include "tenspect/handle.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/location.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// Where a tensor's values come from: a file, memory, or other tensors. Opaque to users.
class Storage;
using StorageHandle = Handle<std::shared_ptr<const Storage>>;

/// Whether a file names a tensor's dtype, or it was inferred from numbers written as text.
enum class DTypeBasis : std::uint8_t { Stated, Inferred };

/// What a file says about a tensor besides its dtype, layout and location.
struct Provenance {
  /// The path as it was given; empty for a tensor made in memory.
  std::string file;
  /// The device as the file spells it, such as "cuda:0"; empty if it names none.
  std::string device;
  /// The file's own name for an `Opaque` dtype, such as "object".
  std::string dtype_name;
  DTypeBasis dtype_basis = DTypeBasis::Stated;
};

/// A dtype and a layout over shared, immutable storage. Copies are cheap and safe across threads.
/// Values are read only when asked for.
class Tensor {
 public:
  /// By default a `NotInit` tensor: plans work on it, and asking for its values throws.
  /// Throws `Error` if `layout` leaves the storage, or `dtype` has another width than its elements.
  Tensor(DType dtype, Layout layout, StorageHandle handle = NotInit{},
         TensorLocation location = TensorLocation::Host,
         std::shared_ptr<const Provenance> provenance = nullptr);

  /// Copies `bytes`: row-major, little-endian, packed as in a file.
  /// Throws `Error` unless their number is what `dtype` and `shape` need.
  [[nodiscard]] static Tensor from_bytes(DType dtype, Shape shape,
                                         std::span<const std::byte> bytes);

  /// As `from_bytes`, for values whose C++ type has the representation of `dtype`.
  template <class T>
  [[nodiscard]] static Tensor from_values(DType dtype, const Shape& shape,
                                          const std::vector<T>& values) {
    return from_bytes(dtype, shape, std::as_bytes(std::span(values)));
  }

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  /// `name_of(dtype())`, or the file's own name for an `Opaque` dtype.
  [[nodiscard]] std::string_view dtype_name() const;
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Shape& shape() const noexcept { return layout_.shape(); }
  [[nodiscard]] std::size_t rank() const noexcept { return layout_.rank(); }
  [[nodiscard]] std::int64_t element_count() const noexcept { return layout_.element_count(); }
  /// The size of a row-major copy; for an `Opaque` dtype, the size in the file.
  [[nodiscard]] std::int64_t size_bytes() const;
  [[nodiscard]] TensorLocation location() const noexcept { return location_; }
  [[nodiscard]] const Provenance& provenance() const noexcept;
  [[nodiscard]] const StorageHandle& handle() const noexcept { return handle_; }

  /// Why the values cannot be read (`NotInit`, strings, an unknown quantisation); else empty.
  [[nodiscard]] std::string unreadable_reason() const;

  /// Another view of the same storage. Throws `Error` if `layout` reaches outside it.
  [[nodiscard]] Tensor with_layout(Layout layout) const;
  [[nodiscard]] Tensor with_location(TensorLocation location) const;
  /// The same values under `Layout::contiguous(shape())`, in a storage of their own. Lazy.
  [[nodiscard]] Tensor row_major_copy() const;
  /// A view where `plan_reshape` finds one, else a lazy copy.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const;
  /// Rounds once, to nearest even. Lazy: reading throws `Error` at a finite value that would
  /// become non-finite, or at a value that an integer type cannot hold.
  [[nodiscard]] Tensor cast(DType dtype) const;

  /// Every value, in row-major order. Throws `Error` if there is an `unreadable_reason`.
  [[nodiscard]] std::vector<Scalar> values() const;
  /// One value. Throws `Error` if `index` is outside the shape.
  [[nodiscard]] Scalar at(const Index& index) const;

 private:
  Layout layout_;
  StorageHandle handle_;
  std::shared_ptr<const Provenance> provenance_;
  TensorLocation location_;
  DType dtype_;
};

}  // namespace tenspect
