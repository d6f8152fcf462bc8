#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plan/python/native.hpp"
#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// A parameter of a row, and what a call gives it.
struct Argument {
  /// Its first keyword; or any keyword, if `**` took it.
  std::string_view name;
  Value value;
  bool is_extra = false;
};

/// The first keyword of each parameter, in order.
[[nodiscard]] std::vector<std::string_view> parameter_names(const Op& op);

/// Matches a call to `spelling`'s parameters, and fills in the defaults. Arguments that do not fit
/// are an `Error`: `Unsupported` for a computing op, whose row may lack an overload.
[[nodiscard]] std::vector<Argument> bind_arguments(const Spelling& spelling,
                                                   std::span<const Value> positional,
                                                   std::span<const python::Keyword> keywords,
                                                   python::Heap& heap);

}  // namespace tenspect::op
