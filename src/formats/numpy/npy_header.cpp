#include "formats/numpy/npy_header.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/python_literal.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

using LiteralKind = PythonLiteral::Kind;

constexpr Limit kNpyHeaderLimit{".npy header size in bytes", kMiB};

const PythonLiteral& npy_header_entry(const PythonLiteral& header, std::string_view key) {
  for (std::size_t i = 0; header.kind == LiteralKind::Dict && i < header.items.size(); i += 2) {
    if (header.items[i].text == key) {
      return header.items[i + 1];
    }
  }
  fail("the .npy header is damaged: it has no '{}'", key);
}

Shape npy_shape(const PythonLiteral& literal) {
  if (literal.kind == LiteralKind::Integer) {
    return {literal.number};
  }
  const auto is_integer = [](const PythonLiteral& item) {
    return item.kind == LiteralKind::Integer;
  };
  if ((literal.kind != LiteralKind::Tuple && literal.kind != LiteralKind::List) ||
      !std::all_of(literal.items.begin(), literal.items.end(), is_integer)) {
    fail("the .npy header is damaged: a shape is not a tuple of integers");
  }
  require_within(kRankLimit, std::ssize(literal.items));
  Shape shape;
  for (const PythonLiteral& extent : literal.items) {
    shape.push_back(extent.number);
  }
  return shape;
}

/// Flattens a 'descr' into fields. Each function returns the bytes that its part takes.
class NpyFieldCollector {
 public:
  explicit NpyFieldCollector(std::vector<NumpyField>& fields) : fields_(fields) {}

  std::int64_t add(const PythonLiteral& type, const std::string& name, std::int64_t offset_bytes) {
    if (type.kind == LiteralKind::Text) {
      require_within(kNumpyFieldLimit, std::ssize(fields_) + 1);
      fields_.push_back({name, parse_numpy_type(type.text), offset_bytes});
      return fields_.back().type.width_bytes;
    }
    if (type.kind == LiteralKind::Tuple && type.items.size() == 2) {
      return add_subarray(type.items[0], npy_shape(type.items[1]), name, offset_bytes);
    }
    if (type.kind != LiteralKind::List) {
      fail("the .npy header is damaged: 'descr' is neither a type nor a list of fields");
    }
    std::int64_t size_bytes = 0;
    for (std::size_t i = 0; i < type.items.size(); ++i) {
      const std::int64_t start_bytes = checked_add(offset_bytes, size_bytes);
      size_bytes = checked_add(size_bytes, add_member(type.items[i], i, name, start_bytes));
    }
    return size_bytes;
  }

 private:
  std::int64_t add_member(const PythonLiteral& member, std::size_t position,
                          const std::string& parent, std::int64_t offset_bytes) {
    if (member.items.size() != 2 && member.items.size() != 3) {
      fail("the .npy header is damaged: a field is not (name, type) or (name, type, shape)");
    }
    // A name may come as (title, name).
    const PythonLiteral& label = member.items[0];
    const std::string& own_name = label.items.empty() ? label.text : label.items.back().text;
    const PythonLiteral& type = member.items[1];
    const Shape shape = member.items.size() == 3 ? npy_shape(member.items[2]) : Shape{};
    if (own_name.empty() && type.text.starts_with("|V")) {  // Padding.
      return checked_multiply(parse_numpy_type(type.text).width_bytes, element_count_of(shape));
    }
    const std::string name =
        join_name(parent, own_name.empty() ? fmt::format("f{}", position) : own_name);
    require_within(kNumpyFieldNameLimit, std::ssize(name));
    return add_subarray(type, shape, name, offset_bytes);
  }

  std::int64_t add_subarray(const PythonLiteral& type, const Shape& shape, const std::string& name,
                            std::int64_t offset_bytes) {
    const std::size_t first_field = fields_.size();
    const std::int64_t item_bytes = add(type, name, offset_bytes);
    repeat_fields(std::span(fields_).subspan(first_field), shape, item_bytes);
    return checked_multiply(item_bytes, element_count_of(shape));
  }

  std::vector<NumpyField>& fields_;
};

NumpyArray npy_array(const PythonLiteral& header) {
  NumpyArray array;
  array.record_bytes =
      NpyFieldCollector(array.fields).add(npy_header_entry(header, "descr"), {}, 0);
  if (array.fields.empty()) {
    array.fields.push_back({{}, numpy_void_type(0)});
  }
  const PythonLiteral& fortran_order = npy_header_entry(header, "fortran_order");
  if (fortran_order.kind != LiteralKind::Bool) {
    fail("the .npy header is damaged: 'fortran_order' is neither True nor False");
  }
  array.order = fortran_order.number != 0 ? NumpyOrder::Fortran : NumpyOrder::C;
  array.shape = npy_shape(npy_header_entry(header, "shape"));
  return array;
}

}  // namespace

NpyHeader read_npy_header(const Source& source, std::string_view head) {
  std::string bytes(head);
  const auto read_up_to = [&](std::int64_t end_bytes) {
    if (end_bytes > std::ssize(bytes)) {
      bytes += source.read_string(std::ssize(bytes), end_bytes - std::ssize(bytes));
    }
  };
  constexpr std::int64_t kLengthOffset = 8;
  read_up_to(std::min(source.size_bytes(), kLengthOffset));
  if (!kNpyMagic.starts_with(std::string_view(bytes).substr(0, kNpyMagic.size()))) {
    fail(ErrorKind::BadInput,
         Hint{"for bare values, such as those of tofile(), pipe it in with {}",
              {{"raw", "DTYPE[:SHAPE]"}}},
         "not a .npy file: it does not start with \\x93NUMPY");
  }
  read_up_to(kLengthOffset + 4);
  const int version = static_cast<unsigned char>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    fail(ErrorKind::Unsupported, ".npy version {} is unknown; versions 1 to 3 are read", version);
  }
  const std::int64_t text_offset = kLengthOffset + (version == 1 ? 2 : 4);
  const std::int64_t text_bytes = version == 1 ? load<std::uint16_t>(&bytes[kLengthOffset])
                                               : load<std::uint32_t>(&bytes[kLengthOffset]);
  require_within(kNpyHeaderLimit, text_bytes);
  read_up_to(text_offset + text_bytes);
  bytes.resize(text_offset + text_bytes);
  // The items of a stack mostly have one header, and parsing it is a third of opening each.
  thread_local std::string last_bytes;
  thread_local NumpyArray last_array;
  if (bytes != last_bytes) {
    last_array = npy_array(
        parse_python_literal(std::string_view(bytes).substr(text_offset),
                             version == 3 ? LiteralEncoding::Utf8 : LiteralEncoding::Latin1));
    last_bytes = std::move(bytes);
  }
  return {last_array, text_offset + text_bytes};
}

std::string npy_header_bytes(DType dtype, const Shape& shape) {
  constexpr std::size_t kPrefixBytes = 10;
  constexpr std::size_t kAlignmentBytes = 64;
  constexpr std::size_t kGrowthDigits = 21;

  const std::string extents = list_text(shape);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 numpy_type_text(dtype), extents.substr(1, extents.size() - 2),
                                 shape.size() == 1 ? "," : "");
  if (!shape.empty()) {
    // NumPy leaves room for the first extent to grow in place.
    text.append(kGrowthDigits - std::to_string(shape.front()).size(), ' ');
  }
  text.append(kAlignmentBytes - (kPrefixBytes + text.size() + 1) % kAlignmentBytes, ' ');
  text += '\n';

  std::string prefix(kNpyMagic);
  prefix.append({1, 0, 0, 0});
  store(&prefix[kPrefixBytes - 2], static_cast<std::uint16_t>(text.size()));
  return prefix + text;
}

}  // namespace tenspect
