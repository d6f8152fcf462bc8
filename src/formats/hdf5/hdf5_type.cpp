#include "formats/hdf5/hdf5_type.hpp"

#include <array>
#include <bit>
#include <memory>
#include <optional>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "layout/shape.hpp"

namespace tenspect::hdf5 {
namespace {

struct FloatFormat {
  DType dtype;
  std::size_t exponent_bits;
  std::size_t mantissa_bits;
};

constexpr auto kFloatFormats = std::to_array<FloatFormat>({
    {DType::Float64, 11, 52},
    {DType::Float32, 8, 23},
    {DType::Float16, 5, 10},
    {DType::BFloat16, 8, 7},
    {DType::Float8E5M2, 5, 2},
});

/// Signed after unsigned, by the logarithm of the width.
constexpr std::array<std::array<DType, 4>, 2> kIntegers{
    {{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64},
     {DType::Int8, DType::Int16, DType::Int32, DType::Int64}}};

std::string member_name(Id type, unsigned member) {
  const std::unique_ptr<char, int (*)(void*)> name(h5().H5Tget_member_name(type, member),
                                                   h5().H5free_memory);
  if (!name) {
    fail_in_library();
  }
  return name.get();
}

std::int64_t width_of(Id type) { return checked_signed(h5().H5Tget_size(type)); }

DType float_dtype(Id type, std::size_t bits) {
  std::size_t sign = 0;
  std::size_t exponent = 0;
  std::size_t mantissa = 0;
  FloatFormat found{};
  checked(h5().H5Tget_fields(type, &sign, &exponent, &found.exponent_bits, &mantissa,
                             &found.mantissa_bits));
  for (const FloatFormat& known : kFloatFormats) {
    if (found.exponent_bits == known.exponent_bits && found.mantissa_bits == known.mantissa_bits &&
        mantissa == 0 && exponent == known.mantissa_bits &&
        sign == exponent + known.exponent_bits && sign + 1 == bits &&
        h5().H5Tget_ebias(type) == (1U << (known.exponent_bits - 1)) - 1) {
      return known.dtype;
    }
  }
  return DType::Opaque;
}

/// Opaque for an integer, a bit field or a float that no dtype stores alike.
NumpyType number_type(Id type) {
  constexpr int kBigEndian = 1;
  const std::size_t width = h5().H5Tget_size(type);
  const int order = checked(h5().H5Tget_order(type));
  NumpyType number{DType::Opaque, width_of(type),
                   order == kBigEndian && width > 1 ? ByteOrder::Big : ByteOrder::Little};
  const TypeClass kind = class_of(type);
  if (order <= kBigEndian && h5().H5Tget_precision(type) == 8 * width && width <= 8 &&
      std::has_single_bit(width)) {
    const bool is_signed = kind == TypeClass::Integer && h5().H5Tget_sign(type) == 1;
    number.dtype = kind == TypeClass::Float ? float_dtype(type, 8 * width)
                                            : kIntegers[is_signed ? 1 : 0][std::countr_zero(width)];
  }
  if (number.dtype == DType::Opaque) {
    number.name = fmt::format("{}{}", kind == TypeClass::Float ? "float" : "int", 8 * width);
  }
  return number;
}

/// Of HDF5 2, of h5py, or of MATLAB.
std::optional<NumpyType> complex_type(Id type) {
  const bool is_native = class_of(type) == TypeClass::Complex;
  if (!is_native && (class_of(type) != TypeClass::Compound || h5().H5Tget_nmembers(type) != 2)) {
    return std::nullopt;
  }
  std::array<NumpyType, 2> parts;
  for (const unsigned member : {0U, 1U}) {
    const Handle part(is_native ? h5().H5Tget_super(type) : h5().H5Tget_member_type(type, member));
    if (class_of(part) != TypeClass::Float || 2 * width_of(part) != width_of(type) ||
        (!is_native &&
         h5().H5Tget_member_offset(type, member) != member * h5().H5Tget_size(part))) {
      return std::nullopt;
    }
    parts[member] = number_type(part);
  }
  const std::string names = is_native ? "r i" : member_name(type, 0) + " " + member_name(type, 1);
  const DType dtype = parts[0].dtype == DType::Float64   ? DType::Complex128
                      : parts[0].dtype == DType::Float32 ? DType::Complex64
                      : parts[0].dtype == DType::Float16 ? DType::Complex32
                                                         : DType::Opaque;
  if ((names != "r i" && names != "real imag") || dtype == DType::Opaque ||
      parts[1].dtype != parts[0].dtype || parts[1].byte_order != parts[0].byte_order) {
    return std::nullopt;
  }
  return NumpyType{dtype, width_of(type), parts[0].byte_order};
}

class FieldCollector {
 public:
  explicit FieldCollector(RecordType& result) : result_(result) {}

  void add(Id type, const std::string& name, std::int64_t offset_bytes) {
    const auto add_field = [&](NumpyType field_type) {
      require_within(kNumpyFieldLimit, std::ssize(result_.records.fields) + 1);
      require_within(kNumpyFieldNameLimit, std::ssize(name));
      result_.records.fields.push_back({name, std::move(field_type), offset_bytes});
    };
    const auto add_opaque = [&](std::string type_name, bool is_pointer) {
      add_field({.width_bytes = width_of(type), .name = std::move(type_name)});
      result_.has_pointers = result_.has_pointers || is_pointer;
    };
    if (std::optional<NumpyType> complex = complex_type(type)) {
      add_field(std::move(*complex));
      return;
    }
    switch (class_of(type)) {
      case TypeClass::Integer:
      case TypeClass::Float:
      case TypeClass::Bitfield:
        add_field(number_type(type));
        // Converting a long double would round it.
        result_.has_odd_numbers =
            result_.has_odd_numbers ||
            (result_.records.fields.back().type.dtype == DType::Opaque && width_of(type) <= 8);
        break;
      case TypeClass::Enum:
        is_bool(type) ? add_field({DType::Bool, 1})
                      : add(Handle(h5().H5Tget_super(type)), name, offset_bytes);
        break;
      case TypeClass::Compound:
        add_members(type, name, offset_bytes);
        break;
      case TypeClass::Array:
        add_subarray(type, name, offset_bytes);
        break;
      case TypeClass::String:
        add_opaque("string", h5().H5Tis_variable_str(type) > 0);
        break;
      case TypeClass::Reference:
        add_opaque("reference", true);
        break;
      case TypeClass::Sequence:
        add_opaque("sequence", true);
        break;
      default:
        add_opaque("opaque", false);
    }
  }

 private:
  static void require_inside(std::int64_t end_bytes, Id type) {
    if (end_bytes > width_of(type)) {
      fail("the file is damaged: a type of {} bytes has a part that ends at {}", width_of(type),
           end_bytes);
    }
  }

  void add_members(Id type, const std::string& name, std::int64_t offset_bytes) {
    const auto count = static_cast<unsigned>(checked(h5().H5Tget_nmembers(type)));
    for (unsigned member = 0; member < count; ++member) {
      const Handle part(h5().H5Tget_member_type(type, member));
      const std::int64_t start_bytes = checked_signed(h5().H5Tget_member_offset(type, member));
      require_inside(checked_add(start_bytes, width_of(part)), type);
      add(part, join_name(name, member_name(type, member)), offset_bytes + start_bytes);
    }
  }

  void add_subarray(Id type, const std::string& name, std::int64_t offset_bytes) {
    Shape shape(checked(h5().H5Tget_array_ndims(type)));
    checked(h5().H5Tget_array_dims2(type, reinterpret_cast<Size*>(shape.data())));
    const Handle item(h5().H5Tget_super(type));
    require_inside(checked_multiply(element_count_of(shape), width_of(item)), type);
    const std::size_t first_field = result_.records.fields.size();
    add(item, name, offset_bytes);
    repeat_fields(std::span(result_.records.fields).subspan(first_field), shape, width_of(item));
  }

  RecordType& result_;
};

}  // namespace

TypeClass class_of(Id type) { return static_cast<TypeClass>(checked(h5().H5Tget_class(type))); }

bool is_bool(Id type) {
  return class_of(type) == TypeClass::Enum && h5().H5Tget_size(type) == 1 &&
         h5().H5Tget_nmembers(type) == 2 && member_name(type, 0) == "FALSE" &&
         member_name(type, 1) == "TRUE";
}

RecordType record_type_of(Id type) {
  RecordType result;
  result.records.record_bytes = width_of(type);
  FieldCollector(result).add(type, {}, 0);
  for (const NumpyField& field : result.records.fields) {
    // An enum's base may disagree with it.
    if (field.type.width_bytes < 1 ||
        field.type.width_bytes > result.records.record_bytes - field.offset_bytes) {
      fail("the file is damaged: a field lies outside its record");
    }
  }
  if (result.records.fields.empty()) {
    fail("the file is damaged: a compound type has no members");
  }
  return result;
}

}  // namespace tenspect::hdf5
