#include "formats/onnx/onnx_graph.hpp"

#include <deque>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "formats/onnx/onnx_fields.hpp"
#include "formats/onnx/onnx_tensor.hpp"

namespace tenspect {
namespace {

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

struct ScopedTensor {
  std::string scope;
  OnnxTensor tensor;
};

class OnnxModelWalker {
 public:
  OnnxModelWalker(ProtoReader& reader, const std::string& path)
      : reader_(reader), tensors_(reader, path) {}

  std::deque<ScopedTensor> walk() && {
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
  void keep(const OnnxScope& scope, OnnxTensor tensor) {
    require_within(kTensorCountLimit, std::ssize(found_) + 1);
    if (tensor.name.empty()) {
      tensor.name = "unnamed";
    }
    require_within(kHeaderLimit, name_bytes_ += std::ssize(scope.path) + std::ssize(tensor.name));
    found_.push_back({scope.path, std::move(tensor)});
  }

  std::string first_text(ProtoSpan message, std::uint32_t number) {
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(number)) {
        return reader_.text(field->span);
      }
    }
    return {};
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
    const std::string name = first_text(message, onnx_function::kName);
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
      } else if (field->is_delimited(onnx_graph::kInitializer)) {
        keep(scope, tensors_.dense(field->span));
      } else if (field->is_delimited(onnx_graph::kSparseInitializer)) {
        keep(scope, tensors_.sparse(field->span));
      }
    }
  }

  void walk_node(ProtoSpan message, const OnnxScope& scope) {
    std::optional<OnnxOperator> node;
    for (ProtoSpan rest = message; const auto field = reader_.take_field(rest);) {
      if (!field->is_delimited(onnx_node::kAttribute)) {
        continue;
      }
      if (!node) {
        node = {first_text(message, onnx_node::kName), first_text(message, onnx_node::kOpType),
                first_text(message, onnx_node::kOutput)};
        node->name =
            excerpt(node->name.empty() ? node->first_output : node->name, kOnnxPrefixBytes);
      }
      // The one attribute of ConstantOfShape is a fill value, not a tensor of the model.
      if (node->op_type != "ConstantOfShape") {
        walk_attribute(field->span, *node, scope);
      }
    }
  }

  void walk_attribute(ProtoSpan message, const OnnxOperator& owner, const OnnxScope& scope) {
    const std::string attribute =
        excerpt(first_text(message, onnx_attribute::kName), kOnnxPrefixBytes);
    const std::string path = join_name(owner.name, attribute);
    const bool is_constant = owner.op_type == "Constant";
    if (is_constant && first_text(message, onnx_attribute::kReference).empty()) {
      if (auto descriptor = tensors_.plain_constant(message, attribute)) {
        keep(scope, {owner.first_output, std::move(*descriptor)});
      }
    }
    std::int64_t position = 0;
    const auto next_in_list = [&] { return join_name(path, std::to_string(position++)); };
    while (const auto field = reader_.take_field(message)) {
      if (field->is_delimited(onnx_attribute::kTensor)) {
        keep(scope, tensors_.dense(field->span, is_constant ? owner.first_output : path));
      } else if (field->is_delimited(onnx_attribute::kSparseTensor)) {
        keep(scope, tensors_.sparse(field->span, is_constant ? owner.first_output : path));
      } else if (field->is_delimited(onnx_attribute::kGraph)) {
        walk_graph(field->span, scope.inner(path));
      } else if (field->is_delimited(onnx_attribute::kTensors)) {
        keep(scope, tensors_.dense(field->span, next_in_list()));
      } else if (field->is_delimited(onnx_attribute::kSparseTensors)) {
        keep(scope, tensors_.sparse(field->span, next_in_list()));
      } else if (field->is_delimited(onnx_attribute::kGraphs)) {
        walk_graph(field->span, scope.inner(next_in_list()));
      }
    }
  }

  ProtoReader& reader_;
  OnnxTensorReader tensors_;
  std::deque<ScopedTensor> found_;
  std::int64_t name_bytes_ = 0;
};

}  // namespace

void add_onnx_model_tensors(ProtoReader& reader, const std::string& path, FileIndex& index) {
  std::deque<ScopedTensor> found = OnnxModelWalker(reader, path).walk();
  std::unordered_map<std::string, std::int64_t> uses;
  for (const ScopedTensor& entry : found) {
    ++uses[entry.tensor.name];
  }
  std::unordered_map<std::string, std::int64_t> last_suffix;
  for (; !found.empty(); found.pop_front()) {
    OnnxTensor& tensor = found.front().tensor;
    std::string name = tensor.name;
    if (uses.at(tensor.name) > 1) {
      index.add_note("tensors that share a name are told apart by their subgraph, or by #2, #3");
      const std::string base = join_name(found.front().scope, tensor.name);
      name = base;
      while (index.has(name) || (name != tensor.name && uses.contains(name))) {
        name = fmt::format("{}#{}", base, ++last_suffix[base] + 1);
      }
    }
    index.add(std::move(name), std::move(tensor.descriptor));
  }
}

}  // namespace tenspect
