#include "base/text.hpp"

#include <algorithm>
#include <limits>

#include "base/json_writer.hpp"
#include "base/names.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string written_as_json(const std::function<void(JsonWriter&)>& write) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  write(json);
  return text;
}

}  // namespace

TEST_CASE("natural order compares runs of digits by value", "[base][names]") {
  const std::vector<std::string> sorted{"h",    "h.02",  "h.2",   "h.2.a",
                                        "h.10", "h.19",  "h.100", "h.99999999999999999999",
                                        "h.a",  "\u00e9"};
  for (std::size_t left = 0; left < sorted.size(); ++left) {
    for (std::size_t right = 0; right < sorted.size(); ++right) {
      CAPTURE(sorted[left], sorted[right]);
      CHECK(natural_less(sorted[left], sorted[right]) == (left < right));
    }
  }
}

TEST_CASE("a glob's braces hold lists and ranges", "[base][names]") {
  const auto matching = [](const std::string& glob) {
    std::string found;
    for (const char* name : {"h.0.w", "h.2.w", "h.02.w", "h.3.b", "h.12.w", "h..w", "h.{2}.w"}) {
      found += glob_matches(glob, name) ? std::string(name) + " " : "";
    }
    return found;
  };
  CHECK(matching("h.{0..3}.{w,b}") == "h.0.w h.2.w h.3.b ");
  CHECK(matching("h.{12..1}.w") == "h.2.w h.12.w ");
  CHECK(matching("h.{0..12..3}.*") == "h.0.w h.3.b h.12.w ");
  CHECK(matching("h.{00..12}.w") == "h.02.w h.12.w ");
  CHECK(matching("h.{,{10..999999999999}}.w") == "h.12.w h..w ");
  CHECK(matching("h.{2}.w") == "h.{2}.w ");
  CHECK(matching("h.{0,2.w").empty());
  CHECK(glob_matches("{a,b}*", "{a,b}.weight"));
  CHECK_FALSE(glob_matches(escape_glob("{a,b}"), "a"));
  const std::string nul(1, '\0');
  CHECK(glob_matches("a" + nul + "*", "a" + nul + "\xff"));
  CHECK_FALSE(glob_matches("a" + nul, "a\xff"));
  CHECK_FALSE(glob_matches("a\xff", "a" + nul));
  std::string many;
  for (int i = 0; i < 40; ++i) {
    many += "{a,b}";
  }
  CHECK(error_of([&] { return glob_matches(many, "c"); }) == Containing{"limit on choices"});
}

TEST_CASE("a glob matches the whole name, and a star crosses dots", "[base][names]") {
  CHECK(glob_matches("*.weight", "h.0/attn.weight"));
  CHECK(glob_matches("h.[0-3].?", "h.2.w"));
  CHECK(glob_matches("?.w", "\u5c64.w"));
  CHECK(glob_matches("a*", "a\xff\n"));
  CHECK(glob_matches(escape_glob("a[0]*\\"), "a[0]*\\"));
  CHECK_FALSE(glob_matches("weight", "fc.weight"));
  CHECK_FALSE(glob_matches("a", std::string("a\0b", 3)));
}

TEST_CASE("a wrong name leads to the nearest ones", "[base][names]") {
  const std::vector<std::string> names{"fc.bias", "model.fc.weight", "ln.weight", "other"};
  CHECK(nearest_names("fc.weight", names).front() == "model.fc.weight");
  CHECK(nearest_names("fc.bais", names).front() == "fc.bias");
  CHECK(nearest_names("x", names).size() == 3);
  CHECK(likely_meant("ohter", names).value_or("") == "other");
  CHECK_FALSE(likely_meant("compare", names).has_value());
}

TEST_CASE("printable text cannot disturb a terminal", "[base][text]") {
  CHECK(printable("a\x1b[2J\n\t\x7f") == "a\\x1b[2J\\n\\t\\x7f");
  CHECK(printable("\xc2\x9b") == "\\u009b");
  CHECK(printable(std::string{'\xe2', '\x80', '\xae'}) == "\\u202e");
  CHECK(printable("\xff\u5c64\xe5\xb1") == "\\xff\u5c64\\xe5\\xb1");
  CHECK(valid_utf8("a\xff") == "a\ufffd");
  CHECK(valid_utf8("a\xe5\xb1") == "a\ufffd");
  CHECK(excerpt("a\u5c64b", 2) == "a...");
}

TEST_CASE("counts and sizes are easy to read", "[base][text]") {
  CHECK(count_text(-123456) == "-123,456");
  CHECK(count_text(1, "tensor") == "1 tensor");
  CHECK(count_text(9999, "item") == "9,999 items");
  CHECK(bytes_text(1023) == "1023 B");
  CHECK(bytes_text((1 << 20) - 1) == "1.0 MiB");
  CHECK(bytes_text(std::numeric_limits<std::int64_t>::max()) == "8.0 EiB");
}

TEST_CASE("JSON numbers are exact, and strings when not finite", "[base][text]") {
  using Doubles = std::numeric_limits<double>;
  CHECK(written_as_json([](JsonWriter& json) {
          json.begin_array().number(-0.0).number(0.1F).number(Doubles::denorm_min());
          json.number(Doubles::quiet_NaN()).number(-Doubles::infinity());
          json.scalar(~std::uint64_t{0}).scalar(Complex{1, 2}).end_array();
        }) == R"([-0.0, 0.10000000149011612, 5e-324, "NaN", "-Infinity", 18446744073709551615, )"
              "[1.0, 2.0]]\n");
}

TEST_CASE("JSON strings are plain ASCII, and no metadata key repeats", "[base][text]") {
  CHECK(written_as_json([](JsonWriter& json) { json.string("\"\\\n\x1b\u5c64\xff"); }) ==
        "\"\\\"\\\\\\n\\u001b\\u5c64\\ufffd\"\n");
  const Metadata repeated{{"a", {true}}, {"a", {}}};
  CHECK(written_as_json([&](JsonWriter& json) { json.metadata(repeated); }) ==
        "{\"a\": true, \"a#1\": null}\n");
}

}  // namespace tenspect::test
