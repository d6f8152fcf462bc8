#include "formats/onnx/onnx_tensor.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/foreign_content.hpp"
#include "formats/onnx/number_source.hpp"
#include "formats/onnx/onnx_fields.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr std::uint64_t kOnnxStringType = 8;

/// By `TensorProto.DataType`.
// clang-format off
constexpr auto kOnnxTypes = std::to_array<DType>({
    /*  0 */ DType::Opaque, DType::Float32, DType::UInt8, DType::Int8, DType::UInt16,
    /*  5 */ DType::Int16, DType::Int32, DType::Int64, DType::Opaque, DType::Bool,
    /* 10 */ DType::Float16, DType::Float64, DType::UInt32, DType::UInt64, DType::Complex64,
    /* 15 */ DType::Complex128, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E4M3FNUZ,
    /* 19 */ DType::Float8E5M2, DType::Float8E5M2FNUZ, DType::UInt4, DType::Int4,
    /* 23 */ DType::Float4E2M1FN, DType::Float8E8M0FNU, DType::UInt2, DType::Int2,
    /* 27 */ DType::Float6E2M3FN, DType::Float6E3M2FN,
});
// clang-format on

/// The field that holds a dtype's values where there is no raw_data.
NumberField onnx_number_field(DType dtype) {
  switch (dtype) {
    case DType::Float32:
    case DType::Complex64:
      return {onnx_tensor::kFloatData, WireType::Fixed32};
    case DType::Float64:
    case DType::Complex128:
      return {onnx_tensor::kDoubleData, WireType::Fixed64};
    case DType::Int64:
      return {onnx_tensor::kInt64Data, WireType::Varint};
    case DType::UInt32:
    case DType::UInt64:
      return {onnx_tensor::kUInt64Data, WireType::Varint};
    default:
      return {onnx_tensor::kInt32Data, WireType::Varint};
  }
}

/// Adds what one occurrence of a repeated `dims` field holds.
void append_onnx_dims(ProtoReader& reader, ProtoField field, Shape& shape) {
  while (field.span.size_bytes() > 0) {
    require_within(kRankLimit, std::ssize(shape) + 1);
    shape.push_back(static_cast<std::int64_t>(reader.take_number(field.span, WireType::Varint)));
  }
}

TensorDescriptor onnx_strings(Shape shape, ByteRange bytes) {
  TensorDescriptor tensor;
  tensor.layout = Layout::contiguous(std::move(shape));
  tensor.bytes = std::move(bytes);
  tensor.dtype_name = "string";
  tensor.unreadable_reason = kStringsReason;
  return tensor;
}

ByteRange bytes_at(const ProtoReader& reader, ProtoSpan span) {
  return {reader.source(), span.begin_bytes, span.size_bytes()};
}

std::int64_t external_data_number(const OnnxEntry& entry) {
  const std::optional<std::int64_t> number = to_integer(trimmed(entry.value));
  if (!number || *number < 0) {
    fail("its external data has the {} '{}', which is not a number of bytes", entry.key,
         excerpt(entry.value));
  }
  return *number;
}

}  // namespace

DType onnx_dtype(std::uint64_t data_type) {
  return data_type < kOnnxTypes.size() ? kOnnxTypes[data_type] : DType::Opaque;
}

std::string onnx_dtype_name(std::uint64_t data_type) {
  if (onnx_dtype(data_type) != DType::Opaque) {
    return std::string(name_of(onnx_dtype(data_type)));
  }
  return data_type == kOnnxStringType ? "string" : fmt::format("onnx_type_{}", data_type);
}

struct OnnxTensorReader::Fields {
  /// How often a field of values occurs.
  struct Occurrences {
    std::int64_t count = 0;
    std::int64_t size_bytes = 0;
    ProtoSpan last;
  };

  ProtoSpan message;
  Shape shape;
  std::uint64_t data_type = 0;
  bool is_external = false;
  /// By field number.
  std::array<Occurrences, onnx_tensor::kUInt64Data + 1> seen{};
};

OnnxTensorReader::Fields OnnxTensorReader::read_fields(ProtoSpan message) {
  Fields fields;
  fields.message = message;
  while (const auto field = reader_.take_field(message)) {
    if (field->number == onnx_tensor::kDims) {
      append_onnx_dims(reader_, *field, fields.shape);
    } else if (field->is(onnx_tensor::kDataType, WireType::Varint)) {
      fields.data_type = field->bits;
    } else if (field->is(onnx_tensor::kDataLocation, WireType::Varint)) {
      fields.is_external = field->bits == 1;
    } else if (field->number < fields.seen.size()) {
      Fields::Occurrences& seen = fields.seen[field->number];
      seen = {seen.count + 1, seen.size_bytes + field->span.size_bytes(), field->span};
    }
  }
  return fields;
}

void OnnxTensorReader::find_external_bytes(const Fields& fields, std::int64_t needed_bytes,
                                           TensorDescriptor& tensor) {
  std::string location;
  ByteRange bytes{nullptr, 0, needed_bytes};
  ProtoSpan message = fields.message;
  while (const auto field = reader_.take_field(message)) {
    if (field->is_delimited(onnx_tensor::kExternalData)) {
      const OnnxEntry entry = read_onnx_entry(reader_, field->span);
      if (entry.key == "location") {
        location = entry.value;
      } else if (entry.key == "offset") {
        bytes.offset_bytes = external_data_number(entry);
      } else if (entry.key == "length") {
        // As in the onnx package, a length of zero is no length.
        const std::int64_t length = external_data_number(entry);
        bytes.size_bytes = length > 0 ? length : needed_bytes;
      }
    }
  }
  if (location.empty()) {
    fail("its values are marked as external, but no file is named");
  }
  const std::string path = sibling_path(model_.path, location);
  const auto [place, is_new] = external_files_.try_emplace(path);
  ExternalFile& file = place->second;
  if (is_new && model_.store != nullptr && model_.store->is_file(path)) {
    require_beside(*model_.store, model_.path, path);
    const Input data = open_input(*model_.store, path);
    in_context(path, {}, [&] { reject_pointer_or_page(data); });
    file.source = data.source;
  }
  ++file.tensor_count;
  if (!file.source) {
    tensor.unreadable_reason = fmt::format(
        "its external data file {} is missing (put it beside the model)", excerpt(path, 200));
    return;
  }
  bytes.source = file.source;
  in_context(path, {}, [&] { file.source->require_range(bytes.offset_bytes, bytes.size_bytes); });
  tensor.bytes = std::move(bytes);
}

ByteRange OnnxTensorReader::listed_bytes(const Fields& fields, std::int64_t needed_bytes) {
  const DType dtype = onnx_dtype(fields.data_type);
  const NumberField field = onnx_number_field(dtype);
  const Fields::Occurrences& seen = fields.seen[field.number];
  if (field.type != WireType::Varint && seen.count == 1) {
    return bytes_at(reader_, seen.last);
  }
  const DTypeInfo& type = info_of(dtype);
  const std::int64_t width = type.block_bytes / (type.kind == DTypeKind::Complex ? 2 : 1);
  const std::int64_t count = needed_bytes / width;
  // A long list is counted only when its values are read, unless it is plainly too short.
  if (seen.size_bytes <= 4 * kKiB || seen.size_bytes < count || count == 0) {
    require_number_count(count_numbers(reader_, fields.message, field), count);
  }
  return whole(number_source(reader_.source(), {fields.message, field, count, width}));
}

TensorDescriptor OnnxTensorReader::dense(ProtoSpan message) {
  const Fields fields = read_fields(message);
  if (fields.data_type == 0) {
    fail("the file is damaged: a tensor at byte {} has no data_type", fields.message.begin_bytes);
  }
  if (fields.data_type == kOnnxStringType) {
    return onnx_strings(fields.shape, bytes_at(reader_, fields.message));
  }
  TensorDescriptor tensor;
  tensor.dtype = onnx_dtype(fields.data_type);
  tensor.layout = Layout::contiguous(fields.shape);
  const Fields::Occurrences& raw = fields.seen[onnx_tensor::kRawData];
  const Fields::Occurrences& listed = fields.seen[onnx_number_field(tensor.dtype).number];
  const std::int64_t needed_bytes = packed_bytes(tensor.dtype, tensor.layout.element_count());
  const bool is_float6 = tensor.dtype == DType::Float6E2M3FN || tensor.dtype == DType::Float6E3M2FN;
  if (tensor.dtype == DType::Opaque) {
    tensor.dtype_name = onnx_dtype_name(fields.data_type);
    tensor.unreadable_reason = fmt::format("ONNX data type {} is unknown", fields.data_type);
    tensor.bytes = bytes_at(reader_, raw.last);
  } else if (fields.seen[onnx_tensor::kSegment].count > 0) {
    tensor.unreadable_reason = "the file holds only a segment of it";
  } else if (is_float6) {
    tensor.unreadable_reason = "packed float6 values are not decoded";
    tensor.bytes = bytes_at(reader_, listed.count > 0 ? listed.last : raw.last);
  } else if (fields.is_external) {
    find_external_bytes(fields, needed_bytes, tensor);
  } else if (raw.last.size_bytes() > 0) {
    tensor.bytes = bytes_at(reader_, raw.last);
  } else if (listed.size_bytes > 0 || needed_bytes == 0) {
    tensor.bytes = listed_bytes(fields, needed_bytes);
  } else {
    tensor.unreadable_reason = "the file holds no values for it";
  }
  if (tensor.unreadable_reason.empty() && tensor.bytes.size_bytes != needed_bytes) {
    fail("{} {} needs {}, but the file gives it {}", name_of(tensor.dtype), list_text(fields.shape),
         count_text(needed_bytes, "byte"), count_text(tensor.bytes.size_bytes));
  }
  return tensor;
}

TensorDescriptor OnnxTensorReader::sparse(ProtoSpan message) {
  Fields values;
  Shape shape;
  while (const auto field = reader_.take_field(message)) {
    if (field->is_delimited(onnx_sparse::kValues)) {
      values = read_fields(field->span);
    } else if (field->number == onnx_sparse::kDims) {
      append_onnx_dims(reader_, *field, shape);
    }
  }
  TensorDescriptor tensor;
  tensor.dtype = onnx_dtype(values.data_type);
  if (tensor.dtype == DType::Opaque) {
    tensor.dtype_name = "sparse";
  }
  tensor.layout = Layout::contiguous(shape);
  tensor.unreadable_reason = "sparse tensors are not decoded";
  return tensor;
}

TensorDescriptor OnnxTensorReader::plain_constant(ProtoSpan message) {
  const std::string name = reader_.text_field(message, onnx_attribute::kName);
  const bool is_list = name.ends_with('s');
  if (name.starts_with("value_string")) {
    std::int64_t count = 0;
    for (ProtoSpan rest = message; const auto field = reader_.take_field(rest);) {
      count += field->is_delimited(onnx_attribute::kStrings) ? 1 : 0;
    }
    return onnx_strings(is_list ? Shape{count} : Shape{}, bytes_at(reader_, message));
  }
  TensorDescriptor tensor;
  NumberField field;
  if (name.starts_with("value_float")) {
    tensor.dtype = DType::Float32;
    field = {is_list ? onnx_attribute::kFloats : onnx_attribute::kFloat, WireType::Fixed32};
  } else {
    tensor.dtype = DType::Int64;
    field = {is_list ? onnx_attribute::kInts : onnx_attribute::kInt, WireType::Varint};
  }
  const std::int64_t count = count_numbers(reader_, message, field);
  const std::int64_t width = info_of(tensor.dtype).block_bytes;
  tensor.layout = is_list ? Layout::contiguous({count}) : Layout();
  // Some writers leave out a single number that is zero.
  tensor.bytes = whole(count == 0 && !is_list
                           ? memory_source(std::string(width, '\0'))
                           : number_source(reader_.source(), {message, field, count, width}));
  return tensor;
}

TensorDescriptor OnnxTensorReader::floats_of_attribute(ProtoSpan message) {
  const NumberField list{onnx_attribute::kFloats, WireType::Fixed32};
  const std::int64_t count = count_numbers(reader_, message, list);
  const NumberField field = count > 0 ? list : NumberField{onnx_attribute::kFloat, list.type};
  return {.dtype = DType::Float32,
          .layout = count > 0 ? Layout::contiguous({count}) : Layout(),
          .bytes = whole(number_source(reader_.source(),
                                       {message, field, count > 0 ? count : 1, sizeof(float)}))};
}

void OnnxTensorReader::add_external_files_to(FileIndex& index) const {
  for (const auto& [path, file] : external_files_) {
    if (file.source) {
      index.add_data_file({path, "onnx-data", file.source->size_bytes(), file.tensor_count, {}});
    } else {
      index.add_note(fmt::format(
          "the external data file {} is missing, so {} no values", excerpt(path, 200),
          file.tensor_count == 1
              ? "1 tensor has"
              : count_text(static_cast<std::int64_t>(file.tensor_count)) + " tensors have"));
    }
  }
}

bool is_plain_onnx_constant(std::string_view attribute_name) {
  attribute_name.remove_suffix(attribute_name.ends_with('s') ? 1 : 0);
  return attribute_name == "value_float" || attribute_name == "value_int" ||
         attribute_name == "value_string";
}

OnnxEntry read_onnx_entry(ProtoReader& reader, ProtoSpan message) {
  OnnxEntry entry;
  while (const auto field = reader.take_field(message)) {
    if (field->is_delimited(onnx_entry::kKey)) {
      entry.key = reader.text(field->span);
    } else if (field->is_delimited(onnx_entry::kValue)) {
      entry.value = reader.text(field->span, kHeaderLimit);
    }
  }
  return entry;
}

}  // namespace tenspect
