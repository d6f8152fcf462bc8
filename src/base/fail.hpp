#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "tenspect/error.hpp"

namespace tenspect {

[[noreturn]] void throw_error(ErrorKind kind, std::string message, Hint hint = {});

/// Throws `Error`, by default of kind `BadInput`. A message is one line that gives the numbers that
/// disagree, and names no flag: a remedy that takes one is a `Hint`. The file and the tensor's name
/// come from `in_context`.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(ErrorKind::BadInput, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw_error(kind, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, Hint hint, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw_error(kind, fmt::format(format, std::forward<Arguments>(arguments)...), std::move(hint));
}

/// `error` in other words, with its kind, hint, file and name.
[[nodiscard]] Error with_message(const Error& error, std::string message);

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
