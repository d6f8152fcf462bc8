#include "plan/torch/dtype_rules.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

struct DTypeNames {
  DType dtype;
  std::string_view in_torch;
  std::string_view in_numpy;
  /// NumPy's strings, besides its names.
  std::string_view codes;
};

constexpr auto kDTypeNames = std::to_array<DTypeNames>({
    {DType::Bool, "bool", "bool bool_", "? b1"},
    {DType::Int8, "int8", "int8 byte", "b i1"},
    {DType::Int16, "int16 short", "int16 short", "h i2"},
    {DType::Int32, "int32 int", "int32 intc", "i i4"},
    {DType::Int64, "int64 long", "int64 long int_ intp longlong", "l q i8 int"},
    {DType::UInt8, "uint8", "uint8 ubyte", "B u1"},
    {DType::UInt16, "uint16", "uint16 ushort", "H u2"},
    {DType::UInt32, "uint32", "uint32 uintc", "I u4"},
    {DType::UInt64, "uint64", "uint64 uint ulong uintp", "L Q u8"},
    {DType::Float16, "float16 half", "float16 half", "e f2"},
    {DType::BFloat16, "bfloat16", "", ""},
    {DType::Float32, "float32 float", "float32 single", "f f4"},
    {DType::Float64, "float64 double", "float64 double", "d f8 float"},
    {DType::Complex32, "complex32 chalf", "", ""},
    {DType::Complex64, "complex64 cfloat", "complex64 csingle", "F c8"},
    {DType::Complex128, "complex128 cdouble", "complex128 cdouble", "D c16 complex"},
    {DType::Float8E4M3FN, "float8_e4m3fn", "", ""},
    {DType::Float8E4M3FNUZ, "float8_e4m3fnuz", "", ""},
    {DType::Float8E5M2, "float8_e5m2", "", ""},
    {DType::Float8E5M2FNUZ, "float8_e5m2fnuz", "", ""},
    {DType::Float8E8M0FNU, "float8_e8m0fnu", "", ""},
});

std::optional<DType> dtype_in_column(std::string_view DTypeNames::*column, std::string_view name) {
  for (const DTypeNames& row : kDTypeNames) {
    if (is_word_of(row.*column, name)) {
      return row.dtype;
    }
  }
  return std::nullopt;
}

enum class Category : std::uint8_t { Bool, Integer, Float, Complex };

Category category_of(DType dtype) {
  switch (kind_of(dtype)) {
    case DTypeKind::Bool:
      return Category::Bool;
    case DTypeKind::Signed:
    case DTypeKind::Unsigned:
      return Category::Integer;
    case DTypeKind::Complex:
      return Category::Complex;
    default:
      return Category::Float;
  }
}

/// The narrowest float in which NumPy holds every value of an integer dtype.
DType float_holding(DType dtype) {
  const std::size_t bytes = unpacked_width(dtype);
  return bytes == 1 ? DType::Float16 : (bytes == 2 ? DType::Float32 : DType::Float64);
}

DType promoted_integers(DType left, DType right) {
  if (kind_of(left) == kind_of(right)) {
    return unpacked_width(left) > unpacked_width(right) ? left : right;
  }
  if (kind_of(left) == DTypeKind::Unsigned) {
    std::swap(left, right);
  }
  const std::size_t bytes = std::max(unpacked_width(left), 2 * unpacked_width(right));
  return bytes == 2 ? DType::Int16
                    : (bytes == 4 ? DType::Int32 : (bytes == 8 ? DType::Int64 : DType::Float64));
}

/// `weak`, a scalar's, counts only if it is of a higher category than `strong`.
std::optional<DType> with_weaker(const OpCall& call, std::optional<DType> strong,
                                 std::optional<DType> weak) {
  if (!strong || !weak) {
    return strong ? strong : weak;
  }
  if (category_of(*weak) <= category_of(*strong)) {
    return strong;
  }
  return is_inexact(*strong) ? complex_dtype(*strong) : promoted(call, *strong, *weak);
}

}  // namespace

bool is_inexact(DType dtype) { return category_of(dtype) >= Category::Float; }

DType complex_dtype(DType dtype) {
  const DType part = part_dtype(dtype);
  return part == DType::Float64 ? DType::Complex128
                                : (part == DType::Float16 ? DType::Complex32 : DType::Complex64);
}

std::optional<DType> dtype_constant(Library library, std::string_view name) {
  return dtype_in_column(library == Library::Torch ? &DTypeNames::in_torch : &DTypeNames::in_numpy,
                         name);
}

DType dtype_named(const OpCall& call, Value name) {
  std::string_view text = python::class_name(name);
  if (name.is(Kind::Str) && call.is_numpy()) {
    text = name.as_str();
    text.remove_prefix(text.starts_with('<') || text.starts_with('=') || text.starts_with('|') ? 1
                                                                                               : 0);
  } else if (text.empty() && !name.is(Kind::Foreign)) {
    return name.as_dtype();
  }
  for (const auto column : {&DTypeNames::in_numpy, &DTypeNames::codes}) {
    if (const std::optional<DType> found = dtype_in_column(column, text)) {
      return *found;
    }
  }
  fail(ErrorKind::Unsupported, "that dtype is not planned");
}

DType dtype_of_number(const OpCall& call, Value number) {
  const Kind kind = number.is_unknown() ? number.as<python::Unknown>().type : number.kind();
  if (kind == Kind::Bool || kind == Kind::Int) {
    return kind == Kind::Bool ? DType::Bool : DType::Int64;
  }
  if (kind != Kind::Float) {
    static_cast<void>(number.as_float());
  }
  return default_float(call);
}

DType promoted(const OpCall& call, DType left, DType right) {
  if (category_of(left) < category_of(right)) {
    std::swap(left, right);
  }
  if (left == right || right == DType::Bool) {
    return left;
  }
  if (category_of(left) == Category::Integer) {
    return promoted_integers(left, right);
  }
  if (category_of(right) == Category::Integer) {
    return call.is_numpy() ? promoted(call, left, float_holding(right)) : left;
  }
  if (category_of(left) == Category::Complex) {
    return complex_dtype(promoted(call, part_dtype(left), part_dtype(right)));
  }
  if (unpacked_width(left) == 1 || unpacked_width(right) == 1) {
    fail("{} and {} have no common dtype", name_of(left), name_of(right));
  }
  return left == DType::Float64 || right == DType::Float64 ? DType::Float64 : DType::Float32;
}

bool can_write(const OpCall& call, DType from, DType to) {
  const bool loses_sign = kind_of(from) == DTypeKind::Signed && kind_of(to) == DTypeKind::Unsigned;
  return category_of(from) <= category_of(to) && !(call.is_numpy() && loses_sign);
}

DType default_float(const OpCall& call) {
  return call.is_numpy() ? DType::Float64 : DType::Float32;
}

DType same_dtype(const OpCall& call) { return call.input().dtype; }

DType inexact_dtype(const OpCall& call) {
  const DType own = same_dtype(call);
  if (!is_inexact(own)) {
    fail("it needs a floating-point dtype, not {}", name_of(own));
  }
  return own;
}

DType matching_dtype(const OpCall& call) {
  if (call.is_numpy()) {
    return common_dtype(call);
  }
  const std::vector<Value> tensors = call.all_tensors();
  const DType first = call.node_of(tensors.at(0)).dtype;
  for (const Value tensor : tensors) {
    if (const DType other = call.node_of(tensor).dtype; other != first) {
      fail("its tensors must have one dtype, and have {} and {}", name_of(first), name_of(other));
    }
  }
  return first;
}

DType common_dtype(const OpCall& call) {
  constexpr auto kPromoting =
      std::to_array<std::string_view>({"input", "other", "exponent", "min", "max"});
  // Tensors outrank PyTorch's tensors of rank 0, and those outrank Python's numbers.
  std::array<std::optional<DType>, 3> by_rank;
  const auto add = [&](std::size_t standing, DType dtype) {
    by_rank.at(standing) = promoted(call, by_rank.at(standing).value_or(dtype), dtype);
  };
  for (const Argument& argument : call.arguments()) {
    if (argument.is_extra || argument.name == "condition" || argument.value.is_none()) {
      continue;
    }
    for_each_leaf(argument.value, [&](Value leaf) {
      if (leaf.is_tensor()) {
        const Node& node = call.node_of(leaf);
        add(node.shape().empty() && !call.is_numpy() ? 1 : 0, node.dtype);
      } else if (std::find(kPromoting.begin(), kPromoting.end(), argument.name) !=
                 kPromoting.end()) {
        add(2, dtype_of_number(call, leaf));
      }
    });
  }
  return with_weaker(call, by_rank[0], with_weaker(call, by_rank[1], by_rank[2]))
      .value_or(default_float(call));
}

DType float_dtype(const OpCall& call) {
  const DType common = common_dtype(call);
  return is_inexact(common) ? common : (call.is_numpy() ? float_holding(common) : DType::Float32);
}

DType quotient_dtype(const OpCall& call) {
  const DType common = common_dtype(call);
  return is_inexact(common) ? common : default_float(call);
}

DType magnitude_dtype(const OpCall& call) { return part_dtype(quotient_dtype(call)); }

DType sum_dtype(const OpCall& call) {
  const DType own = same_dtype(call);
  if (is_inexact(own) || call.is_in_place()) {
    return own;
  }
  return call.is_numpy() && kind_of(own) == DTypeKind::Unsigned ? DType::UInt64 : DType::Int64;
}

}  // namespace tenspect::op
