#include "support/test.hpp"

#include <ostream>

#include "tenspect/error.hpp"

namespace tenspect::test {

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.line();
  }
  return "no error";
}

std::ostream& operator<<(std::ostream& stream, const Containing& wanted) {
  return stream << "text containing \"" << wanted.part << '"';
}

}  // namespace tenspect::test
