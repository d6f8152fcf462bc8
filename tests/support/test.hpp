#pragma once

// The one test header: Debian 12 has Catch2 v2, and newer systems v3.
#if TENSPECT_CATCH_MAJOR >= 3
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif

#include <functional>
#include <string>
#include <string_view>

namespace tenspect::test {

/// `what()` of the `Error` that `work` throws, or "no error".
[[nodiscard]] std::string error_of(const std::function<void()>& work);

/// For `CHECK(text == Containing{"part"})`, which shows both sides when it fails.
struct Containing {
  std::string part;

  friend bool operator==(std::string_view text, const Containing& wanted) {
    return text.find(wanted.part) != std::string_view::npos;
  }
};

std::ostream& operator<<(std::ostream& stream, const Containing& wanted);

}  // namespace tenspect::test
