#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tenspect::op {

/// A class of `torch.nn`, or several that are alike, as the Python from which they are written.
struct Layer {
  /// With spaces between. In the parts below, `$d` is the digit of a name such as "Conv2d", `$n`
  /// the name, `$l` that in lower case, and `$f` in snake case, as in "max_pool2d".
  std::string_view names;
  /// Of `__init__`, with ", " between. Each becomes an attribute. `device` and `dtype` follow if it
  /// has weights.
  std::string_view parameters;
  /// An expression in `input`, or the methods in full.
  std::string_view forward;
  /// The rest of `__init__`, in which `weight(*shape)` makes a parameter.
  std::string_view setup;
  std::string_view base = "nn.Module";
};

[[nodiscard]] std::span<const Layer> layers();

/// Python that defines a layer such as "torch.nn.Linear", or a helper of layers; else empty.
[[nodiscard]] std::string layer_definition(std::string_view path);

}  // namespace tenspect::op
