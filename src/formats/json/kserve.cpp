#include <algorithm>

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

bool is_kserve_tensor(const JsonNode& node) {
  const JsonNode* shape = node.find("shape", JsonKind::Numbers);
  if (shape == nullptr || node.find("datatype", JsonKind::String) == nullptr) {
    return false;
  }
  // A model's description has no data, and -1 for any extent.
  return node.find("data") != nullptr || shape->numbers.find('-') == std::string_view::npos;
}

bool is_kserve_list(const JsonNode& member) {
  return (member.key == "inputs" || member.key == "outputs") && member.kind == JsonKind::List &&
         std::any_of(member.children.begin(), member.children.end(), is_kserve_tensor);
}

TensorDescriptor describe_kserve_tensor(JsonCollector& collector, const JsonNode& tensor) {
  const std::string& datatype = tensor.find("datatype")->string;
  Shape shape = collector.integers(*tensor.find("shape"));
  std::optional<std::string_view> binary;
  if (const JsonNode* size = binary_data_size_of(tensor)) {
    binary = collector.parser().take_bytes(std::max<std::int64_t>(0, collector.integer(*size)));
  }
  if (std::optional<TensorDescriptor> strings = describe_strings(datatype, shape)) {
    return std::move(*strings);
  }
  const DType dtype = parse_dtype(datatype);
  if (!binary) {
    return describe_stated(
        collector, {.dtype = dtype, .shape = std::move(shape), .data = tensor.find("data")});
  }
  const std::int64_t size_bytes = packed_bytes(dtype, element_count_of(shape));
  if (size_bytes != std::ssize(*binary)) {
    fail("{} {} needs {}, but binary_data_size is {}", name_of(dtype), list_text(shape),
         count_text(size_bytes, "byte"), count_text(std::ssize(*binary)));
  }
  ValueSlot slot = collector.arena().allocate(size_bytes);
  std::copy_n(bytes_of(*binary).begin(), size_bytes, slot.data);
  return {.dtype = dtype,
          .layout = Layout::contiguous(std::move(shape)),
          .bytes = std::move(slot.bytes)};
}

void add_kserve_tensor(JsonCollector& collector, const std::string& name, const JsonNode& tensor) {
  collector.add_tensor(
      name, in_context({}, name, [&] { return describe_kserve_tensor(collector, tensor); }));
  for (const JsonNode& member : tensor.children) {
    if (member.key != "name" && member.key != "shape" && member.key != "datatype" &&
        member.key != "data") {
      collector.add_metadata(collector.name_under(name, member.key), member);
    }
  }
}

void add_kserve_list(JsonCollector& collector, const std::string& name, const JsonNode& list) {
  const std::string list_name = collector.name_under(name, list.key);
  for (std::size_t i = 0; i < list.children.size(); ++i) {
    const JsonNode& entry = list.children[i];
    const JsonNode* own_name = entry.find("name", JsonKind::String);
    std::string entry_name = collector.name_under(list_name, std::to_string(i));
    if (!is_kserve_tensor(entry)) {
      if (entry.find("data") != nullptr) {
        fail("{} has data, but lacks \"shape\" or \"datatype\"", entry_name);
      }
      collector.add_metadata(entry_name, entry);
      continue;
    }
    if (own_name != nullptr) {
      entry_name = collector.name_under(name, own_name->string);
      if (list.key == "outputs" && collector.index().has(entry_name)) {
        entry_name = collector.name_under(list_name, own_name->string);
      }
    }
    add_kserve_tensor(collector, entry_name, entry);
  }
}

}  // namespace

bool read_kserve_tensor(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  if (!is_kserve_tensor(object) ||
      object.find_other({"name", "shape", "datatype", "data", "parameters"})) {
    return false;
  }
  const JsonNode* own_name = object.find("name", JsonKind::String);
  add_kserve_tensor(collector, name.empty() && own_name != nullptr ? own_name->string : name,
                    object);
  return true;
}

bool read_kserve_body(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  if (std::none_of(object.children.begin(), object.children.end(), is_kserve_list)) {
    return false;
  }
  for (const JsonNode& member : object.children) {
    if (is_kserve_list(member)) {
      add_kserve_list(collector, name, member);
    } else {
      collector.add_metadata(collector.name_under(name, member.key), member);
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
