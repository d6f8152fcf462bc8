#include <algorithm>
#include <unordered_map>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/json_writer.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/safetensors/safetensors_dtype.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

/// What the format's own library reads.
constexpr Limit kWrittenHeaderLimit{"a safetensors header's size in bytes", 100'000'000};

/// Empty if the format has none.
std::string_view safetensors_name_of(DType dtype) {
  for (const SafetensorsDType& row : kSafetensorsDTypes) {
    if (row.dtype == dtype) {
      return row.name;
    }
  }
  return {};
}

/// The format holds only strings, so other values go in as their JSON.
Metadata as_string_metadata(const Metadata& metadata) {
  Metadata strings = metadata;
  for (MetadataEntry& entry : strings) {
    if (!std::holds_alternative<std::string>(entry.value.value)) {
      std::string text;
      JsonWriter([&](std::string_view piece) { text += piece; }).metadata(entry.value);
      if (std::holds_alternative<double>(entry.value.value)) {
        std::erase(text, '"');  // Around NaN and the infinities.
      }
      entry.value.value = std::string(trimmed(text));
    }
  }
  return strings;
}

/// accelerate and transformers refuse metadata without a "format" that they know.
Metadata with_known_format(Metadata strings) {
  const auto format = std::find_if(strings.begin(), strings.end(), [](const MetadataEntry& entry) {
    return entry.key == "format";
  });
  if (format != strings.end()) {
    const auto& name = std::get<std::string>(format->value.value);
    if (name == "pt" || name == "tf" || name == "flax" || name == "mlx") {
      return strings;
    }
    std::string key = "source_format";
    while (std::any_of(strings.begin(), strings.end(),
                       [&](const MetadataEntry& entry) { return entry.key == key; })) {
      key.insert(0, "source_");
    }
    format->key = std::move(key);
  }
  strings.push_back({"format", {std::string("pt")}});
  return strings;
}

void require_unreserved_name(const NamedTensors::Entry& entry) {
  if (entry.id == kSafetensorsMetadataKey) {
    throw Error(ErrorKind::Unsupported, "safetensors reserves this name",
                {"choose another with {}", {{"rename", ""}}}, {}, entry.id);
  }
}

std::string safetensors_header_for(const NamedTensors& tensors,
                                   std::span<const NamedTensors::Entry* const> in_data_order,
                                   const Metadata& metadata) {
  std::unordered_map<const NamedTensors::Entry*, std::int64_t> offsets_bytes;
  std::int64_t end_bytes = 0;
  for (const NamedTensors::Entry* entry : in_data_order) {
    offsets_bytes[entry] = end_bytes;
    end_bytes = checked_add(end_bytes, entry->tensor.size_bytes());
  }
  std::string header;
  JsonWriter json([&](std::string_view piece) { header += piece; });
  json.begin_object();
  if (!metadata.empty()) {
    json.key(kSafetensorsMetadataKey).metadata(with_known_format(as_string_metadata(metadata)));
  }
  for (const NamedTensors::Entry& entry : tensors) {
    const std::int64_t begin = offsets_bytes[&entry];
    json.key(entry.id).begin_object();
    json.key("dtype").string(safetensors_name_of(entry.tensor.dtype()));
    json.key("shape").integers(entry.tensor.shape());
    json.key("data_offsets").integers(std::array{begin, begin + entry.tensor.size_bytes()});
    json.end_object();
  }
  json.end_object();
  header.resize(trimmed(header).size());
  header.resize((header.size() + 7) / 8 * 8, ' ');
  require_within(kWrittenHeaderLimit, std::ssize(header));
  return header;
}

}  // namespace

bool safetensors_holds(DType dtype) { return !safetensors_name_of(dtype).empty(); }

void require_safetensors_shape(const std::string& name, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (tensor.dtype() == DType::Float4E2M1FN && (shape.empty() || shape.back() % 2 != 0)) {
    throw Error(ErrorKind::Unsupported,
                fmt::format("float4_e2m1fn {} has an odd last axis, and PyTorch loads these values "
                            "only in pairs along it",
                            list_text(shape)),
                {"add {}", {{"cast", escape_glob(name) + "=float16"}}}, {}, name);
  }
}

void write_safetensors(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata) {
  std::vector<const NamedTensors::Entry*> entries;
  for (const NamedTensors::Entry& entry : tensors) {
    require_unreserved_name(entry);
    entries.push_back(&entry);
  }
  // Wide elements go first, which leaves every tensor aligned for readers that map the file.
  std::stable_sort(entries.begin(), entries.end(), [](const auto* left, const auto* right) {
    return unpacked_width(left->tensor.dtype()) > unpacked_width(right->tensor.dtype());
  });
  const std::string header = safetensors_header_for(tensors, entries, metadata);
  const std::array<std::uint64_t, 1> length{header.size()};
  file.append(std::as_bytes(std::span(length)));
  file.append(bytes_of(header));
  append_packed(file, entries);
}

}  // namespace tenspect
