#include "kernels/encode.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "kernels/decode.hpp"
#include "kernels/narrow_floats.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

/// Encodes values of one dtype. Each call says whether the dtype holds the value.
class Encoder {
 public:
  explicit Encoder(DType dtype)
      : part_(part_dtype(dtype)),
        kind_(kind_of(dtype)),
        part_width_(unpacked_width(part_)),
        bits_(static_cast<int>(8 * info_of(dtype).block_bytes / info_of(dtype).block_elements)) {
    if (kind_ == DTypeKind::Quantised || kind_ == DTypeKind::Opaque) {
      fail(ErrorKind::Unsupported,
           "cannot cast to {}: tenspect reads quantised types but does not make them",
           name_of(dtype));
    }
  }

  bool operator()(const Complex& value, std::byte* out) const {
    if (kind_ == DTypeKind::Complex) {
      return put_float(value.real, out) && put_float(value.imag, out + part_width_);
    }
    return value.imag == 0 && (*this)(value.real, out);
  }

  bool operator()(double value, std::byte* out) const {
    if (kind_ == DTypeKind::Float) {
      return put_float(value, out);
    }
    if (kind_ == DTypeKind::Complex) {
      return (*this)(Complex{value, 0}, out);
    }
    const double whole = kind_ == DTypeKind::Bool ? value : std::nearbyint(value);
    if (!(whole >= -0x1p63 && whole < 0x1p64) || std::trunc(whole) != whole) {
      return false;
    }
    return put_integer(static_cast<std::uint64_t>(std::fabs(whole)), whole < 0, out);
  }

  bool operator()(std::int64_t value, std::byte* out) const {
    const auto bits = static_cast<std::uint64_t>(value);
    return put_integer(value < 0 ? 0 - bits : bits, value < 0, out);
  }

  bool operator()(std::uint64_t value, std::byte* out) const {
    return put_integer(value, false, out);
  }

  bool operator()(bool value, std::byte* out) const {
    return put_integer(value ? 1 : 0, false, out);
  }

 private:
  bool put_float(double value, std::byte* out) const {
    if (part_ == DType::Float64) {
      store(out, value);
      return true;
    }
    if (part_ == DType::Float32) {
      constexpr double kRoundsToInfinity = 0x1.ffffffp127;
      const bool fits = !std::isfinite(value) || std::fabs(value) < kRoundsToInfinity;
      store(out, fits ? static_cast<float>(value) : 0.0F);
      return fits;
    }
    const std::optional<std::uint16_t> code = encode_small_float(part_, value);
    put_low_bytes(code.value_or(0), out);
    return code.has_value();
  }

  bool put_integer(std::uint64_t magnitude, bool is_negative, std::byte* out) const {
    if (kind_ == DTypeKind::Float || kind_ == DTypeKind::Complex) {
      if (part_ != DType::Float64 && magnitude >> 53 != 0 && (magnitude & 0x7ff) != 0) {
        // A sticky bit for those dropped keeps the step through float64 from rounding twice.
        magnitude = (magnitude & ~std::uint64_t{0x7ff}) | 0x800;
      }
      return (*this)(static_cast<double>(magnitude) * (is_negative ? -1 : 1), out);
    }
    const std::uint64_t mask = kind_ == DTypeKind::Bool ? 1 : ~std::uint64_t{0} >> (64 - bits_);
    put_low_bytes((is_negative ? 0 - magnitude : magnitude) & mask, out);
    if (kind_ == DTypeKind::Signed) {
      return magnitude <= mask / 2 + (is_negative ? 1 : 0);
    }
    return !is_negative && magnitude <= mask;
  }

  void put_low_bytes(std::uint64_t bits, std::byte* out) const {
    // clang-format off
    switch (part_width_) {
      case 1:  return store(out, static_cast<std::uint8_t>(bits));
      case 2:  return store(out, static_cast<std::uint16_t>(bits));
      case 4:  return store(out, static_cast<std::uint32_t>(bits));
      default: return store(out, bits);
    }
    // clang-format on
  }

  DType part_;
  DTypeKind kind_;
  std::size_t part_width_;
  int bits_;
};

/// A step's buffers, at most 32 KiB, stay in the first-level cache.
constexpr std::size_t kCastStepValues = 1024;

/// Empty if a value is not finite as a float.
std::optional<CastLosses> narrow_doubles(const std::byte* elements, std::byte* out,
                                         std::size_t count) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  CastLosses losses;
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = load<double>(elements + i * sizeof(double));
    if (std::isnan(value) || std::abs(value) > kLargest) {
      return std::nullopt;
    }
    const auto narrowed = static_cast<float>(value);
    losses.underflowed += narrowed == 0 && value != 0 ? 1 : 0;
    store(out + i * sizeof(float), narrowed);
  }
  return losses;
}

std::optional<CastLosses> cast_floats_quickly(DType from, const std::byte* elements, DType to,
                                              std::byte* out, std::size_t count) {
  if (from == DType::Float64 && to == DType::Float32) {
    return narrow_doubles(elements, out, count);
  }
  // A float holds every integer of half its width, as when pixels become float32.
  const bool is_held_integer = is_integer(from) && unpacked_width(from) < unpacked_width(to);
  if ((value_type_of(from) != ValueType::Float32 && !is_held_integer) ||
      (to != DType::Float32 && !is_small_float(to))) {
    return std::nullopt;
  }
  std::array<float, kCastStepValues> buffer;
  const std::span values(buffer.data(), count);
  decode(from, elements, values);
  if (to == DType::Float32) {
    std::memcpy(out, values.data(), values.size_bytes());
    return CastLosses{};
  }
  return narrow_floats(values, to, out);
}

/// Counts what became of `values`, which `out` holds as `to`, by reading them back.
template <class Value, class Decoded>
CastLosses losses_of(std::span<const Decoded> values, DType to, const std::byte* out) {
  CastLosses losses;
  const bool is_to_integer = is_integer(to) || to == DType::Bool;
  if (std::is_integral_v<Value> ? is_to_integer : part_dtype(to) == DType::Float64) {
    return losses;
  }
  // A complex number's parts count as two values.
  const std::size_t parts = kind_of(to) == DTypeKind::Complex ? 2 : 1;
  std::array<double, 2 * kCastStepValues> stored;
  decode(part_dtype(to), out, std::span(stored.data(), parts * values.size()));
  const auto count_float = [&](double before, double after) {
    losses.rounded_fractions += is_to_integer && after != before ? 1 : 0;
    losses.underflowed += !is_to_integer && after == 0 && before != 0 ? 1 : 0;
  };
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double after = stored[parts * i];
    if constexpr (std::is_integral_v<Value>) {
      constexpr double kPastLargest = std::is_signed_v<Value> ? 0x1p63 : 0x1p64;
      const bool is_kept =
          after < kPastLargest && static_cast<Value>(after) == static_cast<Value>(values[i]);
      losses.changed_integers += is_kept ? 0 : 1;
    } else if constexpr (std::is_same_v<Value, Complex>) {
      count_float(values[i].real, after);
      count_float(values[i].imag, parts == 2 ? stored[2 * i + 1] : 0);
    } else {
      count_float(values[i], after);
    }
  }
  return losses;
}

template <class Decoded, class Value = Decoded>
CastLosses cast_through(DType from, const std::byte* elements, DType to, std::byte* out,
                        std::size_t count) {
  std::array<Decoded, kCastStepValues> values;
  decode(from, elements, std::span(values.data(), count));
  if (std::is_same_v<Value, std::int64_t> && to == DType::Int64) {
    std::memcpy(out, values.data(), count * sizeof(std::int64_t));
    return {};
  }
  const Encoder encode(to);
  const std::size_t width = unpacked_width(to);
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<Value>(values[i]);
    if (!encode(value, out + i * width)) {
      fail("cannot cast {} to {}, which cannot hold the value {} (choose a dtype that can)",
           name_of(from), name_of(to), scalar_text(from, value));
    }
  }
  if (std::is_integral_v<Value> && unpacked_width(from) < unpacked_width(part_dtype(to))) {
    return {};
  }
  return losses_of<Value>(std::span<const Decoded>(values.data(), count), to, out);
}

CastLosses cast_step(DType from, const std::byte* elements, DType to, std::byte* out,
                     std::size_t count) {
  if (const auto losses = cast_floats_quickly(from, elements, to, out, count)) {
    return *losses;
  }
  switch (value_type_of(from)) {
    case ValueType::Int64:
      return cast_through<std::int64_t>(from, elements, to, out, count);
    case ValueType::UInt64:
      return cast_through<std::int64_t, std::uint64_t>(from, elements, to, out, count);
    case ValueType::Complex:
      return cast_through<Complex>(from, elements, to, out, count);
    default:
      return cast_through<double>(from, elements, to, out, count);
  }
}

}  // namespace

void encode_scalar(DType dtype, const Scalar& value, std::byte* element) {
  const Encoder encode(dtype);
  if (!std::visit([&](const auto& number) { return encode(number, element); }, value)) {
    fail("{} cannot hold the value {}", name_of(dtype), scalar_text(DType::Float64, value));
  }
}

CastLosses cast_elements(DType from, const std::byte* elements, DType to, std::byte* out,
                         std::size_t count) {
  const std::size_t from_width = unpacked_width(from);
  const std::size_t to_width = unpacked_width(to);
  CastLosses losses;
  for (std::size_t done = 0; done < count; done += kCastStepValues) {
    losses += cast_step(from, elements + done * from_width, to, out + done * to_width,
                        std::min(kCastStepValues, count - done));
  }
  return losses;
}

}  // namespace tenspect
