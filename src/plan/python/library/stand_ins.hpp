#pragma once

#include <span>
#include <string_view>

#include "plan/python/value.hpp"

namespace tenspect::python {

/// Python source that stands in for a library's module, or for some names of a package's own.
/// It sees `torch`, `nn`, `math` and `_native` with no import. A module's `__getattr__` answers for
/// the names that it leaves out; without one they are not known.
struct StandIn {
  /// Dotted names, with spaces between.
  std::string_view modules;
  std::string_view source;
};

[[nodiscard]] std::span<const StandIn> core_stand_ins();
[[nodiscard]] std::span<const StandIn> standard_stand_ins();
[[nodiscard]] std::span<const StandIn> torch_stand_ins();

/// Empty if there is none.
[[nodiscard]] std::string_view stand_in_source(std::string_view module);

/// "torch" of "torch.nn.Linear".
[[nodiscard]] std::string_view top_package(std::string_view path);
/// Whether `path` is in PyTorch, NumPy or einops.
[[nodiscard]] bool is_in_tensor_library(std::string_view path);
/// Whether `path` is in those, in Python's own library, or in another whose source is never read.
[[nodiscard]] bool is_in_library(std::string_view path);
/// Whether it names something in a module whose source was not found, which may be anything.
[[nodiscard]] bool is_unread(Value value);
/// Whether a library has the module `path`.
[[nodiscard]] bool is_namespace_of_library(std::string_view path);
/// Whether code tests for `path`, and a plain build of the library lacks it.
[[nodiscard]] bool is_absent_from_library(std::string_view path);

}  // namespace tenspect::python
