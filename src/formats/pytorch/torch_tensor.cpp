#include "formats/pytorch/torch_tensor.hpp"

#include <array>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "tensor/storage/lazy_cast.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kEmbeddedStorageLoader = "torch.storage._load_from_bytes";
constexpr Limit kTensorWrapperLimit{"wrappers around one pickled tensor", 16};
constexpr Limit kRebuildArgumentLimit{"arguments that rebuild one pickled tensor", 64};

/// What a rebuilding function makes, and its arguments.
enum class Rebuild : std::uint8_t {
  View,       // storage, offset, size, stride[, requires_grad, hooks[, flags]]
  TypedView,  // storage, offset, size, stride, requires_grad, hooks, dtype[, flags]
  Quantised,  // storage, offset, size, stride, parameters, ...
  Parameter,  // tensor, requires_grad, hooks[, attributes]
  Subclass,   // function, class, arguments, attributes
  Wrapper,    // class, dtype, size, stride, offset, layout, device, requires_grad
  Meta,       // dtype, size, stride, requires_grad
  OnDevice,   // tensor, dtype, device, requires_grad
  Lazy,       // requires_grad
  Sparse,     // layout, parts
  Nested,     // buffer, sizes, strides, offsets
};

constexpr auto kRebuildFunctions = std::to_array<std::pair<std::string_view, Rebuild>>({
    {"_rebuild_tensor_v2", Rebuild::View},
    {"_rebuild_tensor", Rebuild::View},
    {"_rebuild_tensor_v3", Rebuild::TypedView},
    {"_rebuild_qtensor", Rebuild::Quantised},
    {"_rebuild_parameter", Rebuild::Parameter},
    {"_rebuild_parameter_with_state", Rebuild::Parameter},
    {"Parameter", Rebuild::Parameter},
    {"Variable", Rebuild::Parameter},
    {"UninitializedParameter", Rebuild::Lazy},
    {"UninitializedBuffer", Rebuild::Lazy},
    {"_rebuild_from_type_v2", Rebuild::Subclass},
    {"_rebuild_from_type", Rebuild::Subclass},
    {"_rebuild_wrapper_subclass", Rebuild::Wrapper},
    {"_rebuild_meta_tensor_no_storage", Rebuild::Meta},
    {"_rebuild_device_tensor_from_cpu_tensor", Rebuild::OnDevice},
    {"_rebuild_device_tensor_from_numpy", Rebuild::OnDevice},
    {"_rebuild_xla_tensor", Rebuild::OnDevice},
    {"_rebuild_sparse_tensor", Rebuild::Sparse},
    {"_rebuild_sparse_csr_tensor", Rebuild::Sparse},
    {"_rebuild_nested_tensor", Rebuild::Nested},
});

/// These functions have moved between PyTorch's modules.
std::optional<Rebuild> rebuild_named(std::string_view function) {
  if (!function.starts_with("torch.")) {
    return std::nullopt;
  }
  function.remove_prefix(function.rfind('.') + 1);
  for (const auto& [name, rebuild] : kRebuildFunctions) {
    if (name == function) {
      return rebuild;
    }
  }
  return std::nullopt;
}

PickledTensor one_part(TensorDescriptor descriptor) {
  PickledTensor tensor;
  tensor.parts.push_back({{}, std::move(descriptor)});
  return tensor;
}

void set_torch_device(TensorDescriptor& descriptor, std::string device) {
  const bool is_host = device == "cpu" || device.starts_with("cpu:") || device == "meta";
  descriptor.location = is_host ? TensorLocation::Host : TensorLocation::Device;
  descriptor.device = std::move(device);
}

/// PyTorch counts float4 in pairs, which the last axis holds.
void count_float4_singly(TensorDescriptor& descriptor) {
  const Layout& pairs = descriptor.layout;
  Shape shape = pairs.rank() == 0 ? Shape{1} : pairs.shape();
  Strides strides = pairs.rank() == 0 ? Strides{1} : pairs.strides();
  if (shape.back() > 1 && strides.back() != 1) {
    descriptor.dtype = DType::Opaque;
    descriptor.dtype_name = "float4_e2m1fn_x2";
    descriptor.unreadable_reason = "its pairs are not side by side; save it with contiguous()";
    return;
  }
  for (std::int64_t& stride : strides) {
    stride = checked_multiply(stride, 2);
  }
  shape.back() = checked_multiply(shape.back(), 2);
  strides.back() = 1;
  descriptor.layout = {std::move(shape), std::move(strides), checked_multiply(pairs.offset(), 2)};
}

/// `{"conj": True}` and `{"neg": True}` put off an operation until the values are read.
TensorDescriptor with_lazy_flags(TensorDescriptor descriptor, PickleList arguments,
                                 std::size_t position) {
  if (position < arguments.size()) {
    // TorchScript wraps the dict in a call that restores its type.
    const PickleList wrapped = arguments[position].arguments();
    const PickleList flags = (wrapped.empty() ? arguments[position] : wrapped[0]).entries();
    require_within(kTensorWrapperLimit, std::ssize(flags) / 2);
    for (std::size_t i = 0; i < flags.size(); i += 2) {
      descriptor.encoding.conjugated |= flags[i].is_text("conj") && flags[i + 1].integer() != 0;
      descriptor.encoding.negated |= flags[i].is_text("neg") && flags[i + 1].integer() != 0;
    }
  }
  return descriptor;
}

TensorDescriptor without_values(TensorDescriptor descriptor, std::string reason) {
  descriptor.storage = nullptr;
  descriptor.unreadable_reason = std::move(reason);
  return descriptor;
}

TensorDescriptor describe_wrapper(PickleList arguments) {
  std::string device = "cpu";
  if (const PickleList parts = arguments[6].arguments(); !parts.empty()) {
    device = excerpt(parts[0].text());
    device += parts.size() > 1 ? fmt::format(":{}", parts[1].integer()) : "";
  }
  return without_values(
      torch_descriptor(torch_dtype_named(arguments[1].name()),
                       Layout::contiguous(arguments[2].integers()), std::move(device)),
      fmt::format("a {} keeps its values in its attributes", printable(arguments[0].name())));
}

TensorDescriptor describe_unknown(std::string reason) {
  TensorDescriptor descriptor;
  descriptor.dtype_name = "object";
  descriptor.unreadable_reason = std::move(reason);
  return descriptor;
}

/// What an unknown function makes is listed without a shape, and its arguments are searched.
PickledTensor describe_unknown_call(const std::string& function, PickleList arguments) {
  PickledTensor tensor =
      one_part(describe_unknown(fmt::format("only {} can rebuild it", printable(function))));
  require_within(kRebuildArgumentLimit, std::ssize(arguments));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    tensor.attachments.push_back(arguments[i]);
  }
  return tensor;
}

/// A function of another library's that is called as `_rebuild_tensor` is. Its storage is not
/// the tensor, and may have another dtype.
bool is_foreign_view(PickleList arguments) {
  return arguments.size() >= 4 && is_storage_reference(arguments[0]) &&
         arguments[1].kind() == PickleKind::Integer && arguments[2].kind() != PickleKind::Integer;
}

}  // namespace

TensorDescriptor torch_descriptor(const TorchDType& dtype, Layout layout, std::string device) {
  TensorDescriptor descriptor;
  descriptor.dtype = dtype.dtype;
  descriptor.layout = std::move(layout);
  set_torch_device(descriptor, std::move(device));
  if (dtype.dtype == DType::Opaque) {
    descriptor.dtype_name = dtype.name;
    descriptor.unreadable_reason = "this dtype of PyTorch's is not decoded";
  } else if (dtype.dtype == DType::Float4E2M1FN) {
    count_float4_singly(descriptor);
  }
  return descriptor;
}

bool is_pickled_tensor(PickleValue value) {
  if (value.kind() != PickleKind::Object) {
    return value.kind() == PickleKind::Sequence ? is_pickled_array(value)
                                                : is_storage_reference(value);
  }
  const std::string function = value.name();
  return rebuild_named(function) || function == kEmbeddedStorageLoader ||
         is_foreign_view(value.arguments()) || is_pickled_array(value);
}

PickledTensor TorchTensorReader::describe(PickleValue value) { return describe(value, 0); }

PickledTensor TorchTensorReader::describe(PickleValue value, std::int64_t depth) {
  require_within(kTensorWrapperLimit, depth);
  if (is_pickled_array(value)) {
    try {
      return describe_pickled_array(value, bytes_);
    } catch (const Error& error) {
      rethrow_unless_of_content(error);
      // A bare tuple may only resemble an array's state.
      if (error.kind() != ErrorKind::Unsupported && value.kind() == PickleKind::Object) {
        throw;
      }
      return one_part(describe_unknown(error.message()));
    }
  }
  const std::string function = value.name();
  if (value.kind() != PickleKind::Object || function == kEmbeddedStorageLoader) {
    return one_part(describe_storage(value));
  }
  // Before PyTorch 0.4, a parameter's state held what its arguments do now.
  const bool has_only_state = value.arguments().empty() && !value.states().empty() &&
                              rebuild_named(function) == Rebuild::Parameter;
  PickledTensor tensor = describe_call(
      function, has_only_state ? value.states()[0].items() : value.arguments(), depth + 1);
  if (!value.states().empty() && !has_only_state) {
    tensor.attachments.push_back(value.states()[0]);
  }
  return tensor;
}

TensorDescriptor TorchTensorReader::describe_storage(PickleValue value) {
  const FoundStorage storage = find_storage(value);
  const StorageReference& reference = storage.reference;
  TensorDescriptor descriptor =
      torch_descriptor(reference.dtype, Layout({reference.view_count}, {1}, reference.view_offset),
                       reference.device);
  descriptor.bytes = storage.bytes;
  descriptor.encoding.byte_order = storage.byte_order;
  return descriptor;
}

PickledTensor TorchTensorReader::describe_call(const std::string& function, PickleList arguments,
                                               std::int64_t depth) {
  require_within(kTensorWrapperLimit, depth);
  const std::optional<Rebuild> rebuild = rebuild_named(function);
  if (!rebuild) {
    return describe_unknown_call(function, arguments);
  }
  PickledTensor tensor;
  switch (*rebuild) {
    case Rebuild::View:
      return one_part(with_lazy_flags(describe_view(arguments), arguments, 6));
    case Rebuild::TypedView:
      return one_part(with_lazy_flags(
          describe_view(arguments, torch_dtype_named(arguments[6].name())), arguments, 7));
    case Rebuild::Quantised:
      return one_part(without_values(describe_view(arguments),
                                     "PyTorch's quantised tensors are not decoded; save it with "
                                     "dequantize()"));
    case Rebuild::Wrapper:
      return one_part(describe_wrapper(arguments));
    case Rebuild::Meta:
      return one_part(torch_descriptor(torch_dtype_named(arguments[0].name()),
                                       {arguments[1].integers(), arguments[2].integers(), 0},
                                       "meta"));
    case Rebuild::Lazy:
      return one_part(
          torch_descriptor(torch_dtype_named("float32"), Layout::contiguous({0}), "cpu"));
    case Rebuild::Sparse:
      return one_part(describe_sparse(arguments, depth));
    case Rebuild::Nested:
      return one_part(without_values(describe_plain(arguments[0], depth),
                                     "nested tensors are not decoded; save it with unbind()"));
    case Rebuild::OnDevice:
      return one_part(describe_on_device(arguments, depth));
    case Rebuild::Parameter:
      tensor = describe(arguments[0], depth);
      break;
    case Rebuild::Subclass:
      tensor = describe_call(arguments[0].name(), arguments[2].items(), depth + 1);
      break;
  }
  if (arguments.size() > 3) {
    tensor.attachments.push_back(arguments[3]);
  }
  return tensor;
}

TensorDescriptor TorchTensorReader::describe_plain(PickleValue value, std::int64_t depth) {
  return std::move(describe(value, depth).parts.front().descriptor);
}

TensorDescriptor TorchTensorReader::describe_view(PickleList arguments,
                                                  const std::optional<TorchDType>& dtype) {
  const FoundStorage storage = find_storage(arguments[0]);
  const StorageReference& reference = storage.reference;
  Layout layout(arguments[2].integers(), arguments[3].integers(),
                checked_add(reference.view_offset, arguments[1].integer()));
  TensorDescriptor descriptor =
      torch_descriptor(dtype.value_or(reference.dtype), std::move(layout), reference.device);
  descriptor.bytes = storage.bytes;
  descriptor.encoding.byte_order = storage.byte_order;
  return descriptor;
}

TensorDescriptor TorchTensorReader::describe_on_device(PickleList arguments, std::int64_t depth) {
  TensorDescriptor descriptor = describe_plain(arguments[0], depth);
  set_torch_device(descriptor, excerpt(arguments[2].text()));
  // NumPy has no bfloat16, so those values come as float32.
  const DType dtype = torch_dtype_named(arguments[1].name()).dtype;
  if (dtype == DType::BFloat16 && descriptor.dtype == DType::Float32 && descriptor.bytes.source &&
      descriptor.unreadable_reason.empty()) {
    const Tensor saved(
        descriptor.dtype, descriptor.layout,
        Existing{saved_storage(descriptor.dtype, descriptor.bytes, descriptor.encoding)});
    descriptor.dtype = dtype;
    descriptor.storage = lazy_cast(saved, dtype);
  }
  return descriptor;
}

TensorDescriptor TorchTensorReader::describe_sparse(PickleList arguments, std::int64_t depth) {
  const auto describe_parts = [&](PickleValue values, PickleValue size) {
    TensorDescriptor descriptor = describe_plain(values, depth);
    descriptor.layout = Layout::contiguous(size.integers());
    return without_values(std::move(descriptor),
                          "sparse tensors are not decoded; save it with to_dense()");
  };
  // Compressed layouts have two tensors of indices, and the others one.
  if (arguments[0].kind() == PickleKind::Integer) {
    // TorchScript: layout, size, requires_grad, indices..., values, hooks
    return describe_parts(arguments[arguments.size() > 6 ? 5 : 4], arguments[1]);
  }
  const PickleList parts = arguments[1].items();  // indices..., values, size[, coalesced]
  const std::size_t values = is_pickled_tensor(parts[2]) ? 2 : 1;
  return describe_parts(parts[values], parts[values + 1]);
}

TorchTensorReader::FoundStorage TorchTensorReader::find_storage(PickleValue value) {
  if (value.name() != kEmbeddedStorageLoader) {
    return find_in(storages_, value);
  }
  // Outside `torch.save`, a storage pickles as a whole file of the legacy format.
  const ByteRange bytes = bytes_.of(value.arguments()[0]);
  const std::pair place{bytes.source.get(), bytes.offset_bytes};
  if (!embedded_.contains(place)) {
    const LegacyTorchFile file = read_legacy_torch(window_source(bytes), 0);
    embedded_.emplace(place, find_in(file.storages, file.pickle.root()));
  }
  return embedded_.at(place);
}

TorchTensorReader::FoundStorage TorchTensorReader::find_in(const TorchStorages& storages,
                                                           PickleValue value) {
  FoundStorage storage{storage_reference(value), {}, storages.byte_order};
  const StorageReference& reference = storage.reference;
  if (reference.device == "meta") {
    return storage;
  }
  const ByteRange* const found = storages.find ? storages.find(reference.key) : nullptr;
  if (found == nullptr) {
    fail("its storage '{}' is not in the file", printable(reference.key));
  }
  storage.bytes = *found;
  const std::int64_t needed_bytes = checked_multiply(reference.count, reference.dtype.width_bytes);
  if (reference.dtype.width_bytes != 0 && needed_bytes != storage.bytes.size_bytes) {
    fail("its storage '{}' has {}, and {} of {} take {}", printable(reference.key),
         count_text(storage.bytes.size_bytes, "byte"), count_text(reference.count, "element"),
         printable(reference.dtype.name), count_text(needed_bytes));
  }
  return storage;
}

}  // namespace tenspect
