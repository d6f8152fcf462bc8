// torch.export has had three layouts:
//   up to PyTorch 2.7  serialized_state_dict.pt and serialized_constants.pt, each a `torch.save`
//   2.8                data/weights/MODEL.pt and data/constants/MODEL.pt, likewise
//   from 2.9           in those folders a member for each storage, and a config for each model

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/torch_tensor.hpp"
#include "formats/pytorch/torch_zip.hpp"
#include "io/paths.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

/// By `ScalarType` of torch/_export/serde/schema.py.
// clang-format off
constexpr auto kExportDtypes = std::to_array<std::pair<std::int64_t, std::string_view>>({
    {1, "uint8"}, {2, "int8"}, {3, "int16"}, {4, "int32"}, {5, "int64"}, {6, "float16"},
    {7, "float32"}, {8, "float64"}, {9, "complex32"}, {10, "complex64"}, {11, "complex128"},
    {12, "bool"}, {13, "bfloat16"}, {28, "uint16"}, {29, "float8_e4m3fn"}, {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"}, {32, "float8_e5m2fnuz"}, {33, "float8_e8m0fnu"}, {34, "uint32"},
    {35, "uint64"},
});
// clang-format on

/// Of `Layout` there.
constexpr std::int64_t kStridedLayout = 7;

/// A member that lists a model's weights or constants. Its path is `start`, the model's name,
/// `end`.
struct ExportTable {
  std::string_view start;
  std::string_view end;
};

constexpr auto kExportTables = std::to_array<ExportTable>({
    {"data/weights/", "_weights_config.json"},
    {"data/constants/", "_constants_config.json"},
    {"data/weights/", ".pt"},
    {"data/constants/", ".pt"},
    {"serialized_state_dict", ".pt"},
    {"serialized_constants", ".pt"},
    // PyTorch 2.1 gave its pickles this extension.
    {"serialized_state_dict", ".json"},
    {"serialized_constants", ".json"},
});

constexpr std::string_view kExampleInputs = "data/sample_inputs/* serialized_example_inputs.pt";

const JsonTree& config_field(const JsonTree& object, std::string_view key) {
  const auto found = std::ranges::find(object.children, key, &JsonTree::key);
  if (found == object.children.end()) {
    fail("the file is damaged: its config lacks '{}'", key);
  }
  return *found;
}

/// Bare, or as `{"as_int": 3}`.
std::int64_t config_integer(const JsonTree& node) {
  const JsonTree& number =
      node.kind == JsonTree::Kind::Object ? config_field(node, "as_int") : node;
  const std::optional<std::int64_t> value = to_integer(number.text);
  if (!value) {
    fail("the file is damaged: its config has {} in place of an integer", number.description());
  }
  return *value;
}

std::vector<std::int64_t> config_integers(const JsonTree& list) {
  require_within(kRankLimit, std::ssize(list.children));
  std::vector<std::int64_t> numbers(list.children.size());
  std::ranges::transform(list.children, numbers.begin(), config_integer);
  return numbers;
}

TensorDescriptor describe_exported(const JsonTree& meta, const ByteRange& bytes) {
  const std::int64_t code = config_integer(config_field(meta, "dtype"));
  const auto* const known =
      std::ranges::find_if(kExportDtypes, [&](const auto& dtype) { return dtype.first == code; });
  const JsonTree& device = config_field(meta, "device");
  const std::string& index = config_field(device, "index").text;
  TensorDescriptor descriptor = torch_descriptor(
      torch_dtype_named(known != kExportDtypes.end() ? std::string(known->second)
                                                     : fmt::format("scalar_type_{}", code)),
      Layout(config_integers(config_field(meta, "sizes")),
             config_integers(config_field(meta, "strides")),
             config_integer(config_field(meta, "storage_offset"))),
      excerpt(config_field(device, "type").text + (index.empty() ? "" : ":" + index)));
  // A fake or a meta tensor is saved as no bytes.
  if (bytes.size_bytes > 0 || descriptor.layout.element_count() == 0) {
    descriptor.bytes = bytes;
  }
  if (config_integer(config_field(meta, "layout")) != kStridedLayout) {
    descriptor.unreadable_reason = "sparse tensors are not decoded; save it with to_dense()";
  }
  return descriptor;
}

class ExportReader {
 public:
  explicit ExportReader(TorchZip& zip) : zip_(zip), byte_order_(zip.byte_order()) {}

  void add(const std::string& prefix) && {
    std::vector<std::pair<const ZipMember*, std::string>> tables;
    std::set<std::string> models;
    for (const ExportTable& table : kExportTables) {
      for (const ZipMember* member : zip_.untaken()) {
        std::string_view model = zip_.name_of(*member);
        if (model.starts_with(table.start) && model.ends_with(table.end)) {
          model.remove_prefix(table.start.size());
          model.remove_suffix(std::min(table.end.size(), model.size()));
          models.insert(tables.emplace_back(member, model).second);
        }
      }
    }
    for (const auto& [member, model] : tables) {
      const std::string name = models.size() > 1 ? join_name(prefix, model) : prefix;
      member->name.ends_with("_config.json") ? add_config(*member, name) : add_save(*member, name);
    }
    for (const ZipMember* member : zip_.untaken()) {
      account_for(*member, prefix);
    }
  }

 private:
  void add_config(const ZipMember& member, const std::string& prefix) {
    const std::string folder(folder_of(zip_.name_of(member)));
    const JsonTree config = parse_json_tree(zip_.take_text(member), "its config");
    for (const JsonTree& entry : config_field(config, "config").children) {
      const std::string name = join_name(prefix, entry.key);
      in_context({}, name, [&] {
        const std::string path = folder + config_field(entry, "path_name").text;
        const ZipMember* const payload = zip_.find(path);
        if (payload == nullptr) {
          fail("the file is damaged: it lacks the member '{}'", printable(excerpt(path)));
        }
        if (config_field(entry, "use_pickle").text == "true") {
          add_save(*payload, name);
          return;
        }
        TensorDescriptor descriptor =
            describe_exported(config_field(entry, "tensor_meta"), zip_.take(*payload));
        descriptor.encoding.byte_order = byte_order_;
        zip_.saves().add(name, std::move(descriptor));
      });
    }
  }

  void add_save(const ZipMember& member, const std::string& prefix) {
    if (zip_.is_taken(member)) {
      fail("the file is damaged: two entries refer to the member '{}'",
           printable(excerpt(member.name)));
    }
    add_inner_save(zip_.take(member), prefix, zip_.spending(), zip_.saves());
  }

  void account_for(const ZipMember& member, const std::string& prefix) {
    const std::string path(zip_.name_of(member));
    if (matches_one_of(kExampleInputs, path)) {
      zip_.saves().index().skip(join_name(prefix, path),
                                "the inputs that the model was traced with", SkippedContent::Other);
    } else if (matches_one_of("data/weights/* data/constants/*", path) &&
               is_zip(source_of(member)->read_string(
                   0, std::min<std::int64_t>(member.size_bytes, 4)))) {
      // AOTInductor saves each storage so, if it does not compile them in.
      add_save(member, join_name(prefix, file_name_of(path)));
    } else if (!matches_one_of("models/*.json serialized_exported_program.json", path)) {
      zip_.skip(member, prefix);
    }
  }

  TorchZip& zip_;
  ByteOrder byte_order_;
};

}  // namespace

void add_torch_export(TorchZip& zip, const std::string& prefix) { ExportReader(zip).add(prefix); }

void add_non_finite_example_inputs(TorchZip& zip, const std::string& prefix) {
  for (const ZipMember* member : zip.untaken()) {
    if (!matches_one_of(kExampleInputs, std::string(zip.name_of(*member)))) {
      continue;
    }
    FileIndex index(member->name, "pt2", member->size_bytes);
    Saves saves(index, {});
    add_inner_save(zip.take(*member), join_name(prefix, "example_inputs"), zip.spending(), saves);
    const TensorFile inputs = std::move(index).finish();
    for (const NamedTensors* set : {&inputs.tensors, &inputs.numbers}) {
      for (const NamedTensors::Entry& entry : *set) {
        const Tensor& input = entry.tensor;
        if (input.handle().get() == nullptr || !input.unreadable_reason().empty()) {
          continue;
        }
        if (const Statistics found = statistics(input);
            found.nan_count + found.infinity_count > 0) {
          TensorDescriptor descriptor{
              .dtype = input.dtype(), .layout = input.layout(), .storage = input.handle().get()};
          set == &inputs.tensors ? zip.saves().add(entry.id, std::move(descriptor))
                                 : zip.saves().add_numbers(entry.id, std::move(descriptor));
        }
      }
    }
  }
}

}  // namespace tenspect
