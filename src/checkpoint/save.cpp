#include <algorithm>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/format.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"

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

/// Whether a bare `--cast dtype` could lose something in another tensor.
bool cast_would_narrow_others(const Writer& writer, DType dtype, const NamedTensors& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const NamedTensors::Entry& entry) {
    const DType other = entry.tensor.dtype();
    return is_integer(dtype) ? tensors.size() > 1
                             : writer.holds(other) && kind_of(other) == kind_of(dtype) &&
                                   unpacked_width(other) > unpacked_width(dtype);
  });
}

void require_holdable(const Writer& writer, const Tensor& tensor, const NamedTensors& all) {
  // JSON alone can say that a tensor has no data.
  const bool needs_values = tensor.handle().is_existing() || writer.extension != ".json";
  if (const std::string reason = tensor.unreadable_reason(); needs_values && !reason.empty()) {
    throw Error("cannot read the values: " + reason +
                    (all.size() > 1 ? " (leave it out with --exclude)" : ""),
                tensor.provenance().file);
  }
  if (!writer.holds(tensor.dtype())) {
    const DType common = common_dtype_for(tensor.dtype());
    fail("a {} file cannot hold {} (add --cast {}{}{})", writer.extension, tensor.dtype_name(),
         cast_would_narrow_others(writer, common, all) ? "'GLOB'=" : "", name_of(common),
         safetensors_holds(tensor.dtype()) ? ", or write .safetensors" : "");
  }
}

/// JSON, and so safetensors, stores names as UTF-8, with U+FFFD in place of whatever is not.
void require_distinct_as_utf8(const NamedTensors& tensors) {
  std::unordered_set<std::string> repaired_names;
  for (const auto& [name, tensor] : tensors) {
    const std::string repaired = valid_utf8(name);
    if (repaired != name &&
        (tensors.get(repaired) != nullptr || !repaired_names.insert(repaired).second)) {
      throw Error("the name is not UTF-8, and would be written as another's (add --rename)",
                  tensor.provenance().file, name);
    }
  }
}

}  // namespace

void require_writable(const std::string& path, const NamedTensors& tensors) {
  const Writer& writer = writer_for(path);
  if (writer.capacity == Capacity::OneTensor && tensors.size() != 1) {
    throw Error(fmt::format("a {} file holds one tensor, not {} (write .safetensors or .npz, or "
                            "pick one with --only)",
                            writer.extension, count_text(std::ssize(tensors))),
                path);
  }
  for (const NamedTensors::Entry& entry : tensors) {
    in_context(path, entry.id, [&] { require_holdable(writer, entry.tensor, tensors); });
  }
  require_distinct_as_utf8(tensors);
}

void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  require_writable(path, tensors);
  OutputFile file(path);
  in_context(path, {}, [&] { writer_for(path).write(file, tensors, metadata); });
  file.commit();
}

}  // namespace tenspect
