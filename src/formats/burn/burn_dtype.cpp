#include "formats/burn/burn_dtype.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/source_reader.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

struct BurnDTypeName {
  std::string_view name;
  DType dtype;
};

// Burn's names and Rust's differ only in letter case.
// clang-format off
constexpr auto kBurnDTypeNames = std::to_array<BurnDTypeName>({
    {"f64", DType::Float64}, {"f32", DType::Float32}, {"flex32", DType::Float32},
    {"f16", DType::Float16}, {"bf16", DType::BFloat16}, {"bool", DType::Bool},
    {"i64", DType::Int64}, {"i32", DType::Int32}, {"i16", DType::Int16}, {"i8", DType::Int8},
    {"u64", DType::UInt64}, {"u32", DType::UInt32}, {"u16", DType::UInt16}, {"u8", DType::UInt8},
});
// clang-format on

DType burn_dtype_named(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto* found = std::find_if(kBurnDTypeNames.begin(), kBurnDTypeNames.end(),
                                   [&](const BurnDTypeName& row) { return row.name == lower; });
  return found == kBurnDTypeNames.end() ? DType::Opaque : found->dtype;
}

/// Booleans of four bytes each, as one byte each.
class NarrowedBooleans final : public Source {
 public:
  explicit NarrowedBooleans(const ByteRange& words) : words_(window_source(words)) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return words_->size_bytes() / 4; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    SourceReader reader(words_, 4 * offset_bytes);
    for (std::byte& value : out) {
      value = static_cast<std::byte>(reader.read_number<std::uint32_t>() != 0);
    }
  }

  SourcePtr words_;
};

}  // namespace

TensorDescriptor describe_burn_tensor(const BurnDType& dtype, Shape shape, ByteRange bytes) {
  TensorDescriptor tensor;
  tensor.dtype = burn_dtype_named(dtype.name);
  tensor.layout = Layout::contiguous(std::move(shape));
  tensor.bytes = std::move(bytes);
  if (tensor.dtype == DType::Opaque) {
    tensor.dtype_name = lower_case(excerpt(dtype.name));
    tensor.unreadable_reason = dtype.name == "QFloat"
                                   ? "Burn's quantised values are not decoded"
                                   : fmt::format("unknown Burn dtype '{}'", excerpt(dtype.name));
    return tensor;
  }
  const bool is_wide_bool = tensor.dtype == DType::Bool && dtype.detail == "U32";
  const std::int64_t elements = tensor.layout.element_count();
  const std::int64_t needed = packed_bytes(is_wide_bool ? DType::UInt32 : tensor.dtype, elements);
  if (needed != tensor.bytes.size_bytes) {
    fail("{} {} needs {}, but the file gives it {}", name_of(tensor.dtype),
         list_text(tensor.layout.shape()), count_text(needed, "byte"),
         count_text(tensor.bytes.size_bytes));
  }
  if (is_wide_bool) {
    tensor.bytes = whole(std::make_shared<NarrowedBooleans>(tensor.bytes));
  }
  return tensor;
}

DType dtype_of_rust_type(std::string_view type_name) {
  return burn_dtype_named(type_name.substr(type_name.rfind(':') + 1));
}

}  // namespace tenspect
