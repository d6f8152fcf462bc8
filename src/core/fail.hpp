#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "tenspect/error.hpp"

namespace tenspect {

[[noreturn]] void throw_error(std::string message);

/// Throws `Error`. A message is one line that gives the numbers that disagree and what to try;
/// the file and the tensor's name come from `in_context`.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// `error`, with its file and name filled in where it has none.
[[nodiscard]] Error with_context(const Error& error, const std::string& file,
                                 const std::string& name);

/// Runs `work`, and names the file and the tensor in any `Error` that it throws.
template <class Work>
decltype(auto) in_context(const std::string& file, const std::string& name, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw with_context(error, file, name);
  }
}

}  // namespace tenspect
