#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "tenspect/error.hpp"

namespace tenspect {

namespace nb = nanobind;

// Names and paths need not be UTF-8, so text crosses with Python's "surrogateescape".
[[nodiscard]] nb::str python_text(std::string_view text);
[[nodiscard]] std::string native_text(nb::handle text);

/// "cast='float16'", "atol=0.001", "allow_skipped=True".
[[nodiscard]] std::string as_python_keyword(const Setting& setting);

/// The `tenspect.Error` that stands for `error`.
[[nodiscard]] nb::object python_error(const Error& error);

/// Runs `work` in a `Context` of its own, without the GIL. If a signal's handler raises, as that of
/// Ctrl-C does, the work is cancelled and that exception comes out.
void run_interruptibly(const std::function<void()>& work, std::size_t thread_count = 0);

void bind_tensor(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_file(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_record(nb::module_& module);
void bind_trace(nb::module_& module);

}  // namespace tenspect
