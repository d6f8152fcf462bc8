#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_tree.hpp"
#include "io/store.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// A value in a tree of settings, which must outlive it. It is absent where the tree has none, or
/// null. Asking for a value as another kind throws an `Error` that names its key.
class ConfigValue {
 public:
  ConfigValue() = default;
  explicit ConfigValue(const JsonTree& tree)
      : tree_(tree.kind == JsonTree::Kind::Null ? nullptr : &tree) {}

  explicit operator bool() const { return tree_ != nullptr; }
  /// As in Python, the last of a repeated key counts.
  [[nodiscard]] ConfigValue operator[](std::string_view key) const;
  [[nodiscard]] std::vector<ConfigValue> children() const;
  /// Empty if it is absent.
  [[nodiscard]] std::string_view key() const;

  /// A string, number or boolean; empty if it is absent.
  [[nodiscard]] std::string text() const;
  /// `text` in lower case.
  [[nodiscard]] std::string word() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> real() const;
  [[nodiscard]] std::optional<Shape> integers() const;

 private:
  [[noreturn]] void fail_to_be(std::string_view kind) const;

  const JsonTree* tree_ = nullptr;
};

/// What a model's folder says about its quantisation.
struct ModelConfig {
  /// Empty if the folder says nothing.
  std::string path;
  /// `quant_method` in lower case. MLX states none, and has "mlx".
  std::string method;
  JsonTree tree;

  [[nodiscard]] ConfigValue operator[](std::string_view key) const {
    return ConfigValue(tree)[key];
  }
};

/// From the config.json beside `file`, or else from the older files of GPTQ and AWQ.
[[nodiscard]] ModelConfig read_model_config(const Store& store, const std::string& file);

}  // namespace tenspect
