#include "formats/pytorch/pickled_numpy.hpp"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/byte_order.hpp"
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

/// A type of ml_dtypes, which a pickle names.
NumpyType pickled_extension_type(const std::string& class_name, std::int64_t width_bytes) {
  std::string name = class_name.substr(class_name.rfind('.') + 1);
  if (const std::optional<DType> dtype = ml_dtypes_float(name)) {
    return {*dtype, packed_bytes(*dtype, 1)};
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

// Positions in what `ndarray.__reduce__` gives as its state, after a version.
constexpr std::size_t kStateShape = 1;
constexpr std::size_t kStateDtype = 2;
constexpr std::size_t kStateIsFortran = 3;
constexpr std::size_t kStateData = 4;
/// Of the arguments or the state of a call that wraps an array: dill and JAX have four.
constexpr std::size_t kMostWrapperParts = 8;

bool is_array_state(PickleValue value) {
  const PickleList state = value.items();
  return value.kind() == PickleKind::Sequence && state.size() > kStateData &&
         state.size() <= kStateData + kMostWrapperParts && state[0].kind() == PickleKind::Integer &&
         state[kStateShape].kind() == PickleKind::Sequence &&
         (state[kStateIsFortran].kind() == PickleKind::Bool ||
          state[kStateIsFortran].kind() == PickleKind::Integer) &&
         !numpy_function_of(state[kStateDtype]).empty() &&
         numpy_function_of(state[kStateDtype]) != "scalar";
}

/// Where an array's state may be: in itself, or in the state or the arguments of the call that
/// makes it.
template <class Visit>
void for_each_array_part(PickleValue value, Visit visit) {
  const auto visit_all = [&](PickleList parts) {
    for (std::size_t i = 0; i < parts.size() && parts.size() <= kMostWrapperParts; ++i) {
      visit(parts[i]);
    }
  };
  if (value.kind() != PickleKind::Object) {
    visit(value);
    return;
  }
  const PickleList states = value.states();
  const bool is_wrapped =
      states.size() == 1 && !is_array_state(states[0]) && states[0].kind() == PickleKind::Sequence;
  visit_all(is_wrapped ? states[0].items() : states);
  visit_all(value.arguments());
}

std::optional<PickleValue> array_state_of(PickleValue value) {
  std::optional<PickleValue> state;
  int count = 0;
  for_each_array_part(value, [&](PickleValue part) {
    if (is_array_state(part) && count++ == 0) {
      state = part;
    }
  });
  // joblib leaves bare states, so one among the arguments of any call is that call's member.
  const auto is_recipe = [&] {
    return value.kind() != PickleKind::Object || !numpy_function_of(value).empty() ||
           (!value.states().empty() && value.states()[0].id() == state->id()) ||
           (!value.arguments().empty() && value.arguments()[0].name().starts_with("numpy."));
  };
  return count == 1 && is_recipe() ? state : std::nullopt;
}

struct PickledArrayParts {
  PickleValue shape;
  PickleValue dtype;
  PickleValue data;
  NumpyOrder order;
};

/// Adds what else `array` holds to `attachments`.
PickledArrayParts parts_of_pickled_array(PickleValue array, std::vector<PickleValue>& attachments) {
  const std::optional<PickleValue> found = array_state_of(array);
  if (!found) {  // _frombuffer
    const PickleList arguments = array.arguments();
    return {arguments[2], arguments[1], arguments[0],
            arguments[3].is_text("F") ? NumpyOrder::Fortran : NumpyOrder::C};
  }
  const auto attach = [&](PickleValue part) {
    if (part.id() != found->id()) {
      attachments.push_back(part);
    }
  };
  for_each_array_part(array, attach);
  const PickleList state = found->items();
  for (std::size_t i = kStateData + 1; i < state.size(); ++i) {
    attach(state[i]);
  }
  if (state[kStateData].kind() == PickleKind::Sequence) {
    attach(state[kStateData]);
  }
  return {state[kStateShape], state[kStateDtype], state[kStateData],
          state[kStateIsFortran].integer() != 0 ? NumpyOrder::Fortran : NumpyOrder::C};
}

/// The NumPy type of an `array.array` of numbers; else empty.
std::string_view python_array_type(PickleValue value) {
  // By the array module's "machine format code".
  constexpr std::array<std::string_view, 18> kTypes{"u1",  "i1",  "<u2", ">u2", "<i2", ">i2",
                                                    "<u4", ">u4", "<i4", ">i4", "<u8", ">u8",
                                                    "<i8", ">i8", "<f4", ">f4", "<f8", ">f8"};
  constexpr std::string_view kLetters = "bBhHiIlLqQfd";
  const PickleList arguments = value.arguments();
  if (arguments.size() == 4 && arguments[2].kind() == PickleKind::Integer &&
      value.name() == "array._array_reconstructor") {
    const auto code = static_cast<std::uint64_t>(arguments[2].integer());
    return code < kTypes.size() ? kTypes[code] : "";
  }
  if (arguments.size() == 2 && arguments[1].kind() == PickleKind::Sequence &&
      value.name() == "array.array") {
    for (std::size_t i = 0; i < kLetters.size(); ++i) {
      if (arguments[0].is_text(kLetters.substr(i, 1))) {
        return kLetters.substr(i, 1);
      }
    }
  }
  return {};
}

TensorDescriptor describe_python_array(PickleValue array, PickleBytes& bytes) {
  const NumpyType type = parse_numpy_type(python_array_type(array));
  TensorDescriptor descriptor;
  descriptor.dtype = type.dtype;
  descriptor.encoding.byte_order = type.byte_order;
  if (array.arguments().size() == 4) {
    descriptor.bytes = bytes.of(array.arguments()[3]);
  } else {  // Before protocol 3, a list.
    descriptor.bytes = bytes.of_numbers(array.arguments()[1], type.dtype);
  }
  descriptor.layout = Layout::contiguous({descriptor.bytes.size_bytes / type.width_bytes});
  return descriptor;
}

/// The dtype of a NumPy scalar; empty for anything else.
std::optional<NumpyType> numpy_scalar_type(PickleValue value) {
  const PickleList arguments = value.arguments();
  if (arguments.size() != 2 || numpy_function_of(value) != "scalar" ||
      !(is_pickled_bytes(arguments[1]) || arguments[1].kind() == PickleKind::ByteText)) {
    return std::nullopt;
  }
  return pickled_plain_type(arguments[0]);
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
  return array_state_of(value) || !python_array_type(value).empty() ||
         (value.arguments().size() >= 4 && numpy_function_of(value) == "_frombuffer");
}

std::optional<PickledObjects> pickled_object_array(PickleValue value) {
  const std::optional<PickleValue> found = array_state_of(value);
  if (!found) {
    return std::nullopt;
  }
  const PickleList state = found->items();
  const PickleList code = state[kStateDtype].arguments();
  if (state[kStateData].kind() != PickleKind::Sequence || code.empty() ||
      !(code[0].is_text("O8") || code[0].is_text("O4"))) {
    return std::nullopt;
  }
  return PickledObjects{*found, state[kStateShape], state[kStateData]};
}

PickledTensor describe_pickled_array(PickleValue array, PickleBytes& bytes) {
  PickledTensor tensor;
  if (!python_array_type(array).empty()) {
    tensor.parts.push_back({{}, describe_python_array(array, bytes)});
    return tensor;
  }
  const PickledArrayParts parts = parts_of_pickled_array(array, tensor.attachments);
  const std::string function = numpy_function_of(array);
  std::string reason;
  if (function == "_mareconstruct" || function == "_mrreconstruct") {
    reason = "masked arrays are not decoded; save them with filled()";
    tensor.attachments.clear();
  }
  NumpyArray described{parts.shape.integers(), parts.order};
  described.record_bytes = PickledFieldCollector(described.fields).add(parts.dtype, {}, 0, 0);
  if (described.fields.empty()) {
    fail("the pickle is damaged: a NumPy dtype has titles and no fields");
  }
  ByteRange data;
  if (parts.data.kind() == PickleKind::Persistent) {
    reason = "its values were saved outside the pickle";
    data.size_bytes = described.size_bytes();
  } else if (!described.holds_objects()) {
    data = bytes.of(parts.data);
  }
  if (data.source && data.size_bytes != described.size_bytes()) {
    fail("the pickle is damaged: a NumPy array of shape {} needs {}, and has {}",
         list_text(described.shape), count_text(described.size_bytes(), "byte"),
         count_text(data.size_bytes));
  }

  for (TensorDescriptor& descriptor : describe_fields(described, data)) {
    if (function == "_frombuffer" && array.arguments().size() == 5) {
      restore_pickled_axes(array.arguments()[4].integers(), descriptor.layout);
    }
    if (!reason.empty()) {
      descriptor.storage = nullptr;
      descriptor.unreadable_reason = reason;
    }
    tensor.parts.push_back(
        {std::move(described.fields[tensor.parts.size()].name), std::move(descriptor)});
  }
  return tensor;
}

std::optional<Scalar> pickled_numpy_number(PickleValue value) {
  const std::optional<NumpyType> type = numpy_scalar_type(value);
  if (!type || type->dtype == DType::Opaque) {
    return std::nullopt;
  }
  const ByteRange bytes = PickleBytes().of(value.arguments()[1], type->width_bytes);
  return Tensor(type->dtype, {}, Existing{saved_storage(type->dtype, bytes, {type->byte_order})})
      .at({});
}

bool is_pickled_numpy_label(PickleValue value) {
  const std::optional<NumpyType> type = numpy_scalar_type(value);
  return type ? type->name == "string" || type->name == "bytes" ||
                    type->name.find("time") != std::string::npos
              : numpy_function_of(value) == "dtype";
}

std::optional<MetadataValue> pickled_numpy_scalar(PickleValue value) {
  if (numpy_function_of(value) == "dtype") {
    return MetadataValue{pickled_type_name(value)};
  }
  const std::optional<NumpyType> found = numpy_scalar_type(value);
  if (!found) {
    return std::nullopt;
  }
  const NumpyType& type = *found;
  if (type.width_bytes > kKiB || (type.dtype == DType::Opaque && type.name != "string")) {
    return MetadataValue{fmt::format("<numpy.{}>", type.name)};
  }
  if (type.dtype == DType::Opaque) {
    const ByteRange bytes = PickleBytes().of(value.arguments()[1], type.width_bytes);
    return MetadataValue{utf32_scalar_text(
        bytes.source->read_string(bytes.offset_bytes, bytes.size_bytes), type.byte_order)};
  }
  return std::visit(
      [&](auto number) -> MetadataValue {
        if constexpr (std::is_same_v<decltype(number), Complex>) {
          return {scalar_text(type.dtype, number)};
        } else {
          return {number};
        }
      },
      *pickled_numpy_number(value));
}

}  // namespace tenspect
