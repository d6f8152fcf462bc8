#include "formats/onnx/onnx_graph.hpp"

#include <deque>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/onnx/onnx_fields.hpp"

namespace tenspect {
namespace {

/// Lower than for other formats, since a tensor can take as little as four bytes of the file.
constexpr Limit kOnnxTensorLimit{"tensors in an ONNX model", 500'000};

/// Prefixes are cut here, so that a long node name is not repeated in many tensors' names.
constexpr std::size_t kOnnxPrefixBytes = 240;

/// A graph or a function.
struct OnnxScope {
  /// Empty for the main graph.
  std::string path;
  std::int64_t depth = 0;

  [[nodiscard]] OnnxScope inner(std::string_view name) const {
    require_within(kNestingLimit, depth + 1);
    return {excerpt(join_name(path, name), kOnnxPrefixBytes), depth + 1};
  }
};

/// What has attributes: a node, or a function with defaults.
struct OnnxOperator {
  std::string name;
  std::string op_type;
  std::string first_output;
};

enum class OnnxTensorForm : std::uint8_t {
  Dense,
  Sparse,
  PlainConstant,
  // These two are `TensorFile::numbers`: they set up a node, and are no tensors of the model.
  FillValue,
  Floats
};

/// Kept small, since all are found before any is described, to see which names repeat.
struct FoundOnnxTensor {
  std::string scope;
  std::string name;
  ProtoSpan message;
  OnnxTensorForm form;
};

class OnnxModelWalker {
 public:
  explicit OnnxModelWalker(ProtoReader& reader, OnnxNodeVisitor visit_node = {})
      : reader_(reader), visit_node_(std::move(visit_node)) {}

  std::deque<FoundOnnxTensor> walk() && {
    for (ProtoSpan rest = reader_.everything(); const auto field = reader_.take_field(rest);) {
      if (field->is_delimited(onnx_model::kGraph)) {
        walk_graph(field->span, {});
      } else if (field->is_delimited(onnx_model::kFunctions)) {
        walk_function(field->span);
      } else if (field->is_delimited(onnx_model::kTrainingInfo)) {
        walk_training_info(field->span);
      }
    }
    return std::move(found_);
  }

 private:
  void keep(const OnnxScope& scope, const std::string& name, ProtoSpan message,
            OnnxTensorForm form) {
    require_within(kOnnxTensorLimit, std::ssize(found_) + 1);
    require_within(kHeaderLimit, name_bytes_ += std::ssize(scope.path) + std::ssize(name));
    found_.push_back({scope.path, name.empty() ? "unnamed" : name, message, form});
  }

  void walk_training_info(ProtoSpan message) {
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_training::kInitialization)) {
        walk_graph(field->span, OnnxScope().inner("training_info.initialization"));
      } else if (field->is_delimited(onnx_training::kAlgorithm)) {
        walk_graph(field->span, OnnxScope().inner("training_info.algorithm"));
      }
    }
  }

  void walk_function(ProtoSpan message) {
    const std::string name = reader_.text_field(message, onnx_function::kName);
    const OnnxScope scope = OnnxScope().inner(name);
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_function::kNode)) {
        walk_node(field->span, scope);
      } else if (field->is_delimited(onnx_function::kAttributeDefault)) {
        walk_attribute(field->span, {scope.path, {}, {}}, {});
      }
    }
  }

  void walk_graph(ProtoSpan message, const OnnxScope& scope) {
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_graph::kNode)) {
        walk_node(field->span, scope);
      } else if (const std::optional<std::string> name = onnx_initializer_name(reader_, *field)) {
        const bool is_dense = field->number == onnx_graph::kInitializer;
        keep(scope, *name, field->span, is_dense ? OnnxTensorForm::Dense : OnnxTensorForm::Sparse);
      }
    }
  }

  void walk_node(ProtoSpan message, const OnnxScope& scope) {
    if (visit_node_) {
      visit_node_(message, scope.path);
    }
    std::optional<OnnxOperator> node;
    for (ProtoSpan rest = message; const auto field = reader_.take_field(rest);) {
      if (!field->is_delimited(onnx_node::kAttribute)) {
        continue;
      }
      if (!node) {
        node = {reader_.text_field(message, onnx_node::kName),
                reader_.text_field(message, onnx_node::kOpType),
                reader_.text_field(message, onnx_node::kOutput)};
        node->name =
            excerpt(node->name.empty() ? node->first_output : node->name, kOnnxPrefixBytes);
      }
      walk_attribute(field->span, *node, scope);
    }
  }

  void walk_attribute(ProtoSpan message, const OnnxOperator& owner, const OnnxScope& scope) {
    const std::string attribute =
        excerpt(reader_.text_field(message, onnx_attribute::kName), kOnnxPrefixBytes);
    const std::string path = join_name(owner.name, attribute);
    const bool is_constant = owner.op_type == "Constant";
    const std::string& name = is_constant ? owner.first_output : path;
    // In a function, an attribute may only refer to one of the caller's.
    if (is_constant && is_plain_onnx_constant(attribute) &&
        reader_.text_field(message, onnx_attribute::kReference).empty()) {
      keep(scope, name, message, OnnxTensorForm::PlainConstant);
    }
    std::int64_t position = 0;
    const auto next_in_list = [&] { return join_name(path, std::to_string(position++)); };
    bool has_floats = false;
    for (ProtoSpan rest = message; const auto field = reader_.take_field(rest);) {
      if (field->number == onnx_attribute::kFloat || field->number == onnx_attribute::kFloats) {
        has_floats = true;
      } else if (field->is_delimited(onnx_attribute::kTensor)) {
        keep(
            scope, name, field->span,
            owner.op_type == "ConstantOfShape" ? OnnxTensorForm::FillValue : OnnxTensorForm::Dense);
      } else if (field->is_delimited(onnx_attribute::kSparseTensor)) {
        keep(scope, name, field->span, OnnxTensorForm::Sparse);
      } else if (field->is_delimited(onnx_attribute::kGraph)) {
        walk_graph(field->span, scope.inner(path));
      } else if (field->is_delimited(onnx_attribute::kTensors)) {
        keep(scope, next_in_list(), field->span, OnnxTensorForm::Dense);
      } else if (field->is_delimited(onnx_attribute::kSparseTensors)) {
        keep(scope, next_in_list(), field->span, OnnxTensorForm::Sparse);
      } else if (field->is_delimited(onnx_attribute::kGraphs)) {
        walk_graph(field->span, scope.inner(next_in_list()));
      }
    }
    if (has_floats && !is_constant) {
      keep(scope, name, message, OnnxTensorForm::Floats);
    }
  }

  ProtoReader& reader_;
  OnnxNodeVisitor visit_node_;
  std::deque<FoundOnnxTensor> found_;
  std::int64_t name_bytes_ = 0;
};

TensorDescriptor describe_found(const FoundOnnxTensor& found, OnnxTensorReader& tensors) {
  if (found.form == OnnxTensorForm::PlainConstant) {
    return tensors.plain_constant(found.message);
  }
  if (found.form == OnnxTensorForm::Floats) {
    return tensors.floats_of_attribute(found.message);
  }
  return found.form == OnnxTensorForm::Sparse ? tensors.sparse(found.message)
                                              : tensors.dense(found.message);
}

}  // namespace

std::optional<std::string> onnx_initializer_name(ProtoReader& reader, const ProtoField& field) {
  if (field.is_delimited(onnx_graph::kSparseInitializer)) {
    return reader.text_field(reader.find_field(field.span, onnx_sparse::kValues),
                             onnx_tensor::kName);
  }
  if (field.is_delimited(onnx_graph::kInitializer)) {
    return reader.text_field(field.span, onnx_tensor::kName);
  }
  return std::nullopt;
}

void for_each_onnx_node(ProtoReader& reader, const OnnxNodeVisitor& visit) {
  OnnxModelWalker(reader, visit).walk();
}

void add_onnx_model_tensors(ProtoReader& reader, OnnxTensorReader& tensors, FileIndex& index) {
  const std::deque<FoundOnnxTensor> all_found = OnnxModelWalker(reader).walk();
  std::unordered_map<std::string_view, std::int64_t> uses;
  for (const FoundOnnxTensor& found : all_found) {
    if (found.form < OnnxTensorForm::FillValue) {
      ++uses[found.name];
    }
  }
  std::unordered_map<std::string, std::int64_t> last_suffix;
  std::unordered_map<std::string, std::int64_t> last_number_suffix;
  for (const FoundOnnxTensor& found : all_found) {
    std::string name = found.name;
    if (found.form >= OnnxTensorForm::FillValue) {
      const std::string base = name = join_name(found.scope, found.name);
      while (index.has_numbers(name)) {
        name = fmt::format("{}#{}", base, ++last_number_suffix[base] + 1);
      }
      index.add_numbers(name, in_context({}, name, [&] { return describe_found(found, tensors); }));
      continue;
    }
    if (uses.at(found.name) > 1) {
      index.add_note("tensors that share a name are told apart by their subgraph, or by #2, #3");
      const std::string base = join_name(found.scope, found.name);
      name = base;
      while (index.has(name) || (name != found.name && uses.contains(name))) {
        name = fmt::format("{}#{}", base, ++last_suffix[base] + 1);
      }
    }
    index.add(name, in_context({}, name, [&] { return describe_found(found, tensors); }));
  }
}

}  // namespace tenspect
