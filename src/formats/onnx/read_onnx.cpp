#include <unordered_set>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "formats/onnx/onnx_fields.hpp"
#include "formats/onnx/onnx_graph.hpp"
#include "formats/onnx/onnx_quantised.hpp"
#include "formats/onnx/onnx_signature.hpp"
#include "formats/onnx/onnx_tensor.hpp"
#include "formats/readers.hpp"

namespace tenspect {
namespace {

constexpr Limit kOnnxMetadataLimit{"ONNX metadata entries", 1'000'000};

constexpr std::string_view kOnnxContainerDoubt =
    "or it is an ONNX sequence, map or optional of something other than tensors, which is not read";

enum class OnnxMessage : std::uint8_t {
  Model,
  Tensor,
  /// A `SequenceProto` or an `OptionalProto`, which number their fields alike.
  Container,
  Other
};

/// The fields at the top of a file that are looked at to tell what it is.
constexpr int kOnnxFieldsToTry = 1000;

/// Sequences and optionals begin as tensors do. `field` comes after their `element_type`. Theirs
/// has a tensor where a segment would be, or a container that leads to one where numbers would be.
bool holds_container_element(ProtoReader& reader, std::uint64_t element_type, ProtoField field,
                             std::int64_t depth) {
  if (field.number == onnx_container::kTensor) {
    return true;
  }
  const bool is_nested = field.is_delimited(onnx_container::kSequence) ||
                         field.is_delimited(onnx_container::kOptional);
  // Each type's field is its number plus 2.
  if (!is_nested || element_type != field.number - 2 || depth >= kNestingLimit.maximum) {
    return false;
  }
  try {
    std::optional<ProtoField> type = reader.take_field(field.span);
    if (type && type->is_delimited(onnx_container::kName)) {
      type = reader.take_field(field.span);
    }
    const std::optional<ProtoField> next = reader.take_field(field.span);
    return next && type->is(onnx_container::kElementType, WireType::Varint) &&
           next->type == WireType::Delimited &&
           holds_container_element(reader, type->bits, *next, depth + 1);
  } catch (const Error&) {
    return false;  // They are numbers after all.
  }
}

/// Protocol Buffers have no signature, but only a tensor has a number in its second field.
OnnxMessage classify_onnx(ProtoReader& reader) {
  OnnxMessage message = OnnxMessage::Other;
  ProtoSpan rest = reader.everything();
  for (int i = 0; i < kOnnxFieldsToTry; ++i) {
    const std::optional<ProtoField> field = reader.take_field_head(rest);
    if (!field) {
      break;
    }
    if (field->is(onnx_tensor::kDataType, WireType::Varint)) {
      const std::optional<ProtoField> next = reader.take_field_head(rest);
      return next && holds_container_element(reader, field->bits, *next, 0) ? OnnxMessage::Container
                                                                            : OnnxMessage::Tensor;
    }
    if (field->is_delimited(onnx_model::kGraph)) {
      message = OnnxMessage::Model;
    }
  }
  return message;
}

/// Stricter than reading, because the file may be anything: fields rise in number, as every
/// writer puts them, and fill the file exactly.
bool is_tidy_message(ProtoReader& reader, std::uint32_t last_number) {
  ProtoSpan rest = reader.everything();
  std::uint32_t previous = 0;
  for (int i = 0; i < kOnnxFieldsToTry; ++i) {
    const std::optional<ProtoField> field = reader.take_field(rest);
    if (!field) {
      return previous > onnx_tensor::kSegment;
    }
    if (field->number < previous || field->number > last_number) {
      return false;
    }
    previous = field->number;
  }
  return previous > onnx_tensor::kSegment;
}

MetadataEntry read_opset(ProtoReader& reader, ProtoSpan message) {
  std::string domain;
  std::int64_t version = 0;
  while (const auto field = reader.take_field(message)) {
    if (field->is_delimited(onnx_opset::kDomain)) {
      domain = reader.text(field->span);
    } else if (field->is(onnx_opset::kVersion, WireType::Varint)) {
      version = static_cast<std::int64_t>(field->bits);
    }
  }
  return {"opset_import." + (domain.empty() ? "ai.onnx" : domain), {version}};
}

std::optional<MetadataEntry> model_metadata_in(ProtoReader& reader, const ProtoField& field) {
  const auto integer = [&](const char* key) {
    return MetadataEntry{key, {static_cast<std::int64_t>(field.bits)}};
  };
  const auto text = [&](const char* key) {
    return MetadataEntry{key, {reader.text(field.span, kHeaderLimit)}};
  };
  const bool is_integer =
      field.number == onnx_model::kIrVersion || field.number == onnx_model::kModelVersion;
  if (field.type != (is_integer ? WireType::Varint : WireType::Delimited) ||
      field.span.size_bytes() == 0) {
    return std::nullopt;
  }
  // clang-format off
  switch (field.number) {
    case onnx_model::kIrVersion: return integer("ir_version");
    case onnx_model::kModelVersion: return integer("model_version");
    case onnx_model::kProducerName: return text("producer_name");
    case onnx_model::kProducerVersion: return text("producer_version");
    case onnx_model::kDomain: return text("domain");
    case onnx_model::kDocString: return text("doc_string");
    case onnx_model::kOpsetImport: return read_opset(reader, field.span);
    case onnx_model::kMetadataProps: {
      OnnxEntry entry = read_onnx_entry(reader, field.span);
      return MetadataEntry{std::move(entry.key), {std::move(entry.value)}};
    }
    default: return std::nullopt;
  }
  // clang-format on
}

void add_onnx_metadata(ProtoReader& reader, FileIndex& index) {
  std::unordered_set<std::string> keys;
  for (ProtoSpan rest = reader.everything(); const auto field = reader.take_field(rest);) {
    std::optional<MetadataEntry> entry = model_metadata_in(reader, *field);
    if (!entry) {
      continue;
    }
    if (field->number == onnx_model::kMetadataProps && keys.contains(entry->key)) {
      entry->key = "metadata_props." + entry->key;
    }
    if (keys.insert(entry->key).second) {
      require_within(kOnnxMetadataLimit, std::ssize(keys));
      index.add_metadata(std::move(entry->key), std::move(entry->value));
    }
  }
}

void add_lone_onnx_tensor(ProtoReader& reader, OnnxTensorReader& tensors, FileIndex& index) {
  const std::string name = reader.text_field(reader.everything(), onnx_tensor::kName);
  TensorDescriptor tensor =
      in_context({}, name, [&] { return tensors.dense(reader.everything()); });
  if (!tensor.bytes.source && !tensors.has_external_data()) {
    fail("the file is cut off, or is no whole ONNX tensor: {}", tensor.unreadable_reason);
  }
  if (name.empty()) {
    index.add_unnamed(std::move(tensor));
  } else {
    index.add(name, std::move(tensor));
  }
}

/// A sequence's elements are numbered. A single one, as in an optional, takes the container's name.
void add_onnx_container(ProtoReader& reader, ProtoSpan message, const std::string& name,
                        std::int64_t depth, OnnxTensorReader& tensors, FileIndex& index) {
  require_within(kNestingLimit, depth);
  std::int64_t count = 0;
  for (ProtoSpan rest = message; const auto field = reader.take_field(rest);) {
    count += field->number >= onnx_container::kTensor ? 1 : 0;
  }
  for (std::int64_t position = 0; const auto field = reader.take_field(message);) {
    if (field->number < onnx_container::kTensor) {
      continue;
    }
    const std::string own = join_name(name, count > 1 ? std::to_string(position++) : "");
    if (field->is_delimited(onnx_container::kTensor)) {
      TensorDescriptor tensor = in_context({}, own, [&] { return tensors.dense(field->span); });
      own.empty() ? index.add_unnamed(std::move(tensor)) : index.add(own, std::move(tensor));
    } else if (field->is_delimited(onnx_container::kSequence) ||
               field->is_delimited(onnx_container::kOptional)) {
      add_onnx_container(reader, field->span, own, depth + 1, tensors, index);
    } else {
      fail(ErrorKind::Unsupported, "holds only a segment of a tensor; {}", kOnnxContainerDoubt);
    }
  }
}

}  // namespace

bool is_onnx(const Input& input) {
  // ir_version or the first extent, packed extents, or the dtype of a scalar.
  if (input.head.empty() || std::string_view("\x08\x0a\x10").find(input.head[0]) > 2) {
    return false;
  }
  try {
    constexpr std::uint32_t kLastModelField = 31;
    ProtoReader reader(input.source);
    const OnnxMessage message = classify_onnx(reader);
    if (message == OnnxMessage::Model) {
      return input.head[0] == '\x08' && is_tidy_message(reader, kLastModelField);
    }
    return message == OnnxMessage::Tensor && is_tidy_message(reader, onnx_tensor::kMetadataProps);
  } catch (const Error&) {
    return false;
  }
}

void read_onnx(const Input& input, FileIndex& index) {
  ProtoReader reader(input.source);
  const OnnxMessage message = classify_onnx(reader);
  if (message == OnnxMessage::Other) {
    fail(
        "has neither an ONNX graph nor an ONNX tensor: it is cut off, or is a TensorFlow graph, "
        "which is not read");
  }
  OnnxTensorReader tensors(reader, input);
  if (message == OnnxMessage::Model) {
    add_onnx_metadata(reader, index);
    add_onnx_model_tensors(reader, tensors, index);
    index.set_graph(read_onnx_signature(reader));
    if (input.options.dequantize) {
      dequantise_onnx_weights(reader, index.tensors());
    } else {
      mark_onnx_codes(reader, index.tensors());
    }
  } else if (message == OnnxMessage::Container) {
    add_onnx_container(reader, reader.everything(),
                       reader.text_field(reader.everything(), onnx_container::kName), 0, tensors,
                       index);
  } else {
    try {
      add_lone_onnx_tensor(reader, tensors, index);
    } catch (const Error& error) {
      // A container's name is where a tensor may have its packed extents.
      const bool is_named = input.head.starts_with('\x0a') && error.kind() == ErrorKind::BadInput;
      throw is_named
          ? with_message(error, error.message() + "; " + std::string(kOnnxContainerDoubt))
          : error;
    }
  }
  tensors.add_external_files_to(index);
}

}  // namespace tenspect
