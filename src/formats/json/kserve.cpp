#include <algorithm>
#include <array>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/stated_tensor.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// The member that says how many bytes follow the JSON for this tensor, or null.
const JsonNode* binary_data_size_of(const JsonNode& tensor) {
  const JsonNode* parameters = tensor.find("parameters");
  return parameters == nullptr ? nullptr : parameters->find("binary_data_size");
}

/// Null if there are none. gRPC has them under "contents", in one list whose key tells their type.
const JsonNode* kserve_values_of(const JsonNode& tensor) {
  const JsonNode* contents = tensor.find("contents", JsonKind::Object);
  if (contents == nullptr) {
    return tensor.find_given({"data"});
  }
  const auto is_filled = [](const JsonNode& list) { return !list.holds_only_nulls(); };
  const std::vector<JsonNode>& lists = contents->children;
  if (std::count_if(lists.begin(), lists.end(), is_filled) > 1) {
    fail("\"contents\" has values of several types");
  }
  const auto filled = std::find_if(lists.begin(), lists.end(), is_filled);
  return filled == lists.end() ? nullptr : &*filled;
}

bool is_kserve_tensor(const JsonNode& node) {
  if (node.find("datatype", JsonKind::String) == nullptr) {
    return false;
  }
  // gRPC's JSON leaves out the empty shape of a scalar.
  const JsonNode* shape = node.find("shape");
  if (shape == nullptr) {
    return node.find("data") == nullptr && node.find("contents", JsonKind::Object) != nullptr;
  }
  // A model's description has no data, and -1 for any extent.
  return (shape->kind == JsonKind::Numbers || shape->holds_quoted_numbers()) &&
         (node.find_given({"data", "contents"}) != nullptr ||
          shape->unquoted().find('-') == std::string::npos);
}

bool is_kserve_list(const JsonNode& member) {
  return (member.key == "inputs" || member.key == "outputs") && member.kind == JsonKind::List &&
         std::any_of(member.children.begin(), member.children.end(), is_kserve_tensor);
}

/// gRPC's bytes for all the tensors of the list `key`, each in base64; or null.
const JsonNode* raw_contents_of(const JsonNode& body, std::string_view key) {
  const JsonNode* raw = key == "inputs"
                            ? body.find_given({"raw_input_contents", "rawInputContents"})
                            : body.find_given({"raw_output_contents", "rawOutputContents"});
  return raw != nullptr && raw->kind == JsonKind::List ? raw : nullptr;
}

TensorDescriptor describe_kserve_tensor(JsonCollector& collector, const std::string& name,
                                        const JsonNode& object, const JsonNode* raw) {
  const JsonNode* shape = object.find("shape");
  StatedTensor tensor{.shape = shape == nullptr ? Shape{} : collector.integers(*shape),
                      .data = kserve_values_of(object)};
  std::optional<std::string> decoded;
  std::optional<std::string_view> binary;
  if (const JsonNode* size = binary_data_size_of(object)) {
    binary = collector.parser().take_bytes(std::max<std::int64_t>(0, collector.integer(*size)));
  } else if (raw != nullptr) {
    binary = decoded = decoded_base64(raw->string);
    if (!decoded) {
      fail("its raw contents are not base64");
    }
  }
  if (auto listed = resolve_dtype(tensor, object.find("datatype")->string, name)) {
    return std::move(*listed);
  }
  if (!binary) {
    return describe_stated(collector, tensor);
  }
  if (tensor.data != nullptr && !tensor.data->holds_only_nulls()) {
    fail("it has values both as numbers and as bytes");
  }
  const std::int64_t size_bytes = packed_bytes(*tensor.dtype, element_count_of(*tensor.shape));
  if (size_bytes != std::ssize(*binary)) {
    fail("{} {} needs {}, but its binary data has {}", name_of(*tensor.dtype),
         list_text(*tensor.shape), count_text(size_bytes, "byte"), count_text(std::ssize(*binary)));
  }
  ValueSlot slot = collector.arena().allocate(size_bytes);
  std::copy_n(bytes_of(*binary).begin(), size_bytes, slot.data);
  return {.dtype = *tensor.dtype,
          .layout = Layout::contiguous(std::move(*tensor.shape)),
          .bytes = std::move(slot.bytes)};
}

void add_kserve_tensor(JsonCollector& collector, const std::string& name, const JsonNode& tensor,
                       const JsonNode* raw = nullptr) {
  collector.add_tensor(name, in_context({}, name, [&] {
                         return describe_kserve_tensor(collector, name, tensor, raw);
                       }));
  const bool is_grpc = tensor.find("contents", JsonKind::Object) != nullptr;
  collector.set_others_aside(name, tensor,
                             {"name", "shape", "datatype", is_grpc ? "contents" : "data"});
}

void add_kserve_list(JsonCollector& collector, const std::string& name, const JsonNode& list,
                     const JsonNode* raw) {
  const std::string list_name = collector.name_under(name, list.key);
  if (raw != nullptr && raw->children.size() != list.children.size()) {
    fail("\"{}\" has length {}, but \"{}\" has {}", list.key, list.children.size(), raw->key,
         raw->children.size());
  }
  for (std::size_t i = 0; i < list.children.size(); ++i) {
    const JsonNode& entry = list.children[i];
    const JsonNode* own_name = entry.find("name", JsonKind::String);
    std::string entry_name = collector.name_under(list_name, std::to_string(i));
    if (raw != nullptr ? entry.find("datatype", JsonKind::String) == nullptr
                       : !is_kserve_tensor(entry)) {
      if (raw != nullptr || entry.find("data") != nullptr) {
        fail("{} has data, but lacks \"shape\" or \"datatype\"", entry_name);
      }
      collector.set_aside(entry_name, entry);
      continue;
    }
    if (own_name != nullptr) {
      entry_name = collector.name_under(name, own_name->string);
      if (list.key == "outputs" && collector.index().has(entry_name)) {
        entry_name = collector.name_under(list_name, own_name->string);
      }
    }
    add_kserve_tensor(collector, entry_name, entry, raw == nullptr ? nullptr : &raw->children[i]);
  }
}

}  // namespace

bool read_kserve_tensor(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  if (!is_kserve_tensor(object) ||
      object.find_other({"name", "shape", "datatype", "data", "contents", "parameters"})) {
    return false;
  }
  const JsonNode* own_name = object.find("name", JsonKind::String);
  add_kserve_tensor(collector, name.empty() && own_name != nullptr ? own_name->string : name,
                    object);
  return true;
}

bool read_kserve_body(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  const std::array raws{raw_contents_of(object, "inputs"), raw_contents_of(object, "outputs")};
  const auto raw_for = [&](const JsonNode& member) {
    return member.key == "inputs" ? raws[0] : member.key == "outputs" ? raws[1] : nullptr;
  };
  const auto lists_tensors = [&](const JsonNode& member) {
    return is_kserve_list(member) || raw_for(member) != nullptr;
  };
  if (std::none_of(object.children.begin(), object.children.end(), lists_tensors)) {
    return false;
  }
  for (const JsonNode& member : object.children) {
    if (lists_tensors(member)) {
      add_kserve_list(collector, name, member, raw_for(member));
    } else if (&member != raws[0] && &member != raws[1]) {
      collector.set_aside(collector.name_under(name, member.key), member);
    }
  }
  return true;
}

bool has_binary_tail(const JsonNode& object) {
  return std::any_of(object.children.begin(), object.children.end(), [](const JsonNode& member) {
    return is_kserve_list(member) &&
           std::any_of(member.children.begin(), member.children.end(), binary_data_size_of);
  });
}

}  // namespace tenspect
