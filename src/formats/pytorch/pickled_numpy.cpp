#include "formats/pytorch/pickled_numpy.hpp"

#include <utf8.h>

#include <algorithm>
#include <numeric>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/numpy_array.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

// Positions in the state of a dtype.
constexpr std::size_t kDtypeByteOrder = 1;
constexpr std::size_t kDtypeSubarray = 2;
constexpr std::size_t kDtypeFields = 4;

/// "_reconstruct" for that function of NumPy's, whose module differs between versions.
std::string numpy_function_of(PickleValue value) {
  const std::string name = value.kind() == PickleKind::Object ? value.name() : std::string();
  return name.starts_with("numpy.") ? name.substr(name.rfind('.') + 1) : std::string();
}

/// A type of ml_dtypes, which a pickle names. Those below 8 bits take a byte each there.
NumpyType pickled_extension_type(const std::string& class_name, std::int64_t width_bytes) {
  std::string name = class_name.substr(class_name.rfind('.') + 1);
  for (const DTypeInfo& info : dtype_table()) {
    if (info.name == name && info.kind == DTypeKind::Float && !is_packed(info.dtype)) {
      return {info.dtype, info.block_bytes};
    }
  }
  return {DType::Opaque, std::max<std::int64_t>(width_bytes, 1), ByteOrder::Little, std::move(name),
          "this dtype is not decoded inside a pickle"};
}

NumpyType pickled_plain_type(PickleValue dtype) {
  constexpr std::size_t kDtypeWidth = 5;
  const PickleValue code = dtype.arguments()[0];
  if (dtype.states().empty() && !code.is_text()) {  // StringDType, whose items come as a list.
    return parse_numpy_type("O");
  }
  if (code.is_text("V2")) {  // Unlike a .npy file, a pickle would have named bfloat16.
    return numpy_void_type(2);
  }
  const PickleList state = dtype.states()[0].items();
  NumpyType type = code.is_text()
                       ? parse_numpy_type(code.text())
                       : pickled_extension_type(code.name(), state[kDtypeWidth].integer());
  if (state[kDtypeByteOrder].is_text(">") && type.width_bytes > 1) {
    type.byte_order = ByteOrder::Big;
  }
  return type;
}

std::string pickled_type_name(PickleValue dtype) {
  const NumpyType type = pickled_plain_type(dtype);
  return type.dtype == DType::Opaque ? type.name : std::string(name_of(type.dtype));
}

/// Flattens a dtype into fields.
class PickledFieldCollector {
 public:
  explicit PickledFieldCollector(std::vector<NumpyField>& fields) : fields_(fields) {}

  /// Returns the dtype's width in bytes.
  std::int64_t add(PickleValue dtype, const std::string& name, std::int64_t offset_bytes,
                   std::int64_t depth) {
    require_within(kNestingLimit, depth);
    require_within(kNumpyFieldLimit, visit_count_++);
    require_within(kNumpyFieldNameLimit, std::ssize(name));
    NumpyType type = pickled_plain_type(dtype);
    const std::int64_t width_bytes = type.width_bytes;
    const PickleList state = dtype.states().empty() ? dtype.states() : dtype.states()[0].items();
    if (!state.empty() && !state[kDtypeSubarray].items().empty()) {
      const PickleList subarray = state[kDtypeSubarray].items();
      const std::size_t first = fields_.size();
      const std::int64_t item_bytes = add(subarray[0], name, offset_bytes, depth + 1);
      repeat_fields(std::span(fields_).subspan(first), subarray[1].integers(), item_bytes);
    } else if (!state.empty() && !state[kDtypeFields].entries().empty()) {
      const PickleList entries = state[kDtypeFields].entries();
      for (std::size_t i = 0; i < entries.size(); i += 2) {
        const PickleList field = entries[i + 1].items();  // (dtype, offset[, title])
        // A field that has a title is entered a second time under it.
        if (field.size() > 2 && field[2].id() == entries[i].id()) {
          require_within(kNumpyFieldLimit, visit_count_++);
          continue;
        }
        add(field[0], join_name(name, entries[i].text()),
            checked_add(offset_bytes, field[1].integer()), depth + 1);
      }
    } else {
      fields_.push_back({name, std::move(type), offset_bytes});
    }
    return width_bytes;
  }

 private:
  std::vector<NumpyField>& fields_;
  std::int64_t visit_count_ = 0;
};

struct PickledArrayParts {
  PickleValue shape;
  PickleValue dtype;
  PickleValue data;
  NumpyOrder order;
};

PickledArrayParts parts_of_pickled_array(PickleValue array) {
  if (numpy_function_of(array) == "_frombuffer") {
    const PickleList arguments = array.arguments();
    return {arguments[2], arguments[1], arguments[0],
            arguments[3].is_text("F") ? NumpyOrder::Fortran : NumpyOrder::C};
  }
  const PickleList state = array.states()[0].items();
  return {state[1], state[2], state[4],
          state[3].integer() != 0 ? NumpyOrder::Fortran : NumpyOrder::C};
}

/// Protocol 5 saves an array that is neither in C nor in Fortran order with its axes sorted.
void restore_pickled_axes(const std::vector<std::int64_t>& order, Layout& layout) {
  std::vector<std::size_t> axes(std::max(layout.rank(), order.size()));
  std::iota(axes.begin(), axes.end(), 0);
  for (std::size_t i = 0; i < order.size(); ++i) {
    axes[i] = resolve_axis(order[i], layout.rank());
  }
  layout = layout.permuted(axes);
}

std::string utf32_scalar_text(const std::string& bytes, ByteOrder order) {
  std::string text;
  for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
    const auto code = load<std::uint32_t>(&bytes[at], order);
    if (code != 0) {
      utf8::unchecked::append(code <= 0x10ffff ? code : 0xfffd, std::back_inserter(text));
    }
  }
  return text;
}

}  // namespace

bool is_pickled_array(PickleValue value) {
  const std::string function = numpy_function_of(value);
  return function == "_reconstruct" || function == "_frombuffer" || function == "_mareconstruct";
}

std::vector<NpyTensor> describe_pickled_array(PickleValue array, PickleBytes& bytes) {
  const PickledArrayParts parts = parts_of_pickled_array(array);
  NumpyArray described{parts.shape.integers(), parts.order};
  described.record_bytes = PickledFieldCollector(described.fields).add(parts.dtype, {}, 0, 0);
  if (described.fields.empty()) {
    fail("the pickle is damaged: a NumPy dtype has titles and no fields");
  }
  const ByteRange data = described.holds_objects() ? ByteRange{} : bytes.of(parts.data);
  if (data.source && data.size_bytes != described.size_bytes()) {
    fail("the pickle is damaged: a NumPy array of shape {} needs {}, and has {}",
         list_text(described.shape), count_text(described.size_bytes(), "byte"),
         count_text(data.size_bytes));
  }

  std::vector<NpyTensor> tensors;
  for (TensorDescriptor& descriptor : describe_fields(described, data)) {
    if (array.arguments().size() == 5) {
      restore_pickled_axes(array.arguments()[4].integers(), descriptor.layout);
    }
    if (numpy_function_of(array) == "_mareconstruct") {
      descriptor.storage = nullptr;
      descriptor.unreadable_reason = "masked arrays are not decoded; save them with filled()";
    }
    tensors.push_back({std::move(described.fields[tensors.size()].name), std::move(descriptor)});
  }
  return tensors;
}

std::optional<MetadataValue> pickled_numpy_scalar(PickleValue value) {
  const std::string function = numpy_function_of(value);
  if (function == "dtype") {
    return MetadataValue{pickled_type_name(value)};
  }
  if (function != "scalar" || value.arguments().size() != 2 ||
      !is_pickled_bytes(value.arguments()[1])) {
    return std::nullopt;
  }
  const NumpyType type = pickled_plain_type(value.arguments()[0]);
  if (type.width_bytes > kKiB || (type.dtype == DType::Opaque && type.name != "string")) {
    return MetadataValue{fmt::format("<numpy.{}>", type.name)};
  }
  const ByteRange bytes = PickleBytes().of(value.arguments()[1], type.width_bytes);
  if (type.dtype == DType::Opaque) {
    return MetadataValue{utf32_scalar_text(
        bytes.source->read_string(bytes.offset_bytes, bytes.size_bytes), type.byte_order)};
  }
  const Tensor scalar(type.dtype, {},
                      Existing{saved_storage(type.dtype, bytes, {type.byte_order})});
  return std::visit(
      [&](auto number) -> MetadataValue {
        if constexpr (std::is_same_v<decltype(number), Complex>) {
          return {scalar_text(type.dtype, number)};
        } else {
          return {number};
        }
      },
      scalar.at({}));
}

}  // namespace tenspect
