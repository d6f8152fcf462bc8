#include "formats/numpy/numpy_type.hpp"

#include <array>
#include <optional>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/file_index.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

struct NumpyNumber {
  DType dtype;
  std::string_view code;
  /// One-letter spellings, with the sizes of 64-bit Linux.
  std::string_view letters;
};

constexpr std::array<NumpyNumber, 14> kNumpyNumbers{{
    {DType::Float32, "f4", "f"},
    {DType::Float64, "f8", "d"},
    {DType::Float16, "f2", "e"},
    {DType::Bool, "b1", "?"},
    {DType::Int8, "i1", "b"},
    {DType::Int16, "i2", "h"},
    {DType::Int32, "i4", "i"},
    {DType::Int64, "i8", "lq"},
    {DType::UInt8, "u1", "B"},
    {DType::UInt16, "u2", "H"},
    {DType::UInt32, "u4", "I"},
    {DType::UInt64, "u8", "LQ"},
    {DType::Complex64, "c8", "F"},
    {DType::Complex128, "c16", "D"},
}};

std::optional<DType> numpy_number(std::string_view code) {
  for (const NumpyNumber& number : kNumpyNumbers) {
    const bool is_letter = code.size() == 1 && number.letters.find(code) != std::string_view::npos;
    if (code == number.code || is_letter || code == name_of(number.dtype)) {
      return number.dtype;
    }
  }
  // How arrays of ml_dtypes' types are saved.
  if (code == "V2") {
    return DType::BFloat16;
  }
  if (code == "f1") {
    return DType::Float8E5M2;
  }
  // Once ml_dtypes is imported, NumPy knows its names.
  return ml_dtypes_float(code);
}

NumpyType opaque_numpy_type(std::string name, std::int64_t width_bytes, std::string_view reason) {
  return {DType::Opaque, width_bytes, ByteOrder::Little, std::move(name), reason};
}

std::optional<NumpyType> numpy_non_number(std::string_view code) {
  constexpr std::string_view kLongDouble =
      "long double differs between processors; save it with astype('float64')";
  if (code == "O" || code == "O4" || code == "O8") {
    return opaque_numpy_type("object", 8, "an object array holds pickled Python objects");
  }
  if (code.starts_with("M8") || code.starts_with("m8")) {
    return opaque_numpy_type(
        fmt::format("{}64{}", code[0] == 'M' ? "datetime" : "timedelta", excerpt(code.substr(2))),
        8, "dates and durations are not read; save them with astype('int64')");
  }
  const std::optional<std::int64_t> count = code.empty() ? -1 : to_integer(code.substr(1));
  if (!count || *count < 0) {
    return std::nullopt;
  }
  if (code[0] == 'S' || code[0] == 'a') {
    return opaque_numpy_type("bytes", *count, kStringsReason);
  }
  if (code[0] == 'U') {
    return opaque_numpy_type("string", checked_multiply(*count, 4), kStringsReason);
  }
  if (code[0] == 'V') {
    return numpy_void_type(*count);
  }
  if (code == "f12" || code == "f16") {
    return opaque_numpy_type(fmt::format("float{}", *count * 8), *count, kLongDouble);
  }
  if (code == "c24" || code == "c32") {
    return opaque_numpy_type(fmt::format("complex{}", *count * 8), *count, kLongDouble);
  }
  if (code == "c4") {
    return opaque_numpy_type("complex32", *count,
                             "type c4 does not say whether its parts are float16 or bfloat16; save "
                             "it with astype('complex64')");
  }
  return std::nullopt;
}

}  // namespace

std::optional<DType> ml_dtypes_float(std::string_view name) {
  for (const DTypeInfo& info : dtype_table()) {
    if (info.name == name && info.kind == DTypeKind::Float && !is_packed(info.dtype)) {
      return info.dtype;
    }
  }
  return std::nullopt;
}

NumpyType parse_numpy_type(std::string_view text) {
  const std::string_view code = text.find_first_of("<>|=") == 0 ? text.substr(1) : text;
  if (const std::optional<DType> dtype = numpy_number(code)) {
    const std::int64_t width_bytes = packed_bytes(*dtype, 1);
    const bool is_big = text.starts_with('>') && width_bytes > 1;
    NumpyType type{*dtype, width_bytes, is_big ? ByteOrder::Big : ByteOrder::Little};
    type.note = code == "V2" ? "read NumPy's type V2 as bfloat16, which ml_dtypes saves so" : "";
    return type;
  }
  if (std::optional<NumpyType> type = numpy_non_number(code)) {
    return std::move(*type);
  }
  fail(ErrorKind::Unsupported, "'{}' is not a NumPy dtype", printable(excerpt(text)));
}

NumpyType numpy_void_type(std::int64_t width_bytes) {
  return opaque_numpy_type(fmt::format("void{}", checked_multiply(width_bytes, 8)), width_bytes,
                           width_bytes == 1 ? "type V1 does not say which float8, float4 or int4 "
                                              "type it holds; save it with astype('float32')"
                                            : "raw bytes (type V) have no numeric values");
}

std::string numpy_type_text(DType dtype) {
  for (const NumpyNumber& number : kNumpyNumbers) {
    if (number.dtype == dtype) {
      return fmt::format("{}{}", packed_bytes(dtype, 1) == 1 ? '|' : '<', number.code);
    }
  }
  return {};
}

}  // namespace tenspect
