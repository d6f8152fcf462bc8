#include "formats/opened_files.hpp"
#include "formats/pytorch/pickle_opcodes.hpp"
#include "support/process.hpp"
#include "support/summary.hpp"
#include "support/tensors.hpp"

namespace tenspect::test::opcodes {
namespace {

/// A tuple of two references to a tuple of two references to ... `leaf`.
std::string doubled(const std::string& leaf, int times) {
  std::string value = leaf;
  for (int i = 0; i < times; ++i) {
    value += "2\x86";
  }
  return value;
}

std::string in_tuples(const std::string& value, std::size_t depth) {
  return value + std::string(depth, '\x85');
}

TEST_CASE("a call in a pickle is recorded and never made", "[pytorch]") {
  TemporaryFolder folder;
  folder.write("a.pt", zip_bytes(members_for(dict(
                           {text("w"), view(), text("hook"), call("os.mkdir", {text("made")})}))));
  const Outcome outcome = run_tenspect({"inspect", "a.pt", "--json"}, folder.root());
  CHECK(json_string_at(outcome.out, "/tensors/0/name") == "w");
  CHECK(json_string_at(outcome.out, "/files/0/metadata/hook") == "made");
  CHECK(folder.names() == std::vector<std::string>{"a.pt"});
}

TEST_CASE("pickled integers of every width keep their sign", "[pytorch]") {
  const std::string empty_long("\x8a\x00", 2);
  const std::string huge = "\x8a\x0a" + std::string(10, '\x01');
  CHECK(metadata_as_json(
            checkpoint_of(tuple({"K\xff", "M\xff\xff", "J\xfe\xff\xff\xff", empty_long,
                                 "\x8a\x01\x80", "I5000000000\n", integer(INT64_MIN), huge}))) ==
        R"({"value":[255,65535,-2,0,-128,5000000000,-9223372036854775808,)"
        R"("<an integer of 10 bytes>"]})");
}

TEST_CASE("Python 2's strings and ordered dicts are read", "[pytorch]") {
  const std::string pairs = tuple(
      {tuple({"U\x01w", view()}), tuple({"U\x01n", numpy_array("u1", {2}, "U\x02\xff\x01")})});
  const TensorFile file = checkpoint_of(call("collections.OrderedDict", {pairs}));
  CHECK(summary_of(file, "w") == "uint8 [4]: 1 2 3 4");
  CHECK(summary_of(file, "n") == "uint8 [2]: 255 1");
}

TEST_CASE("bytes that protocol 2 wrote as text are decoded across blocks", "[pytorch]") {
  constexpr std::int64_t kCount = 30'001;
  std::string utf8;
  std::vector<double> expected;
  for (std::int64_t i = 0; i < kCount; ++i) {
    utf8 += i % 3 == 0 ? "\x05" : "\xc3\xbf";
    expected.push_back(i % 3 == 0 ? 5 : 255);
  }
  const TensorFile file = checkpoint_of(
      numpy_array("u1", {kCount}, call("_codecs.encode", {text(utf8), text("latin1")})));
  const Tensor& tensor = named(file.tensors, "a");
  const Tensor tail = tensor.with_layout(tensor.layout().sliced(0, 9'000, kCount - 9'000));
  CHECK((doubles_of(tail) == std::vector(expected.begin() + 9'000, expected.end())));
}

TEST_CASE("keys that spell one name are numbered, with a note", "[pytorch]") {
  const TensorFile file = checkpoint_of(
      dict({text("a.1"), view(), text("a"), dict({integer(1), view({1}), text("1"), view({2})})}));
  CHECK(names_held_by(file) == "a.1 a.1#2 a.1#3");
  CHECK(summary_of(file, "a.1#3") == "uint8 [2]: 1 2");
  CHECK(file.notes.at(0) == Containing{"also named 'a.1', and is listed as 'a.1#2'"});
}

TEST_CASE("a long chain of objects behind a module is followed to its tensor", "[pytorch]") {
  const std::string state = dict({text("_parameters"), "}", text("chain"), in_tuples(view(), 300)});
  CHECK(checkpoint_of(with_state(call("m.Model", {}), state)).tensors.size() == 1);
}

TEST_CASE("an unknown pickle protocol is refused", "[pytorch]") {
  CHECK(refusal_of("\x80\x06N") == Containing{"protocol 6 is unknown"});
}

TEST_CASE("an unknown pickle opcode is refused", "[pytorch]") {
  CHECK(refusal_of("\xff") == Containing{"before byte 3: 0xff is not an opcode"});
}

TEST_CASE("a pickle without its last opcode is refused", "[pytorch]") {
  CHECK(file_refusal_of(zip_bytes({{"a/data.pkl", "\x80\x02N"}})) == Containing{"cut off"});
}

TEST_CASE("a pickle opcode without operands is refused", "[pytorch]") {
  const std::string value = GENERATE("", "NR", "N\x86", "]a", "Nb", "N(\x85", "Q", "(o");
  CHECK(refusal_of(value) == Containing{"lacks its operands"});
}

TEST_CASE("a pickle opcode without its mark is refused", "[pytorch]") {
  CHECK(refusal_of("Nt") == Containing{"lacks its mark"});
}

TEST_CASE("a pickle's memo read before it is set is refused", "[pytorch]") {
  CHECK(refusal_of(remembered("N", 2) + recalled(1)) ==
        Containing{"slot 1 is read before it is set"});
}

TEST_CASE("a pickle's memo slot of four billion is refused unallocated", "[pytorch]") {
  CHECK(refusal_of(remembered("N", 0xffffffff)) == Containing{"far past the last one"});
}

TEST_CASE("a pickled string longer than its file is refused unallocated", "[pytorch]") {
  CHECK(refusal_of("\x8e" + little_endian_bytes(1ULL << 60U, 8)) == Containing{"cut off"});
}

TEST_CASE("a pickled string of negative length is refused", "[pytorch]") {
  CHECK(refusal_of("\x8d" + std::string(8, '\xff')) == Containing{"length is negative"});
}

TEST_CASE("a pickled integer with letters is refused", "[pytorch]") {
  CHECK(refusal_of("I12x\n") == Containing{"other characters than digits"});
}

TEST_CASE("a pickled key without a value is refused", "[pytorch]") {
  CHECK(refusal_of(dict({text("a")})) == Containing{"key lacks its value"});
}

TEST_CASE("an append to a pickled number is refused", "[pytorch]") {
  CHECK(refusal_of(integer(1) + "Na") == Containing{"cannot hold it"});
}

TEST_CASE("a pickled call whose arguments are no tuple is refused", "[pytorch]") {
  CHECK(refusal_of(global("m.f") + "NR") == Containing{"arguments are not a tuple"});
}

TEST_CASE("a pickled class name that is no text is refused", "[pytorch]") {
  CHECK(refusal_of("NN\x93") == Containing{"where a string should"});
}

TEST_CASE("a pickled class name past the limit is refused", "[pytorch]") {
  CHECK(refusal_of(global("m." + std::string(257, 'x'))) ==
        Containing{"limit on class name length"});
}

TEST_CASE("a pickled key past the limit is refused", "[pytorch]") {
  CHECK(refusal_of(dict({text(std::string(70'000, 'x')), view()})) ==
        Containing{"limit on name length"});
}

TEST_CASE("a tensor nested past the limit is refused", "[pytorch]") {
  CHECK(checkpoint_of(in_tuples(view(), 128)).tensors.size() == 1);
  CHECK(refusal_of(in_tuples(view(), 100'000)) == Containing{"limit on nesting"});
}

TEST_CASE("shared references that multiply a tensor are refused", "[pytorch]") {
  // Long names use up the limit in few steps.
  CHECK(refusal_of(dict({text(std::string(16'000, 'x')), doubled(view(), 60)})) ==
        Containing{"limit on pickle work"});
}

TEST_CASE("shared references that multiply metadata are cut short", "[pytorch]") {
  const std::string many = doubled(text(std::string(1000, 'x')), 60);
  const TensorFile file =
      checkpoint_of(dict({text("many"), many, text("w"), view(), text("epoch"), integer(3)}));
  CHECK(names_held_by(file) == "w");
  CHECK(file.files[0].metadata.back().key == "epoch");
  CHECK(file.notes.at(0) == Containing{"some metadata is left out: the limit on metadata values"});
}

TEST_CASE("any amount of text beside a tensor leaves it usable", "[pytorch]") {
  const TensorFile file =
      checkpoint_of(tuple({text(std::string(60'000, 'x')), std::string(999, '2'), view()}));
  CHECK(names_held_by(file) == "1000");
}

TEST_CASE("metadata nested past the limit is left out", "[pytorch]") {
  const TensorFile file = checkpoint_of(tuple({in_tuples("N", 100'000), view()}));
  CHECK(file.notes.at(0) == Containing{"the limit on nesting is 128"});
}

TEST_CASE("a small deflated pickle may not inflate to a large one", "[pytorch]") {
  CHECK(file_refusal_of(zip_bytes(members_for(std::string(2'000'000, 'N'), ZipMethod::Deflated))) ==
        Containing{"limit on inflated size"});
}

}  // namespace
TEST_CASE("an object with endless empty states is refused", "[pytorch]") {
  const std::string pickle = "\200\002c__torch__.m\nM\n)\201" + repeated_bytes("}b", 17) + ".";
  CHECK(refusal_of_bytes("m.pkl", pickle) == Containing{"limit on states of one pickled object"});
}

}  // namespace tenspect::test::opcodes
