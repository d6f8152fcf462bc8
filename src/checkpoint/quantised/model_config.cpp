#include "checkpoint/quantised/model_config.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// The member under `key`, if it is an object with something in it.
JsonTree* object_in(JsonTree& tree, std::string_view key) {
  const auto found = std::find_if(tree.children.rbegin(), tree.children.rend(),
                                  [&](const JsonTree& child) { return child.key == key; });
  return found == tree.children.rend() || found->kind != JsonTree::Kind::Object ||
                 found->children.empty()
             ? nullptr
             : &*found;
}

/// A model of several parts may keep its settings with its language model's.
JsonTree* quantisation_in(JsonTree& config) {
  for (JsonTree* const scope : {&config, object_in(config, "text_config")}) {
    for (const std::string_view key :
         {"quantization", "quantization_config", "compression_config"}) {
      JsonTree* const found = scope == nullptr ? nullptr : object_in(*scope, key);
      if (found != nullptr &&
          (ConfigValue(*found)["quant_method"] || ConfigValue(*found)["bits"])) {
        return found;
      }
    }
  }
  return nullptr;
}

struct ConfigFile {
  std::string_view name;
  /// Where the file states none.
  std::string_view method;
};

constexpr auto kConfigFiles = std::to_array<ConfigFile>(
    {{"config.json", "mlx"}, {"quantize_config.json", "gptq"}, {"quant_config.json", "awq"}});

}  // namespace

ConfigValue ConfigValue::operator[](std::string_view key) const {
  if (tree_ == nullptr) {
    return {};
  }
  const auto found = std::find_if(tree_->children.rbegin(), tree_->children.rend(),
                                  [&](const JsonTree& child) { return child.key == key; });
  return found == tree_->children.rend() ? ConfigValue() : ConfigValue(*found);
}

std::vector<ConfigValue> ConfigValue::children() const {
  return tree_ == nullptr
             ? std::vector<ConfigValue>()
             : std::vector<ConfigValue>(tree_->children.begin(), tree_->children.end());
}

std::string_view ConfigValue::key() const {
  return tree_ == nullptr ? std::string_view() : tree_->key;
}

std::string ConfigValue::word() const { return lower_case(text()); }

std::string ConfigValue::text() const {
  if (tree_ != nullptr && tree_->kind >= JsonTree::Kind::List) {
    fail_to_be("a word");
  }
  return tree_ == nullptr ? "" : tree_->text;
}

std::optional<std::int64_t> ConfigValue::integer() const {
  const std::optional<std::int64_t> value =
      tree_ == nullptr ? std::nullopt : to_integer(tree_->text);
  if (tree_ != nullptr && !value) {
    fail_to_be("an integer");
  }
  return value;
}

std::optional<double> ConfigValue::real() const {
  if (tree_ == nullptr) {
    return std::nullopt;
  }
  double value = 0;
  const std::string& text = tree_->text;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    fail_to_be("a number");
  }
  return value;
}

std::optional<Shape> ConfigValue::integers() const {
  if (tree_ == nullptr) {
    return std::nullopt;
  }
  // Older versions of compressed-tensors write "128x128".
  if (tree_->kind == JsonTree::Kind::String) {
    return parse_integers(tree_->text);
  }
  Shape values;
  for (const JsonTree& child : tree_->children) {
    if (const std::optional<std::int64_t> value = to_integer(child.text)) {
      values.push_back(*value);
    }
  }
  if (tree_->kind != JsonTree::Kind::List || values.size() != tree_->children.size()) {
    fail_to_be("a list of integers");
  }
  return values;
}

void ConfigValue::fail_to_be(std::string_view kind) const {
  fail("the setting '{}' is not {}", excerpt(tree_->key), kind);
}

ModelConfig read_model_config(const Store& store, const std::string& file) {
  for (const ConfigFile& candidate : kConfigFiles) {
    const std::string path = std::string(folder_of(file)).append(candidate.name);
    if (file == "-" || !store.is_file(path)) {
      continue;
    }
    ModelConfig config = in_context(path, {}, [&]() -> ModelConfig {
      require_beside(store, file, path);
      const SourcePtr source = as_utf8(store.open(path));
      require_within(kHeaderLimit, source->size_bytes());
      JsonTree whole = parse_json_tree(TextFile(*source).text(), "the model's config");
      JsonTree* const tree = &candidate == kConfigFiles.data() ? quantisation_in(whole) : &whole;
      if (tree == nullptr) {
        return {};
      }
      const std::string method = ConfigValue(*tree)["quant_method"].word();
      return {path, method.empty() ? std::string(candidate.method) : method, std::move(*tree)};
    });
    if (!config.path.empty()) {
      return config;
    }
  }
  return {};
}

}  // namespace tenspect
