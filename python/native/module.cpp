#include <charconv>
#include <chrono>
#include <exception>
#include <future>

#include "base/text.hpp"
#include "bindings.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/flag_parts.hpp"
#include "tenspect/context.hpp"

namespace tenspect {
namespace {

/// Too short for a person to notice, and long enough that asking for the GIL disturbs nobody.
constexpr std::chrono::milliseconds kSignalInterval{50};

bool is_python_number(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, value);
  return read.ec == std::errc{} && read.ptr == end && text.find('n') == std::string_view::npos;
}

std::string python_literal(std::string_view text) {
  std::string literal = "'";
  for (const char letter : text) {
    literal += letter == '\\' || letter == '\'' ? std::string{'\\', letter} : std::string{letter};
  }
  return literal + "'";
}

/// A hint may name a setting and leave its value to the reader, as in "exclude=GLOB".
std::string_view placeholder_of(const Setting& setting) {
  const std::string name = as_flag(setting);
  for (const Command& command : all_commands()) {
    for (const Flag& flag : command.flags) {
      if (long_name(flag) == name && !flag.value_name.empty()) {
        return flag.value_name;
      }
    }
  }
  return "True";
}

const char* exception_class_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::NotFound:
      return "NotFoundError";
    case ErrorKind::System:
      return "SystemFailure";
    default:
      return "InputError";
  }
}

void raise_in_python(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = python_error(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

}  // namespace

nb::str python_text(std::string_view text) {
  PyObject* const decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<nb::str>(decoded);
}

std::string native_text(nb::handle text) {
  const auto encoded =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!encoded.is_valid()) {
    throw nb::python_error();
  }
  return {encoded.c_str(), encoded.size()};
}

std::string as_python_keyword(const Setting& setting) {
  const std::string& value = setting.value;
  if (value.empty()) {
    return setting.name + "=" + std::string(placeholder_of(setting));
  }
  return setting.name + "=" + (is_python_number(value) ? value : python_literal(value));
}

nb::object python_error(const Error& error) {
  return nb::module_::import_("tenspect._errors")
      .attr(exception_class_of(error.kind()))(
          python_text(printable(error.line(as_python_keyword))));
}

void run_interruptibly(const std::function<void()>& work, std::size_t thread_count) {
  // Python runs signal handlers only on its main thread, so that one must stay free to ask.
  Context context(thread_count);
  std::future<void> result = std::async(std::launch::async, [&] { context.run(work); });
  const auto ends_soon = [&] {
    const nb::gil_scoped_release release;
    return result.wait_for(kSignalInterval) == std::future_status::ready;
  };
  while (!ends_soon()) {
    if (PyErr_CheckSignals() != 0) {
      context.cancel();
      {
        const nb::gil_scoped_release release;
        result.wait();
      }
      throw nb::python_error();
    }
  }
  result.get();
}

}  // namespace tenspect

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_native, module) {
  using namespace tenspect;
  // Its warnings at exit would blame us for every tensor that another library still holds.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.attr("version") = TENSPECT_VERSION;
  bind_tensor(module);
  bind_dlpack(module);
  bind_file(module);
  bind_commands(module);
  bind_record(module);
  bind_trace(module);
}
