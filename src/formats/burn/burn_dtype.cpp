#include "formats/burn/burn_dtype.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "base/byte_order.hpp"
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
  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    words_->prefetch(4 * offset_bytes, 4 * size_bytes, plan);
  }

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

void add_burn_scalar(const std::string& name, MetadataValue value, FileIndex& index) {
  if (const auto* real = std::get_if<double>(&value.value);
      real != nullptr && !index.has_numbers(name)) {
    const std::string_view bytes = text_of(std::as_bytes(std::span(real, 1)));
    index.add_numbers(name, {.dtype = DType::Float64,
                             .layout = Layout::contiguous({}),
                             .bytes = whole(memory_source(std::string(bytes)))});
  }
  index.add_metadata(name, std::move(value));
}

BurnDType read_burn_dtype(TokenReader& reader) {
  PackedToken token = reader.next();
  if (const auto* name = token.as<std::string>()) {
    return {*name, {}};
  }
  if (token.kind != PackedTokenKind::Map || !reader.has_more(token)) {
    fail("its dtype is neither a name nor a map with one key");
  }
  BurnDType dtype{reader.next_key(), {}};
  const PackedToken detail = reader.next();
  if (const auto* text = detail.as<std::string>()) {
    dtype.detail = *text;
  }
  reader.skip_rest(detail);
  reader.skip_rest(token);
  return dtype;
}

Shape read_burn_shape(TokenReader& reader) {
  PackedToken token = reader.next();
  if (token.kind == PackedTokenKind::Map && reader.has_more(token) && reader.next_key() == "dims") {
    Shape shape = reader.sizes_in(reader.next());
    reader.skip_rest(token);
    return shape;
  }
  return reader.sizes_in(token);
}

DType dtype_of_rust_type(std::string_view type_name) {
  return burn_dtype_named(type_name.substr(type_name.rfind(':') + 1));
}

}  // namespace tenspect
