#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tenspect/dtype.hpp"
#include "tenspect/handle.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/location.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// Where a tensor's values come from: a file, memory, or other tensors. Opaque to users.
class Storage;
class CastCounter;
struct DeviceBuffer;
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
  /// The name of its scales, where the file says that it holds quantised codes, as an ONNX node
  /// does.
  std::string scales;
};

/// The dtype that represents a C++ number: `bool`, an integer, `float`, `double` or `std::complex`.
template <class T>
[[nodiscard]] constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    constexpr DType kSigned[] = {DType::Int8, DType::Int16, DType::Int32, DType::Int64};
    constexpr DType kUnsigned[] = {DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
    constexpr auto kPlace = std::bit_width(sizeof(T)) - 1;
    return std::is_signed_v<T> ? kSigned[kPlace] : kUnsigned[kPlace];
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(
        requires(T value) { value.imag(); } && sizeof(T) <= 16,
        "no dtype is known for this type: use cast and copy_to");
    return sizeof(T) == 8 ? DType::Complex64 : DType::Complex128;
  }
}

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

  /// Lends `bytes` without a copy, packed and little-endian. They must outlive the tensor and all
  /// that is made from it, and may change only between the calls that read them.
  /// Throws `Error` if `layout` reaches outside them.
  [[nodiscard]] static Tensor borrow(DType dtype, Layout layout, std::span<const std::byte> bytes);
  /// As above, and keeps `owner` alive for as long as the bytes can be read.
  [[nodiscard]] static Tensor borrow(DType dtype, Layout layout, std::span<const std::byte> bytes,
                                     std::shared_ptr<const void> owner);
  /// As `borrow`, for a buffer of <tenspect/device.hpp>. Whatever reads the values streams them to
  /// the host in copies of a few MiB.
  [[nodiscard]] static Tensor on_device(DType dtype, Layout layout, DeviceBuffer buffer);

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  /// `name_of(dtype())`, or the file's own name for an `Opaque` dtype.
  [[nodiscard]] std::string_view dtype_name() const;
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Shape& shape() const noexcept { return layout_.shape(); }
  [[nodiscard]] std::size_t rank() const noexcept { return layout_.rank(); }
  [[nodiscard]] std::int64_t element_count() const noexcept { return layout_.element_count(); }
  /// The size of a row-major copy; for an `Opaque` dtype, the size in the file.
  [[nodiscard]] std::int64_t size_bytes() const;
  /// Where the tensor is meant to live: `Device` for a device's buffer, and for a file's "cuda:0".
  [[nodiscard]] TensorLocation location() const noexcept { return location_; }
  /// Where its bytes really are: `Device` only if reading them copies from a `DeviceBuffer`.
  [[nodiscard]] TensorLocation residence() const;
  [[nodiscard]] const Provenance& provenance() const noexcept;
  [[nodiscard]] const StorageHandle& handle() const noexcept { return handle_; }

  /// Why the values cannot be read (`NotInit`, strings, an unknown quantisation); else empty.
  [[nodiscard]] std::string unreadable_reason() const;

  /// Another view of the same storage. Throws `Error` if `layout` reaches outside it.
  [[nodiscard]] Tensor with_layout(Layout layout) const;
  /// Changes the label, and moves nothing.
  [[nodiscard]] Tensor with_location(TensorLocation location) const;
  /// The same values under `Layout::contiguous(shape())`, in a storage of their own. Lazy.
  [[nodiscard]] Tensor row_major_copy() const;
  /// A view where `plan_reshape` finds one, else a lazy copy.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const;
  /// Rounds once, to nearest even. Lazy: reading throws `Error` at a finite value that would
  /// become non-finite, or at a value that an integer type cannot hold.
  [[nodiscard]] Tensor cast(DType dtype) const;
  /// As above, and counts what is lost in `counter`, of <tenspect/cast.hpp>.
  [[nodiscard]] Tensor cast(DType dtype, std::shared_ptr<CastCounter> counter) const;

  /// Every value, in row-major order. Throws `Error` if there is an `unreadable_reason`.
  [[nodiscard]] std::vector<Scalar> values() const;
  /// One value. Throws `Error` if `index` is outside the shape.
  [[nodiscard]] Scalar at(const Index& index) const;

  /// Writes the bytes that `from_bytes` takes; of a quantised tensor, its blocks. Throws `Error`
  /// unless `out` has `size_bytes()` of them, or if a view breaks blocks apart.
  void copy_to(std::span<std::byte> out) const;
  void copy_to(const DeviceBuffer& buffer) const;

  /// Every value in row-major order, converted to `T` as by `cast`.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const auto flags = cast(DType::Bool).template to_vector<std::uint8_t>();
      return {flags.begin(), flags.end()};
    } else {
      const Tensor converted = cast(dtype_of<T>());
      std::vector<T> out(static_cast<std::size_t>(element_count()));
      converted.copy_to(std::as_writable_bytes(std::span(out)));
      return out;
    }
  }

 private:
  Layout layout_;
  StorageHandle handle_;
  std::shared_ptr<const Provenance> provenance_;
  TensorLocation location_;
  DType dtype_;
};

}  // namespace tenspect
