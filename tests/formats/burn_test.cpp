#include <nlohmann/json.hpp>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"

namespace tenspect::test {
namespace {

std::string burn_message_pack(const std::string& json) {
  std::string bytes;
  nlohmann::ordered_json::to_msgpack(nlohmann::ordered_json::parse(json), bytes);
  return bytes;
}

/// `item` is in MessagePack.
std::string burn_record_of(const std::string& item) {
  return '\x82' + burn_message_pack(R"("metadata")") +
         burn_message_pack(R"({"float": "f32", "int": "i8"})") + burn_message_pack(R"("item")") +
         item;
}

std::string burn_item_refusal(const std::string& json) {
  return refusal_of_bytes("m.mpk", burn_record_of(burn_message_pack(json)));
}

std::string burnpack_of(const std::string& cbor, const std::string& rest) {
  return "NRUB" + little_endian_bytes<std::uint16_t>(1) +
         little_endian_bytes(static_cast<std::uint32_t>(cbor.size())) + cbor + rest;
}

std::string burn_cbor(const std::string& json) {
  std::string bytes;
  nlohmann::ordered_json::to_cbor(nlohmann::ordered_json::parse(json), bytes);
  return bytes;
}

/// Of a tensor `w` with these fields, and eight bytes of data.
std::string burnpack_entry_refusal(const std::string& fields) {
  return refusal_of_bytes(
      "m.bpk", burnpack_of(burn_cbor(R"({"tensors": {"w": {)" + fields + "}}}"), "12345678"));
}

}  // namespace

TEST_CASE("a burnpack is read whether its data is aligned or not", "[burn]") {
  const TensorFile file = open(data_path(GENERATE("burn/model.bpk", "burn/unaligned.bpk")));
  CHECK(named(file.tensors, "linear.weight").shape() == Shape{2, 3});
  CHECK(values_named(file, "linear.weight") == std::vector<double>{0, 1, 2, 3, 4, 5});
  CHECK(values_named(file, "linear.bias") == std::vector<double>{1.5, -2});
  CHECK(metadata_as_json(file) == R"({"producer":"burn","scalars.epoch":-3,"scalars.rate":0.5})");
}

TEST_CASE("Burn's booleans of four bytes are plain booleans", "[burn]") {
  const TensorFile file = open(data_path(GENERATE("burn/model.bpk", "burn/model.mpk")));
  CHECK(named(file.tensors, "mask").dtype() == DType::Bool);
  CHECK(named(file.tensors, "mask").layout().strides() == Strides{1});
  CHECK(values_named(file, "mask") == std::vector<double>{1, 0, 1});
}

TEST_CASE("a burnpack header may have maps of no stated length", "[burn]") {
  const std::string entry = burn_cbor(R"({"dtype": "U8", "shape": [1], "data_offsets": [0, 1]})");
  const std::string cbor =
      '\xbf' + burn_cbor(R"("tensors")") + '\xbf' + burn_cbor(R"("w")") + entry + "\xff\xff";
  CHECK(values_named(open_bytes("m.bpk", burnpack_of(cbor, "\7")), "w") == std::vector<double>{7});
}

TEST_CASE("a Burn record names tensors by module path, gzipped too", "[burn]") {
  const TensorFile file = open(data_path(GENERATE("burn/model.mpk", "burn/model.mpk.gz")));
  CHECK(names_held_by(file) == "layers.0.weight layers.1.Norm.gamma mask packed");
  CHECK(values_named(file, "layers.0.weight") == std::vector<double>{0, 1, 2, 3, 4, 5});
  CHECK(values_named(file, "layers.1.Norm.gamma") == std::vector<double>{1.5, -2});
  CHECK(named(file.tensors, "packed").unreadable_reason() == Containing{"quantised"});
  CHECK(metadata_as_json(file) == Containing{R"("metadata.version":"0.21.0")"});
  CHECK(metadata_as_json(file) == Containing{R"("steps":300)"});
}

TEST_CASE("records up to Burn 0.13 take their dtypes from the metadata", "[burn]") {
  const TensorFile file = open(data_path("burn/v0_13.mpk"));
  CHECK(named(file.tensors, "weight").dtype() == DType::Float32);
  CHECK(named(file.tensors, "counts").dtype() == DType::Int32);
  CHECK(named(file.tensors, "mask").dtype() == DType::Bool);
  CHECK(values_named(file, "weight") == std::vector<double>{0, 1, 2, 3, 4, 5});
  CHECK(values_named(file, "counts") == std::vector<double>{-200, 70000});
  CHECK(values_named(file, "mask") == std::vector<double>{1, 0, 1});
}

TEST_CASE("old half-precision records hold bit patterns, and say so", "[burn]") {
  const TensorFile file = open(data_path("burn/v0_13_half.mpk"));
  CHECK(values_named(file, "bias") == std::vector<double>{1.5, -2});
  CHECK(notes_on(file) == Containing{"read as the bits of float16"});
}

TEST_CASE("Burn's TensorData alone takes the file's stem", "[burn]") {
  const std::string data = burn_message_pack(R"({"bytes": [1, 1], "shape": [1], "dtype": "I16"})");
  CHECK(values_named(open_bytes("t.mpk", data), "t") == std::vector<double>{257});
}

TEST_CASE("a Burn module's fields may be called shape, value or id", "[burn]") {
  const std::string tensor = R"({"value": [1.5], "shape": [1]})";
  const std::string item = R"({"a": {"shape": )" + tensor + R"(, "value": )" + tensor +
                           R"(}, "b": {"id": )" + tensor + R"(, "c": null}})";
  CHECK(names_held_by(open_bytes("m.mpk", burn_record_of(burn_message_pack(item)))) ==
        "a.shape a.value b.id");
}

TEST_CASE("burnpack: a wrong signature is refused", "[burn]") {
  CHECK(refusal_of_bytes("m.bpk", std::string(40, '\xee')) == Containing{"not a burnpack"});
}

TEST_CASE("burnpack: another version is refused", "[burn]") {
  CHECK(refusal_of_bytes("m.bpk", "NRUB" + little_endian_bytes<std::uint64_t>(2)) ==
        Containing{"version 2;"});
}

TEST_CASE("burnpack: a cut-off file is named as such", "[burn]") {
  const std::string bytes = read_text(data_path(GENERATE("burn/model.bpk", "burn/unaligned.bpk")));
  for (std::size_t size = 6; size < bytes.size(); size += 7) {
    CHECK(refusal_of_bytes("m.bpk", bytes.substr(0, size)) == Containing{"cut off"});
  }
}

TEST_CASE("burnpack: bytes after the last tensor are refused", "[burn]") {
  CHECK(refusal_of_bytes("m.bpk", read_text(data_path("burn/unaligned.bpk")) + "x") ==
        Containing{"too long to tell where its data starts"});
}

TEST_CASE("burnpack: a header without tensors is refused", "[burn]") {
  CHECK(refusal_of_bytes("m.bpk", burnpack_of(burn_cbor("{}"), "")) == Containing{"no 'tensors'"});
}

TEST_CASE("burnpack: an entry that lacks a field is refused", "[burn]") {
  CHECK(burnpack_entry_refusal(R"("dtype": "F32", "data_offsets": [0, 8])") ==
        Containing{"w: its entry needs"});
}

TEST_CASE("burnpack: offsets that fall are refused", "[burn]") {
  CHECK(burnpack_entry_refusal(R"("dtype": "F32", "shape": [2], "data_offsets": [8, 0])") ==
        Containing{"two rising data_offsets"});
}

TEST_CASE("burnpack: offsets that disagree with the shape are refused", "[burn]") {
  CHECK(burnpack_entry_refusal(R"("dtype": "F32", "shape": [3], "data_offsets": [0, 8])") ==
        Containing{"w: float32 [3] needs 12 bytes, but the file gives it 8"});
}

TEST_CASE("burnpack: a negative extent is refused", "[burn]") {
  CHECK(burnpack_entry_refusal(R"("dtype": "F32", "shape": [-2], "data_offsets": [0, 8])") ==
        Containing{"expected a size"});
}

TEST_CASE("burnpack: a header nested too deeply is refused", "[burn]") {
  const std::string cbor = '\xa1' + burn_cbor(R"("x")") + std::string(1000, '\x81');
  CHECK(refusal_of_bytes("m.bpk", burnpack_of(cbor, "")) == Containing{"limit on nesting"});
}

TEST_CASE("Burn record: bincode is named, with what to do", "[burn]") {
  CHECK(refusal_of_path(data_path("burn/model.bin")) == Containing{"bincode"});
}

TEST_CASE("Burn record: other MessagePack is refused", "[burn]") {
  CHECK(refusal_of_bytes("m.mpk", burn_message_pack(R"({"a": 1})")) ==
        Containing{"not a Burn record"});
}

TEST_CASE("Burn record: a cut-off file is named as such", "[burn]") {
  const std::string bytes = read_text(data_path("burn/model.mpk"));
  for (std::size_t size = 1; size < bytes.size(); size += 7) {
    CHECK(refusal_of_bytes("m.mpk", bytes.substr(0, size)) == Containing{"cut off"});
  }
}

TEST_CASE("Burn record: a length that the file cannot hold is refused", "[burn]") {
  for (const char code : {'\xc6', '\xdb', '\xdd', '\xdf'}) {
    CHECK(refusal_of_bytes("m.mpk", burn_record_of(code + std::string(4, '\xff'))) ==
          Containing{"cut off"});
  }
}

TEST_CASE("Burn record: values that disagree with the shape are refused", "[burn]") {
  CHECK(burn_item_refusal(R"({"w": {"value": [1.5], "shape": [2]}})") ==
        Containing{"w: the shape [2] needs 2 values, but the file lists 1"});
  CHECK(burn_item_refusal(R"({"w": {"bytes": [0], "shape": [1], "dtype": "F32"}})") ==
        Containing{"w: float32 [1] needs 4 bytes, but the file gives it 1"});
}

TEST_CASE("Burn record: a value outside its dtype is refused", "[burn]") {
  CHECK(burn_item_refusal(R"({"w": {"value": [128], "shape": [1]}})") ==
        Containing{"w: it lists a value that int8 cannot hold"});
}

TEST_CASE("Burn record: two tensors of one name are refused", "[burn]") {
  CHECK(burn_item_refusal(R"({"a.b": {"value": [1], "shape": []},
                              "a": {"b": {"value": [2], "shape": []}}})") ==
        Containing{"a.b: two tensors have this name"});
}

TEST_CASE("Burn record: a tree nested too deeply is refused", "[burn]") {
  CHECK(refusal_of_bytes("m.mpk", burn_record_of(std::string(1000, '\x91'))) ==
        Containing{"limit on nesting"});
}

TEST_CASE("Burn record: a long name is not repeated without bound", "[burn]") {
  const std::string nulls = "[null" + repeated_bytes(",null", 2000) + "]";
  CHECK(burn_item_refusal("{\"" + std::string(60'000, 'k') + "\": " + nulls + "}") ==
        Containing{"limit on bytes in the names"});
}

TEST_CASE("Burn record: looking ahead at each level is bounded", "[burn]") {
  const std::string item = repeated_bytes(R"({"shape": )", 100) + '"' + std::string(500'000, 'x') +
                           '"' + repeated_bytes(R"(, "a": 0})", 100);
  CHECK(burn_item_refusal(item) == Containing{"passed over"});
}

TEST_CASE("what a Burn record holds besides tensors is accounted for", "[burn]") {
  const std::string record = burn_record_of(burn_message_pack(R"({"rate": 0.5, "step": 3})"));
  CHECK(besides_tensors("m.mpk", record) == "rate = 0.5");
  CHECK(besides_tensors("m.mpk", record + record) == Containing{"follow the record"});
  CHECK(besides_tensors("m.mpk", burn_record_of("\x81\xa1w\xc4\2xy")) ==
        Containing{"w: its 2 bytes"});
  CHECK(besides_tensors("m.bpk", burnpack_of(burn_cbor(R"({"tensors": {}, "more": [1]})"), "")) ==
        Containing{"more: "});
}

}  // namespace tenspect::test
