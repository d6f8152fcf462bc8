#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

Moves contiguous(const OpCall& call) {
  const LayoutFor format =
      call.has("memory_format") ? requested_format(call, call.rank()) : row_major_like;
  if (format == torch_preserved && !call.input().layout().is_contiguous()) {
    fail("contiguous cannot copy under torch.preserve_format");
  }
  return {DenseMove{format == channels_last_like ? channels_last_order(call.rank())
                                                 : row_major_order(call.rank())}};
}

Moves clone(const OpCall& call) {
  const LayoutFor format = requested_format(call, call.rank());
  return {CopyMove{format, format == torch_preserved
                               ? "clone always copies, and keeps the order of the axes in storage."
                               : "clone always copies."}};
}

Moves numpy_copy(const OpCall& call) {
  // `np.copy(x)` keeps the order in storage, and `x.copy()` does not.
  const bool is_row_major = call.home() == Home::Array && !call.has("order");
  return {CopyMove{is_row_major ? row_major_like : requested_format(call, call.rank()),
                   "copy always copies."}};
}

Value cast_to(const OpCall& call, DType dtype) {
  return call.emit({requested_format(call, call.rank())(call.input().layout()), dtype,
                    kInputOrder.phrase, call.graph().values_of(call.self().as_node())});
}

/// PyTorch's `to`.
Value converted(const OpCall& call, DType dtype) {
  if (dtype != call.input().dtype) {
    return cast_to(call, dtype);
  }
  if (call.flag("copy")) {
    return call.emit(OpKind::Copy,
                     {CopyMove{requested_format(call, call.rank()), "copy=True always copies."}});
  }
  if (!call.has("memory_format")) {
    return call.self();
  }
  // It asks only what the input looks like, so gaps and transposes stay.
  const LayoutFor format = requested_format(call, call.rank());
  const bool is_kept = format == torch_preserved ||
                       looks_channels_last(call.input().layout()) == (format == channels_last_like);
  return call.emit(
      OpKind::Copy,
      is_kept ? Moves{} : Moves{CopyMove{format, "A change of memory format copies."}});
}

Value to(const OpCall& call) {
  DType dtype = call.input().dtype;
  for (const Value target : {call.value("device"), call.value("dtype")}) {
    if (target.is_tensor()) {
      dtype = call.node_of(target).dtype;
    } else if (target.is(Kind::DType) || target.is(Kind::Class) || target.is(Kind::Foreign)) {
      dtype = dtype_named(call, target);
    }
  }
  return converted(call, dtype);
}

std::optional<DType> dtype_of_c_type(std::string_view name) {
  return dtype_constant(Library::Torch,
                        name == "byte" ? "uint8" : (name == "char" ? "int8" : name));
}

/// `x.float()` and its kin.
Value to_named_dtype(const OpCall& call) {
  return converted(call, dtype_of_c_type(call.name()).value());
}

/// Casts to a dtype or a class such as `torch.cuda.LongTensor`, or else names the tensor's class.
Value to_type(const OpCall& call) {
  const Value type = call.value("dtype");
  if (type.is(Kind::DType)) {
    return converted(call, type.as_dtype());
  }
  const bool is_word = type.is(Kind::Str) || type.is(Kind::Foreign);
  const Value title = call.python().attribute(type, "__name__").value_or(call.heap().str(""));
  const std::string_view given = is_word ? call.word("dtype") : title.as_str();
  for (const std::string_view word :
       words_of("Float Double Half BFloat16 Long Int Short Char Byte Bool")) {
    const DType dtype = dtype_of_c_type(lower_case(word)).value();
    const std::string name = std::string(word) + "Tensor";
    if (type.is_none() && dtype == call.input().dtype) {
      return call.heap().str("torch." + name);
    }
    if (given.ends_with(name) || given == "Tensor") {
      return converted(call, dtype);
    }
  }
  fail(ErrorKind::Unsupported, "it is planned only with a type such as torch.FloatTensor");
}

/// `torch.tensor`, `as_tensor` and `asarray`.
Value torch_from_data(const OpCall& call) {
  if (call.name() == "from_numpy" && call.input().library != Library::NumPy) {
    fail(ErrorKind::BadInput, Hint{"if the input is one, add {}", {{"rules", "numpy"}}},
         "it needs a NumPy array");
  }
  const auto dtype =
      call.has("dtype") ? std::optional(dtype_named(call, call.value("dtype"))) : std::nullopt;
  Value made = call.as_tensor(call.self(), dtype);
  if (made.is_same(call.self())) {
    for (std::size_t axis = 0; call.input().library == Library::NumPy && axis < call.rank();
         ++axis) {
      if (call.shape()[axis] > 1 && call.input().layout().strides()[axis] < 0) {
        fail("PyTorch takes no array with a negative stride, as on axis {}; copy() it first", axis);
      }
    }
    if (dtype && dtype != call.input().dtype) {
      made = cast_to(call, *dtype);
    } else if (call.name() == "tensor" || call.flag("copy")) {
      made = call.emit(OpKind::Copy,
                       {CopyMove{torch_preserved, "A new tensor always copies its data."}});
    } else {
      return call.input().library == Library::Torch ? made : call.emit(OpKind::Reshape, {});
    }
  }
  made.as<python::TensorObject>().requires_grad = call.flag("requires_grad");
  return made;
}

/// `np.array`, `asarray`, `astype` and their kin.
Value numpy_from_data(const OpCall& call) {
  const DType dtype =
      call.has("dtype") ? dtype_named(call, call.value("dtype")) : call.input().dtype;
  if (dtype != call.input().dtype) {
    return cast_to(call, dtype);
  }
  // An array that was made of a list just now needs no copy.
  if (call.flag("copy") && call.python().arguments.front().is_tensor()) {
    return call.emit(OpKind::Copy, {CopyMove{requested_format(call, call.rank()),
                                             "It copies unless copy=False."}});
  }
  const char order = order_letter(call, 'K');
  const Layout& layout = call.input().layout();
  if (order == 'A' && call.name() == "astype" && !layout.is_contiguous() &&
      !is_column_major(layout)) {
    return call.emit(OpKind::Contiguous, {DenseMove{row_major_order(call.rank())}});
  }
  if (order != 'C' && order != 'F') {
    return call.input().library == Library::NumPy ? call.self() : call.emit(OpKind::Reshape, {});
  }
  const AxisOrder axes =
      order == 'C' ? row_major_order(call.rank()) : column_major_order(call.rank());
  if (call.has("copy") && !call.flag("copy") && call.name() != "astype" &&
      !layout.permuted(axes).is_contiguous()) {
    fail("copy=False allows no copy, and order '{}' needs one", order);
  }
  return call.emit(OpKind::Contiguous, {DenseMove{axes}});
}

Value require_flags(const OpCall& call) {
  const Value given = call.value("requirements");
  std::string letters(given.is(Kind::Str) ? given.as_str() : "");
  for (const Value word : given.is_sequence() ? given.items() : std::vector<Value>{}) {
    letters += word.as_str().substr(0, 1);
  }
  letters = lower_case(letters);
  if (letters.find_first_not_of("cfae") != std::string::npos) {
    fail(ErrorKind::Unsupported, "only requirements on the order of axes are planned");
  }
  const std::size_t order = letters.find_first_of("cf");
  return call.apply("numpy.asarray",
                    {call.self(), call.value("dtype"),
                     call.heap().str(order == std::string::npos ? "k" : letters.substr(order, 1))});
}

Value detach(const OpCall& call) {
  if (call.is_in_place() && call.self().as<python::TensorObject>().is_view) {
    fail("a view cannot be detached in place; use detach()");
  }
  const Value detached = call.emit(OpKind::Reshape, {});
  detached.as<python::TensorObject>().is_view = false;
  detached.as<python::TensorObject>().requires_grad = false;
  return detached;
}

Value set_requires_grad(const OpCall& call) {
  call.self().as<python::TensorObject>().requires_grad = call.flag("requires_grad");
  // A parameter's values are there to be replaced.
  call.graph().forget_values(call.self().as_node());
  return call.self();
}

constexpr std::string_view kCastPhrase =
    "is its input, or a cast that keeps its order of axes, or a copy in the format asked for";

// clang-format off
constexpr auto kCopyingOps = std::to_array<Op>({
  {"x: contiguous", "input * memory_format?", LayoutRule{OpKind::Contiguous, contiguous}},
  {"torch,x: clone", "input * memory_format?", LayoutRule{OpKind::Copy, clone}},
  {"np,a: copy", "input order? subok?", LayoutRule{OpKind::Copy, numpy_copy}},
  {"np: ascontiguousarray asfortranarray", "input dtype?", Shorthand{
   "np.asarray(input, dtype, 'F' if 'fortran' in name else 'C') if input.ndim else (input if dtype is None else np.asarray(input, dtype))[None]"}},
  {"torch: view_copy permute_copy transpose_copy t_copy squeeze_copy unsqueeze_copy expand_copy select_copy diagonal_copy unfold_copy "
   "as_strided_copy torch,x: narrow_copy", "input ...settings", Shorthand{
   "getattr(input, name[:-5].replace('view', 'reshape'))(*settings).clone(memory_format=torch.contiguous_format)"}},
  {"np: require", "input dtype? requirements?", Procedure{require_flags, kCastPhrase}},
  {"x: to", "input device|other? dtype? non_blocking? copy? * memory_format?", Procedure{to, kCastPhrase}},
  {"x: type_as", "input device|other", Procedure{to, kCastPhrase}},
  {"x: type", "input dtype? non_blocking?", Procedure{to_type, kCastPhrase}},
  {"x: cpu", "input * memory_format?", Procedure{to, kCastPhrase}},
  {"x: float double half bfloat16 long int short char byte bool cfloat cdouble", "input * memory_format?",
   Procedure{to_named_dtype, kCastPhrase}},
  {"torch: tensor", "data OPTIONS", Procedure{torch_from_data, "is row-major, or a copy that keeps its order of axes"}},
  {"torch: as_tensor asarray from_numpy", "data|obj dtype? device? * copy? requires_grad?",
   Procedure{torch_from_data, kCastPhrase}},
  {"np: array", "input|object dtype? * copy=True order? subok?", Procedure{numpy_from_data, kCastPhrase}},
  {"np: asarray asanyarray", "input dtype? order? * copy?", Procedure{numpy_from_data, kCastPhrase}},
  {"np,a: astype", "input dtype order? casting? subok? copy=True", Procedure{numpy_from_data, kCastPhrase}},
  {"x: numpy", "input * force?", Shorthand{"np.asarray(input)"}},
  {"torch,x,x_: detach x.: data", "input", Procedure{detach, "is a view"}},
  {"x_: requires_grad", "input requires_grad=True", Procedure{set_requires_grad, "is its input"}},
  {"torch,x: conj resolve_conj x: cuda", "input device? non_blocking?", Shorthand{"input"}},
  {"torch,x: positive", "input", Shorthand{R"(
if input.dtype == torch.bool:
  raise ValueError('unary + does not take bools')
return input)"}},
});
// clang-format on

}  // namespace

std::span<const Op> copying_ops() { return kCopyingOps; }

}  // namespace tenspect::op
