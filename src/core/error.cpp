#include "tenspect/error.hpp"

#include "core/checked.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace tenspect {
namespace {

std::string error_line(const std::string& message, const std::string& file,
                       const std::string& name) {
  return (file.empty() ? "" : file + ": ") + (name.empty() ? "" : excerpt(name, 200) + ": ") +
         message;
}

}  // namespace

Error::Error(std::string message, std::string file, std::string name)
    : std::runtime_error(error_line(message, file, name)),
      message_(std::move(message)),
      file_(std::move(file)),
      name_(std::move(name)) {}

std::string Error::line() const { return error_line(message_, file_, name_); }

void throw_error(std::string message) { throw Error(std::move(message)); }

Error with_context(const Error& error, const std::string& file, const std::string& name) {
  return Error(error.message(), error.file().empty() ? file : error.file(),
               error.name().empty() ? name : error.name());
}

void fail_overflow(std::int64_t left, char operation, std::int64_t right) {
  fail("a size is too large: {} {} {} overflows 64 bits", left, operation, right);
}

void fail_overflow(std::uint64_t value) {
  fail("a size is too large: {} overflows 63 bits", value);
}

void require_within(const Limit& limit, std::int64_t value) {
  if (value > limit.maximum) {
    fail("{} is past the limit on {}, which is {}", count_text(value), limit.subject,
         count_text(limit.maximum));
  }
}

}  // namespace tenspect
