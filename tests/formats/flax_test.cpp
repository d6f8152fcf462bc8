#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/summary.hpp"

namespace tenspect::test {
namespace {

/// Of under 32 bytes.
std::string flax_text(const std::string& text) {
  return static_cast<char>(0xa0 + text.size()) + text;
}

std::string flax_vector(const std::string& dtype, char length, const std::string& bytes) {
  const std::string tuple = std::string("\x93\x91") + length + flax_text(dtype) + '\xc4' +
                            static_cast<char>(bytes.size()) + bytes;
  return std::string("\xc7") + static_cast<char>(tuple.size()) + '\1' + tuple;
}

std::string flax_file(const std::string& value) { return '\x81' + flax_text("x") + value; }

std::string flax_chunked(char length, const std::string& first_key, const std::string& second_key) {
  return '\x83' + flax_text("__msgpack_chunked_array__") + '\xc3' + flax_text("shape") + '\x81' +
         flax_text("0") + length + flax_text("chunks") + '\x82' + flax_text(first_key) +
         flax_vector("uint8", 1, "\7") + flax_text(second_key) + flax_vector("uint8", 2, "\1\2");
}

}  // namespace

TEST_CASE("Flax's arrays are named by their keys, under any file name", "[flax]") {
  const TensorFile file = open_bytes(GENERATE("m.msgpack", "checkpoint_100"),
                                     read_text(data_path("flax/state.msgpack")));
  CHECK(file.files[0].format == "flax");
  CHECK(names_held_by(file) == "count layers.0.on params.bias params.kernel");
  CHECK(summary_of(file, "params.kernel") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(file, "params.bias") == "bfloat16 [2]: 1.5 -2");
  CHECK(summary_of(file, "count") == "int32 []: 7");
  CHECK(joined(file.numbers.ids(), " ") == "losses phase step");
  CHECK(doubles_of(named(file.numbers, "losses")) == std::vector<double>{0.5, 1});
  CHECK(metadata_as_json(file) == R"({"layers.1":null,"name":"run","step":3})");
  CHECK(file.skipped.empty());
}

TEST_CASE("Flax's chunks join in the order of their keys", "[flax]") {
  CHECK(reading_of("m.msgpack", flax_file(flax_chunked(3, "1", "0"))) == "x uint8 [3] 1 2 7");
  CHECK(reading_of("m.msgpack", flax_file(flax_chunked(4, "0", "1"))) ==
        Containing{"needs 4 bytes, and has 3"});
  CHECK(reading_of("m.msgpack", flax_file(flax_chunked(3, "0", "0"))) ==
        Containing{"a position in a tuple"});
}

TEST_CASE("what is no array of numbers in a Flax file is accounted for", "[flax]") {
  CHECK(reading_of("m.msgpack", flax_vector("int8", 1, "\5")) == "m int8 [1] 5");
  CHECK(reading_of("m.msgpack", flax_file(flax_vector("int4", 1, "\5"))) ==
        "x int4 [1] unreadable");
  CHECK(besides_tensors("m.msgpack", flax_file("\xc4\2\1\2")) == Containing{"x: 2 B of bytes"});
  CHECK(besides_tensors("m.msgpack", flax_file("\xd5\x09\1\2")) == Containing{"x: 2 B of bytes"});
  CHECK(besides_tensors("m.msgpack", flax_file("\xc0\1")) == Containing{"outside what was saved"});
  CHECK(reading_of("m.msgpack", repeated_bytes("\x91", 200) + '\xc0') == Containing{"nesting"});
}

}  // namespace tenspect::test
