#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/decode.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "kernels/convert_each.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// These plain loops are vectorised by the compiler, once for each target.

template <class Stored, class Out>
HWY_INLINE void widen_each(const std::byte* elements, std::span<Out> out) {
  convert_each<Stored>(elements, out, [](Stored stored) HWY_ATTR { return stored; });
}

template <class Out>
HWY_INLINE void decode_integers(DType dtype, const std::byte* elements, std::span<Out> out) {
  const auto low_bits = [&](int mask, int sign) HWY_ATTR {
    convert_each<std::uint8_t>(elements, out,
                               [=](int code) HWY_ATTR { return ((code & mask) ^ sign) - sign; });
  };
  // clang-format off
  switch (dtype) {
    case DType::Int8:   return widen_each<std::int8_t>(elements, out);
    case DType::Int16:  return widen_each<std::int16_t>(elements, out);
    case DType::Int32:  return widen_each<std::int32_t>(elements, out);
    case DType::Int64:  return widen_each<std::int64_t>(elements, out);
    case DType::UInt8:  return widen_each<std::uint8_t>(elements, out);
    case DType::UInt16: return widen_each<std::uint16_t>(elements, out);
    case DType::UInt32: return widen_each<std::uint32_t>(elements, out);
    case DType::UInt64: return widen_each<std::uint64_t>(elements, out);
    case DType::Int4:   return low_bits(15, 8);
    case DType::UInt4:  return low_bits(15, 0);
    case DType::Int2:   return low_bits(3, 2);
    case DType::UInt2:  return low_bits(3, 0);
    case DType::Bool:
      return convert_each<std::uint8_t>(elements, out, [](int code) HWY_ATTR { return std::min(code, 1); });
    default:            fail("{} values cannot be read as integers", name_of(dtype));
  }
  // clang-format on
}

HWY_INLINE float widen_float16(std::uint32_t half) {
  const std::uint32_t magnitude = half & 0x7fffU;
  const float finite = std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  const std::uint32_t non_finite = magnitude >= 0x7c00U ? 0x7f800000U : 0;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(finite) | non_finite |
                              (half & 0x8000U) << 16);
}

void decode_float16(const std::byte* elements, std::span<float> out) {
  std::size_t done = 0;
  // Below AVX2, Highway 1.0 turns infinities and NaNs into finite values.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const hn::Repartition<std::uint8_t, decltype(halves)> bytes;
  for (; done + hn::Lanes(floats) <= out.size(); done += hn::Lanes(floats)) {
    const auto stored =
        hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(elements) + 2 * done);
    hn::StoreU(hn::PromoteTo(floats, hn::BitCast(halves, stored)), floats, out.data() + done);
  }
#endif
  convert_each<std::uint16_t>(elements + 2 * done, out.subspan(done),
                              [](std::uint32_t half) HWY_ATTR { return widen_float16(half); });
}

void to_floats(DType dtype, const std::byte* elements, std::span<float> out,
               const float* code_values) {
  if (code_values != nullptr) {
    convert_each<std::uint8_t>(elements, out,
                               [=](std::uint8_t code) HWY_ATTR { return code_values[code]; });
  } else if (dtype == DType::BFloat16) {
    convert_each<std::uint16_t>(elements, out, [](std::uint32_t bits) HWY_ATTR {
      return std::bit_cast<float>(bits << 16);
    });
  } else if (dtype == DType::Float16) {
    decode_float16(elements, out);
  } else if (is_real_float(dtype)) {
    widen_each<float>(elements, out);
  } else {
    decode_integers(dtype, elements, out);
  }
}

void to_doubles(DType dtype, const std::byte* elements, std::span<double> out) {
  if (dtype == DType::Float64) {
    widen_each<double>(elements, out);
  } else if (is_real_float(dtype)) {
    widen_each<float>(elements, out);
  } else {
    decode_integers(dtype, elements, out);
  }
}

/// The squares of float32 parts neither overflow nor underflow in float64.
void complex64_to_magnitudes(const std::byte* elements, std::span<double> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    const double real = load<float>(elements + 8 * i);
    const double imag = load<float>(elements + 8 * i + 4);
    out[i] = std::sqrt(real * real + imag * imag);
  }
}

void to_integers(DType dtype, const std::byte* elements, std::span<std::int64_t> out) {
  decode_integers(dtype, elements, out);
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {
namespace {

/// Conversions in two steps go through a buffer of this many values, which stays in cache.
constexpr std::size_t kStepValues = 512;

/// The value of each code of a float of one byte or less; null for other dtypes.
const float* code_values_of(DType dtype) {
  using Values = std::array<float, 256>;
  constexpr auto kFirst = static_cast<std::size_t>(DType::Float8E4M3FN);
  constexpr auto kLast = static_cast<std::size_t>(DType::Float4E2M1FN);
  const auto row = static_cast<std::size_t>(dtype);
  if (row < kFirst || row > kLast) {
    return nullptr;
  }
  static const auto tables = [] {
    std::array<Values, kLast - kFirst + 1> made{};
    for (std::size_t table = 0; table < made.size(); ++table) {
      for (std::uint16_t code = 0; code < 256; ++code) {
        made[table][code] = decode_small_float(static_cast<DType>(kFirst + table), code);
      }
    }
    return made;
  }();
  return tables[row - kFirst].data();
}

/// Decodes to `Step` first, and hands each buffer to `finish` with its part of `out`.
template <class Step, class Out, class Finish>
void decode_in_steps(DType dtype, const std::byte* elements, std::span<Out> out, Finish finish) {
  alignas(Step) std::array<std::byte, kStepValues * sizeof(Step)> buffer;
  const std::size_t width = unpacked_width(dtype);
  for (std::size_t done = 0; done < out.size(); done += kStepValues) {
    const std::span<Out> part = out.subspan(done, std::min(kStepValues, out.size() - done));
    auto* const steps = reinterpret_cast<Step*>(buffer.data());
    decode(dtype, elements + done * width, std::span(steps, part.size()));
    finish(steps, part);
  }
}

double magnitude_of(const Complex& number) {
  const double square = number.real * number.real + number.imag * number.imag;
  if ((square > 1e-290 && square < 1e290) || std::isnan(square)) {
    return std::sqrt(square);
  }
  const double magnitude = std::hypot(number.real, number.imag);
  // A finite number stays finite, so that it is not counted as an infinity.
  return std::isfinite(number.real) && std::isfinite(number.imag)
             ? std::min(magnitude, std::numeric_limits<double>::max())
             : magnitude;
}

}  // namespace

void decode(DType dtype, const std::byte* elements, std::span<float> out) {
  TENSPECT_DISPATCH(to_floats)(dtype, elements, out, code_values_of(dtype));
}

void decode(DType dtype, const std::byte* elements, std::span<double> out) {
  if (dtype == DType::Complex64) {
    TENSPECT_DISPATCH(complex64_to_magnitudes)(elements, out);
  } else if (kind_of(dtype) == DTypeKind::Complex) {
    decode_in_steps<Complex>(
        dtype, elements, out, [](const Complex* steps, std::span<double> part) {
          std::transform(steps, steps + part.size(), part.begin(), magnitude_of);
        });
  } else if (is_small_float(dtype)) {
    decode_in_steps<float>(dtype, elements, out, [](const float* steps, std::span<double> part) {
      decode(DType::Float32, reinterpret_cast<const std::byte*>(steps), part);
    });
  } else {
    TENSPECT_DISPATCH(to_doubles)(dtype, elements, out);
  }
}

void decode(DType dtype, const std::byte* elements, std::span<std::int64_t> out) {
  TENSPECT_DISPATCH(to_integers)(dtype, elements, out);
}

void decode(DType dtype, const std::byte* elements, std::span<Complex> out) {
  if (kind_of(dtype) == DTypeKind::Complex) {
    decode(part_dtype(dtype), elements,
           std::span(reinterpret_cast<double*>(out.data()), 2 * out.size()));
    return;
  }
  decode_in_steps<double>(dtype, elements, out, [](const double* steps, std::span<Complex> part) {
    std::transform(steps, steps + part.size(), part.begin(), [](double real) {
      return Complex{real, 0};
    });
  });
}

Scalar decode_scalar(DType dtype, const std::byte* element) {
  const auto one = [&]<class Value>(Value value) {
    decode(dtype, element, std::span(&value, 1));
    return value;
  };
  switch (value_type_of(dtype)) {
    case ValueType::Int64:
      return dtype == DType::Bool ? Scalar(*element != std::byte{0}) : one(std::int64_t{});
    case ValueType::UInt64:
      return load<std::uint64_t>(element);
    case ValueType::Complex:
      return one(Complex{});
    default:
      return one(double{});
  }
}

}  // namespace tenspect
#endif
