#include "checkpoint/save.hpp"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/format.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

/// The nearest type that every format has.
DType common_dtype_for(DType dtype) {
  switch (kind_of(dtype)) {
    case DTypeKind::Signed:
      return DType::Int8;
    case DTypeKind::Unsigned:
      return DType::UInt8;
    case DTypeKind::Complex:
      return DType::Complex64;
    default:
      return DType::Float32;
  }
}

/// A cast for the tensors like `dtype` that the format lacks, if there is one that changes no
/// value.
Hint cast_hint(const Writer& writer, DType dtype, const NamedTensors& tensors) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<Setting> named;
  DType widest = common_dtype_for(dtype);
  for (const auto& [name, tensor] : tensors) {
    if (!is_same_kind(tensor.dtype(), dtype)) {
      continue;
    }
    if (!holds_every_value(tensor.dtype(), widest)) {
      widest = is_integer(dtype)      ? DType::Int64
               : is_real_float(dtype) ? DType::Float64
                                      : DType::Complex128;
    }
    if (!writer.holds(tensor.dtype())) {
      if (!survives_cast(tensor, common_dtype_for(tensor.dtype()))) {
        return {};
      }
      named.push_back({"cast", fmt::format("{}={}", escape_glob(name),
                                           name_of(common_dtype_for(tensor.dtype())))});
    }
  }
  if (widest == common_dtype_for(dtype) || named.size() > kMostNamed) {
    named = {{"cast", std::string(name_of(widest))}};
  }
  Hint hint{"add", std::move(named)};
  for (std::size_t i = 0; i < hint.settings.size(); ++i) {
    hint.pattern += " {}";
  }
  return hint;
}

/// JSON, and so safetensors, stores names as UTF-8, with U+FFFD in place of whatever is not.
void require_distinct_as_utf8(const NamedTensors& tensors) {
  std::unordered_set<std::string> repaired_names;
  for (const auto& [name, tensor] : tensors) {
    const std::string repaired = valid_utf8(name);
    if (repaired != name &&
        (tensors.get(repaired) != nullptr || !repaired_names.insert(repaired).second)) {
      throw Error(ErrorKind::Unsupported,
                  "the name is not UTF-8, and would be written as another's (rename it)", {},
                  tensor.provenance().file, name);
    }
  }
}

}  // namespace

void require_room_for(const std::string& path, std::size_t tensor_count) {
  const Writer& writer = writer_for(path);
  if (writer.capacity == Capacity::OneTensor && tensor_count != 1) {
    throw Error(ErrorKind::BadUsage,
                fmt::format("a {} file holds one tensor, not {} (write .safetensors or .npz)",
                            writer.extension, count_text(static_cast<std::int64_t>(tensor_count))),
                {}, path);
  }
}

void require_values_writable(const std::string& path, const NamedTensors& tensors) {
  const Writer& writer = writer_for(path);
  for (const NamedTensors::Entry& entry : tensors) {
    const std::string& name = entry.id;
    const Tensor& tensor = entry.tensor;
    // JSON alone can say that a tensor has no data.
    const bool needs_values = tensor.handle().is_existing() || writer.extension != ".json";
    if (const std::string reason = tensor.unreadable_reason(); needs_values && !reason.empty()) {
      const std::string& file = tensor.provenance().file;
      const Hint exclusion{"add {}", {{"exclude", escape_glob(name)}}};
      throw Error(ErrorKind::Unsupported, "cannot read the values: " + reason,
                  tensors.size() > 1 ? exclusion : Hint{}, file.empty() ? path : file, name);
    }
    if (!writer.holds(tensor.dtype())) {
      throw Error(ErrorKind::Unsupported,
                  fmt::format("a {} file cannot hold {}{}", writer.extension, tensor.dtype_name(),
                              safetensors_holds(tensor.dtype()) ? ", as .safetensors can" : ""),
                  cast_hint(writer, tensor.dtype(), tensors), path, name);
    }
    if (writer.extension == ".safetensors") {
      in_context(path, name, [&] { require_safetensors_shape(name, tensor); });
    }
  }
}

void require_writable(const std::string& path, const NamedTensors& tensors) {
  require_room_for(path, tensors.size());
  require_values_writable(path, tensors);
  require_distinct_as_utf8(tensors);
}

void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  require_writable(path, tensors);
  OutputFile file(path);
  in_context(path, {}, [&] { writer_for(path).write(file, tensors, metadata); });
  file.commit();
}

}  // namespace tenspect
