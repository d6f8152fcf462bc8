#include "formats/zarr/zarr_type.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iterator>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/zarr/zarr_json.hpp"
#include "kernels/encode.hpp"
#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Version 3's types that are not numbers, as NumPy spells them, less any length.
std::string numpy_spelling(const ZarrExtension& type) {
  const auto length = [&] { return zarr_integer(type["length_bytes"]); };
  return type.name == "fixed_length_utf32"      ? fmt::format("U{}", length() / 4)
         : type.name == "null_terminated_bytes" ? fmt::format("S{}", length())
         : type.name == "raw_bytes"             ? fmt::format("V{}", length())
         : type.name == "string"                ? "U0"
         : type.name == "numpy.datetime64"      ? "M8"
         : type.name == "numpy.timedelta64"     ? "m8"
                                                : type.name;
}

NumpyType zarr_number(const ZarrExtension& type) {
  try {
    return parse_numpy_type(numpy_spelling(type));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    return {.name = printable(excerpt(type.name))};
  }
}

/// Appends the fields of `data_type` at the end of the record.
void add_zarr_fields(const JsonTree& data_type, const std::string& name, NumpyArray& records) {
  const ZarrExtension type(data_type);
  const JsonTree& members = data_type.kind == JsonTree::Kind::List ? data_type : type["fields"];
  if (members.children.empty()) {
    require_within(kNumpyFieldLimit, std::ssize(records.fields) + 1);
    require_within(kNumpyFieldNameLimit, std::ssize(name));
    records.fields.push_back({name, zarr_number(type), records.record_bytes});
    records.record_bytes =
        checked_add(records.record_bytes, records.fields.back().type.width_bytes);
  }
  for (const JsonTree& member : members.children) {
    const std::vector<JsonTree>& parts = member.children;
    const bool is_pair = member.kind == JsonTree::Kind::List && parts.size() >= 2;
    const std::size_t first_field = records.fields.size();
    const std::int64_t start_bytes = records.record_bytes;
    add_zarr_fields(is_pair ? parts[1] : member.member("data_type"),
                    join_name(name, (is_pair ? parts[0] : member.member("name")).text), records);
    if (is_pair && parts.size() > 2) {
      Shape shape;
      std::ranges::transform(parts[2].children, std::back_inserter(shape), zarr_integer);
      const std::int64_t item_bytes = records.record_bytes - start_bytes;
      repeat_fields(std::span(records.fields).subspan(first_field), shape, item_bytes);
      records.record_bytes =
          checked_add(start_bytes, checked_multiply(item_bytes, element_count_of(shape)));
    }
  }
}

/// Little-endian, for a dtype that is not complex.
void encode_zarr_number(DType dtype, const JsonTree& value, std::byte* out) {
  const std::string& text = value.text;
  const char* const end = text.data() + text.size();
  const auto parses = [&](auto& number, std::size_t start, int base) {
    const auto [rest, error] = std::from_chars(text.data() + start, end, number, base);
    return error == std::errc() && rest == end;
  };
  std::uint64_t bits = 0;
  std::int64_t integer = 0;
  if (text.starts_with("0x") && parses(bits, 2, 16)) {
    std::memcpy(out, &bits, unpacked_width(dtype));
  } else if (value.kind == JsonTree::Kind::Boolean) {
    encode_scalar(dtype, std::int64_t{text == "true" ? 1 : 0}, out);
  } else if (is_integer(dtype) && parses(integer, 0, 10)) {
    encode_scalar(dtype, integer, out);
  } else if (is_integer(dtype) && parses(bits, 0, 10)) {
    encode_scalar(dtype, bits, out);
  } else {
    encode_scalar(dtype, zarr_real(value), out);
  }
}

}  // namespace

NumpyArray zarr_records(const JsonTree& data_type) {
  NumpyArray records;
  add_zarr_fields(data_type, {}, records);
  const auto has_no_width = [](const NumpyField& field) {
    return field.type.is_object() || field.type.width_bytes == 0;
  };
  if (records.fields.size() > 1 && std::ranges::any_of(records.fields, has_no_width)) {
    records.fields = {{{}, {.name = "record", .unreadable_reason = "a field has no fixed size"}}};
  }
  return records;
}

std::string zarr_fill(const NumpyArray& records, const JsonTree& fill_value) {
  if (fill_value.kind == JsonTree::Kind::Null) {
    return {};
  }
  // No number is spelled with padding.
  const bool is_record = !records.fields[0].name.empty();
  if (fill_value.kind == JsonTree::Kind::String && (is_record || fill_value.text.ends_with('='))) {
    std::string record = decoded_base64(fill_value.text).value_or("");
    if (std::ssize(record) != records.record_bytes) {
      fail("the fill value has {}, but a record has {}", count_text(std::ssize(record), "byte"),
           count_text(records.record_bytes));
    }
    return record;
  }
  std::string record(records.record_bytes, '\0');
  for (const NumpyField& field : records.fields) {
    if (field.type.dtype == DType::Opaque || !field.shape.empty()) {
      continue;
    }
    const JsonTree* value = &fill_value;
    for (const std::string_view key : words_of(field.name, '.')) {
      value = &value->member(key);
    }
    const DType part = part_dtype(field.type.dtype);
    const auto out = std::as_writable_bytes(std::span(record))
                         .subspan(field.offset_bytes, field.type.width_bytes);
    if (part != field.type.dtype && value->children.size() == 2) {
      encode_zarr_number(part, value->children[0], out.data());
      encode_zarr_number(part, value->children[1], out.data() + unpacked_width(part));
    } else {
      encode_zarr_number(part, *value, out.data());
    }
    if (field.type.byte_order == ByteOrder::Big) {
      swap_bytes(out, unpacked_width(part));
    }
  }
  return record;
}

}  // namespace tenspect
