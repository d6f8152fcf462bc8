#include <fmt/format.h>

#include <string>
#include <vector>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/threads.hpp"

namespace tenspect::test {
namespace {

std::string stated_reading(const std::string& dtype, const std::string& data) {
  return json_reading(fmt::format(R"({{"dtype": "{}", "data": {}}})", dtype, data));
}

/// Appends nested lists of `shape`, with white space anywhere, and their values.
void append_random_lists(Random& random, std::span<const std::int64_t> shape, std::string& text,
                         std::vector<double>& values) {
  text.append(random.between(0, 2), random.between(0, 1) == 0 ? ' ' : '\n');
  if (shape.empty()) {
    values.push_back(random.normal());
    text += fmt::format("{}", values.back());
    return;
  }
  for (std::int64_t i = 0; i < shape.front(); ++i) {
    text += i == 0 ? '[' : ',';
    append_random_lists(random, shape.subspan(1), text, values);
    text.append(random.between(0, 1), ' ');
  }
  text += ']';
}

}  // namespace

TEST_CASE("a JSON dtype is the narrowest that suits every value", "[json]") {
  CHECK(json_reading("[true, false]") == "t bool [2] True False");
  CHECK(json_reading("[true, 2]") == "t int64 [2] 1 2");
  CHECK(json_reading("[1, 2.0]") == "t float64 [2] 1.0 2.0");
  CHECK(json_reading("[1, 1E2]") == "t float64 [2] 1.0 100.0");
  CHECK(json_reading(R"([1, null, NaN, "NaN", Infinity, "-Infinity", 1e-400])") ==
        "t float64 [7] 1.0 nan nan nan inf -inf 0.0");
  CHECK(json_reading("[1e400]") == Containing{"float64 cannot hold the value 1e400 at [0]"});
}

TEST_CASE("JSON integers are exact over all 64 bits", "[json]") {
  CHECK(json_reading("[9007199254740993, 9223372036854775807, -9223372036854775808]") ==
        "t int64 [3] 9007199254740993 9223372036854775807 -9223372036854775808");
  CHECK(json_reading("[1, 18446744073709551615]") == "t uint64 [2] 1 18446744073709551615");
  CHECK(json_reading("[-1, 9223372036854775808]") == Containing{"neither int64 nor uint64"});
  CHECK(json_reading("[18446744073709551616]") == Containing{"neither int64 nor uint64"});
  CHECK(stated_reading("i64", "[9007199254740993.0, 1e18]") ==
        "t int64 [2] 9007199254740993 1000000000000000000");
  CHECK(notes_on(open_bytes("t.json", "[9007199254740993, 0.5]")) ==
        Containing{"9007199254740993, were rounded"});
}

TEST_CASE("a stated dtype refuses what it cannot hold", "[json]") {
  CHECK(stated_reading("uint8", "[[255], [256]]") ==
        Containing{"uint8 cannot hold the value 256 at [1, 0]"});
  for (const auto& [dtype, value] : {std::pair{"int8", "-129"},
                                     {"uint64", "-1"},
                                     {"int32", "1.5"},
                                     {"int32", "NaN"},
                                     {"int4", "8"},
                                     {"bool", "2"},
                                     {"f16", "65520"},
                                     {"f32", "1e39"}}) {
    CHECK(stated_reading(dtype, value) ==
          Containing{fmt::format("cannot hold the value {}", value)});
  }
}

TEST_CASE("JSON text is rounded to a narrow float once", "[json]") {
  // The nearest float64 to each is a tie, which would round down to even.
  CHECK(stated_reading("f32", "[1.0000000596046447753906251, 1.000000059604644775390625]") ==
        "t float32 [2] 1.0000001 1.0");
  CHECK(stated_reading("f16", "[2049.00000000000000001, 2049]") == "t float16 [2] 2050.0 2048.0");
}

TEST_CASE("a ragged list gives the path of its first odd row", "[json]") {
  CHECK(json_reading("[[1, 2], [3], [4, 5, 6]]") ==
        Containing{"[1] has length 1, but [0] has length 2"});
  CHECK(json_reading("[[[1], [2]], [[3], [4, 5]]]") == Containing{"[1][1] has length 2"});
  CHECK(json_reading("[[1], 2]") == Containing{"[1] is 2, but [0] is a list"});
  CHECK(json_reading("[1, [2]]") == Containing{"[1] is a list, but [0] is a number"});
  CHECK(json_reading("[[], [1]]") == Containing{"[1] is not empty"});
  CHECK(json_reading("[[[1, 2], 0], [[3, 4], 1]]") == Containing{"[input, target] pairs"});
}

TEST_CASE("long JSON lists read the same on any number of threads", "[json]") {
  Random random(3);
  for (const Shape& shape : {Shape{9000}, Shape{2, 5000}, Shape{3000, 3}, Shape{7, 1, 400, 3, 1}}) {
    std::string text;
    std::vector<double> values;
    append_random_lists(random, shape, text, values);
    for (const std::size_t threads : {1, 3}) {
      set_thread_count(threads);
      const TensorFile file = open_bytes("t.json", text);
      set_thread_count(0);
      CHECK(named(file.tensors, "t").shape() == shape);
      CHECK((doubles_of(named(file.tensors, "t")) == values));
    }
  }
}

TEST_CASE("what comes late in a long JSON list still counts", "[json]") {
  const std::string rows = repeated_bytes("[1, 2], ", 20'000);
  const TensorFile file = open_bytes("t.json", "[" + rows + "[\"Infinity\", 0.5]]");
  CHECK(named(file.tensors, "t").at({0, 1}) == Scalar(2.0));
  CHECK(named(file.tensors, "t").at({20'000, 1}) == Scalar(0.5));
  CHECK(json_reading("[" + rows + "[1], " + rows + "[1, 2, 3]]") ==
        Containing{"[20000] has length 1"});
  CHECK(stated_reading("int8", "[" + rows + "[1, 300], " + rows + "[400, 1]]") ==
        Containing{"300 at [20000, 1]"});
}

}  // namespace tenspect::test
