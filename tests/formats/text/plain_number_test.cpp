#include "formats/text/plain_number.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <string>

#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

PlainNumber plain_number_in(const std::string& text) {
  return read_plain_number(text.data(), text.data() + text.size());
}

bool reads_as_strtod(const std::string& text) {
  const PlainNumber number = plain_number_in(text);
  return number.end == text.data() + text.size() &&
         std::bit_cast<std::uint64_t>(number.value) ==
             std::bit_cast<std::uint64_t>(std::strtod(text.c_str(), nullptr));
}

}  // namespace

TEST_CASE("plain numbers of any length and size round as strtod rounds them", "[text]") {
  Random random(1);
  std::string wrong;
  for (int i = 0; i < 50'000; ++i) {
    const double value = random.normal() * std::pow(10.0, random.between(-30, 30));
    const std::int64_t places = random.between(1, 22);
    const std::string text =
        i % 2 == 0 ? fmt::format("{:.{}e}", value, places) : fmt::format("{:.{}f}", value, places);
    wrong = reads_as_strtod(text) ? wrong : text;
  }
  CHECK(wrong.empty());
}

TEST_CASE("plain numbers on and beside a tie round to the right side", "[text]") {
  Random random(2);
  for (int i = 0; i < 200; ++i) {
    // From 2^52 on, float64 values are whole numbers.
    const std::int64_t whole = random.between(std::int64_t{1} << 52, (std::int64_t{1} << 53) - 1);
    for (const char* fraction : {"5", "499", "500", "501"}) {
      const std::string text = fmt::format("{}.{}", whole, fraction);
      INFO(text);
      CHECK(reads_as_strtod(text));
    }
  }
}

TEST_CASE("plain numbers keep the sign of zero and tell integers from floats", "[text]") {
  CHECK(reads_as_strtod("-0.0"));
  CHECK(reads_as_strtod("-0.000000000000000000e+00"));
  CHECK(plain_number_in("-999999999999999").is_integer);
  CHECK_FALSE(plain_number_in("1.0").is_integer);
  CHECK_FALSE(plain_number_in("1e0").is_integer);
}

TEST_CASE("other spellings are not plain numbers", "[text]") {
  for (const char* text :
       {"", "-", "+1", "01", ".5", "1.", "1.e3", "1e", "1e+", "1e400", "9007199254740993"}) {
    INFO(text);
    CHECK(plain_number_in(text).end == nullptr);
  }
}

}  // namespace tenspect::test
