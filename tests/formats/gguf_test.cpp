#include <algorithm>
#include <cmath>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/process.hpp"

namespace tenspect::test {
namespace {

std::string gguf_u32(std::uint32_t value) { return little_endian_bytes(value); }
std::string gguf_u64(std::uint64_t value) { return little_endian_bytes(value); }
std::string gguf_text(const std::string& text) { return gguf_u64(text.size()) + text; }

std::string gguf_pair(const std::string& key, std::uint32_t type, const std::string& value) {
  return gguf_text(key) + gguf_u32(type) + value;
}

/// `dims` are in the file's order, fastest first.
std::string gguf_info(const std::string& name, const std::vector<std::uint64_t>& dims,
                      std::uint32_t type = 0, std::uint64_t offset_bytes = 0) {
  std::string info = gguf_text(name) + gguf_u32(static_cast<std::uint32_t>(dims.size()));
  for (const std::uint64_t dim : dims) {
    info += gguf_u64(dim);
  }
  return info + gguf_u32(type) + gguf_u64(offset_bytes);
}

struct GgufParts {
  std::uint32_t version = 3;
  std::vector<std::string> pairs;
  std::vector<std::string> infos;
  std::size_t data_bytes = 0;

  [[nodiscard]] std::string bytes() const {
    std::string file = "GGUF" + gguf_u32(version) + gguf_u64(infos.size()) +
                       gguf_u64(pairs.size()) + joined(pairs, "") + joined(infos, "");
    file.resize(data_bytes == 0 ? file.size() : (file.size() + 31) / 32 * 32 + data_bytes);
    return file;
  }
  [[nodiscard]] TensorFile opened() const { return open_bytes("m.gguf", bytes()); }
  [[nodiscard]] std::string refusal() const { return refusal_of_bytes("m.gguf", bytes()); }
};

}  // namespace

TEST_CASE("GGUF tensors have their outermost axis first, in either byte order", "[gguf]") {
  const TensorFile file = open(data_path(GENERATE("gguf/model.gguf", "gguf/big_endian.gguf")));
  CHECK(named(file.tensors, "token_embd.weight").shape() == Shape{2, 3});
  CHECK(named(file.tensors, "token_embd.weight").dtype() == DType::Float16);
  CHECK(values_named(file, "token_embd.weight") == std::vector<double>{0, 1, 2, 3, 4, 5});
  CHECK(values_named(file, "output_norm.weight") == std::vector<double>{1.5, -2});
  CHECK(values_named(file, "positions") == std::vector<double>{-1, 0x1p40});
  CHECK(notes_on(file) == Containing{"GGUF's own tools print axes in reverse order"});
  CHECK(metadata_as_json(file) ==
        R"({"general.architecture":"llama","general.alignment":64,"general.name":"tiny",)"
        R"("test.int8":-8,"test.uint16":65535,"test.uint64":18446744073709551615,)"
        R"("test.float32":0.5,"test.bool":true,"test.nested":[[1,2],[3]],)"
        R"("tokenizer.ggml.tokens":["a","b","é"]})");
}

TEST_CASE("every GGUF type has the name and the size that the gguf package gives it", "[gguf]") {
  const TensorFile file = open(data_path("gguf/types.gguf"));
  const std::string sizes = metadata_as_json(file);
  CHECK(file.tensors.size() > 30);
  for (const auto& entry : file.tensors) {
    CHECK(entry.tensor.dtype() == parse_dtype(entry.id));
    CHECK(json_at(sizes, "/" + entry.id) == std::to_string(entry.tensor.size_bytes()));
  }
}

TEST_CASE("Q8_1 has the size of ggml's block", "[gguf]") {
  const GgufParts parts{.infos = {gguf_info("w", {32}, 9)}, .data_bytes = 36};
  CHECK(named(parts.opened().tensors, "w").size_bytes() == 36);
}

TEST_CASE("a GGUF type without a decoder is listed, and the others stay usable", "[gguf]") {
  const Outcome listed = run_shell("tenspect inspect data/gguf/types.gguf --stats");
  CHECK(listed.exit_code == 0);
  CHECK(listed.out == Containing{"q8_k blocks are not decoded"});
  CHECK(run_shell("tenspect check data/gguf/types.gguf::q4_k --finite").exit_code == 0);
  const Outcome checked = run_shell("tenspect check data/gguf/types.gguf::q8_k --finite");
  CHECK(checked.exit_code == 2);
  CHECK(checked.err == Containing{"q8_k blocks are not decoded"});
}

TEST_CASE("an unknown GGUF type takes the bytes up to the next tensor", "[gguf]") {
  const TensorFile file =
      GgufParts{.infos = {gguf_info("new", {8}, 999), gguf_info("w", {2}, 0, 64)}, .data_bytes = 72}
          .opened();
  CHECK(named(file.tensors, "new").dtype_name() == "ggml_type_999");
  CHECK(named(file.tensors, "new").size_bytes() == 64);
  CHECK(named(file.tensors, "new").unreadable_reason() == Containing{"retired or unknown"});
  CHECK(values_named(file, "w") == std::vector<double>{0, 0});
}

TEST_CASE("GGUF version 2, scalars, empty tensors and files without tensors are read", "[gguf]") {
  const TensorFile file =
      GgufParts{.version = 2,
                .infos = {gguf_info("scalar", {}), gguf_info("empty", {0, 1ULL << 50U}, 0, 32)},
                .data_bytes = 4}
          .opened();
  CHECK(named(file.tensors, "scalar").shape().empty());
  CHECK(values_named(file, "empty").empty());
  CHECK(GgufParts{}.opened().tensors.empty());
}

TEST_CASE("a repeated GGUF key keeps its first value, with a note", "[gguf]") {
  const TensorFile file =
      GgufParts{.pairs = {gguf_pair("k", 4, gguf_u32(1)), gguf_pair("k", 4, gguf_u32(2))}}.opened();
  CHECK(metadata_as_json(file) == R"({"k":1})");
  CHECK(notes_on(file) == Containing{"repeat"});
}

TEST_CASE("a misaligned GGUF tensor gets a note", "[gguf]") {
  CHECK(notes_on(GgufParts{.infos = {gguf_info("w", {1}, 0, 4)}, .data_bytes = 8}.opened()) ==
        Containing{"w starts at 4, no multiple of the file's alignment of 32"});
}

TEST_CASE("GGUF: a wrong signature is refused", "[gguf]") {
  CHECK(refusal_of_bytes("m.gguf", std::string(40, '\xee')) == Containing{"not a GGUF file"});
}

TEST_CASE("GGUF: the formats before it are named", "[gguf]") {
  CHECK(refusal_of_bytes("ggml-base.bin", "lmgg" + gguf_u32(51865) + gguf_u32(1500)) ==
        Containing{"from before GGUF"});
}

TEST_CASE("GGUF: other versions are refused", "[gguf]") {
  CHECK(GgufParts{.version = 1}.refusal() == Containing{"version 1;"});
  CHECK(GgufParts{.version = 4}.refusal() == Containing{"version 4;"});
}

TEST_CASE("GGUF: counts that the file cannot hold are refused", "[gguf]") {
  const std::string start = "GGUF" + gguf_u32(3);
  const std::string huge = gguf_u64(1ULL << 63U);
  CHECK(refusal_of_bytes("m.gguf", start + huge + gguf_u64(0)) ==
        Containing{"promises 9223372036854775808 tensors"});
  CHECK(refusal_of_bytes("m.gguf", start + gguf_u64(0) + huge) == Containing{"metadata keys"});
  CHECK(GgufParts{.pairs = {gguf_pair("k", 8, huge)}}.refusal() == Containing{"text bytes"});
  CHECK(GgufParts{.pairs = {gguf_pair("k", 9, gguf_u32(0) + huge)}}.refusal() ==
        Containing{"array elements"});
}

TEST_CASE("GGUF: too many metadata values are refused", "[gguf]") {
  const std::string array = gguf_u32(0) + gguf_text(std::string(4'000'001, '\0'));
  CHECK(GgufParts{.pairs = {gguf_pair("k", 9, array)}}.refusal() ==
        Containing{"limit on GGUF metadata values"});
}

TEST_CASE("GGUF: arrays nested too deeply are refused", "[gguf]") {
  const std::string arrays = repeated_bytes(gguf_u32(9) + gguf_u64(1), 1000);
  CHECK(GgufParts{.pairs = {gguf_pair("k", 9, arrays)}}.refusal() ==
        Containing{"limit on nesting"});
}

TEST_CASE("GGUF: an unknown metadata type is refused", "[gguf]") {
  CHECK(GgufParts{.pairs = {gguf_pair("k", 13, "x")}}.refusal() ==
        Containing{"13 is no GGUF metadata type"});
}

TEST_CASE("GGUF: an alignment that is no power of two is refused", "[gguf]") {
  const auto refusal = [](std::uint32_t type, const std::string& value) {
    return GgufParts{.pairs = {gguf_pair("general.alignment", type, value)}}.refusal();
  };
  CHECK(refusal(4, gguf_u32(0)) == Containing{"is 0, which is not a power of two"});
  CHECK(refusal(4, gguf_u32(24)) == Containing{"is 24, which is not a power of two"});
  CHECK(refusal(8, gguf_text("32")) == Containing{"not an integer"});
}

TEST_CASE("GGUF: a rank past the limit is refused", "[gguf]") {
  CHECK(GgufParts{.infos = {gguf_info("w", std::vector<std::uint64_t>(65, 1))}}.refusal() ==
        Containing{"limit on rank"});
}

TEST_CASE("GGUF: a shape or an offset that overflows is refused", "[gguf]") {
  constexpr std::uint64_t kHuge = 1ULL << 62U;
  for (const std::string& info :
       {gguf_info("w", {kHuge, kHuge}), gguf_info("w", {kHuge}), gguf_info("w", {2 * kHuge}),
        gguf_info("w", {1}, 0, 2 * kHuge - 1), gguf_info("w", {1}, 0, ~0ULL)}) {
    CHECK(GgufParts{.infos = {info}, .data_bytes = 4}.refusal() == Containing{"m.gguf: w: "});
  }
}

TEST_CASE("GGUF: a row that ends inside a block is refused", "[gguf]") {
  CHECK(GgufParts{.infos = {gguf_info("w", {16, 2}, 8)}, .data_bytes = 34}.refusal() ==
        Containing{"w: the last axis of q8_0 [2, 16] is not a multiple of its block of 32"});
}

TEST_CASE("GGUF: a cut-off file is named as such", "[gguf]") {
  CHECK(GgufParts{.infos = {gguf_info("w", {4})}, .data_bytes = 15}.refusal() ==
        Containing{"w: the file is cut off"});
}

TEST_CASE("GGUF: a tensor that runs into the next is refused", "[gguf]") {
  CHECK(GgufParts{.infos = {gguf_info("a", {9}), gguf_info("b", {1}, 0, 32)}, .data_bytes = 64}
            .refusal() == Containing{"needs 36 bytes, but the next tensor starts after 32"});
}

TEST_CASE("GGUF: two tensors of one name are refused", "[gguf]") {
  CHECK(GgufParts{.infos = {gguf_info("w", {1}), gguf_info("w", {1}, 0, 32)}, .data_bytes = 64}
            .refusal() == Containing{"w: two tensors have this name"});
}

TEST_CASE("GGUF: the parts of a file that was cut up ask to be joined", "[gguf]") {
  const std::string whole = read_text(data_path("gguf/model.gguf"));
  CHECK(refusal_of_bytes("m.gguf.part1of2", whole.substr(0, 800)) ==
        Containing{"join all the parts"});
  CHECK(refusal_of_bytes("m.gguf.part2of2", whole.substr(800)) == Containing{"join all the parts"});
  CHECK(besides_tensors("m.gguf", whole).empty());
  CHECK(besides_tensors("m.gguf", whole + whole) == Containing{"follow its last tensor"});
}

TEST_CASE("blocks in a big-endian GGUF file are read in the order that their scales show",
          "[gguf]") {
  const auto reversed = [](std::string bytes) {
    std::reverse(bytes.begin(), bytes.end());
    return bytes;
  };
  const auto opened = [&](std::uint32_t blocks, bool is_swapped, bool has_nan = false) {
    std::string file = "GGUF" + reversed(gguf_u32(3)) + reversed(gguf_u64(1)) + gguf_u64(0) +
                       reversed(gguf_u64(1)) + "w" + reversed(gguf_u32(1)) +
                       reversed(gguf_u64(std::uint64_t{32} * blocks)) + reversed(gguf_u32(8)) +
                       gguf_u64(0);
    file.resize(64);
    for (std::uint32_t i = 0; i < blocks; ++i) {
      // From 1.0 to 2.0 in float16.
      const std::string scale = little_endian_bytes(
          static_cast<std::uint16_t>(has_nan && i % 3 == 0 ? 0x7e00 : 0x3c00 + i * 181 % 1024));
      file += (is_swapped ? reversed(scale) : scale) + std::string(32, '\3');
    }
    return named(open_bytes("m.gguf", file).tensors, "w");
  };
  CHECK(doubles_of(opened(20, true)).at(32) == 3 * (1 + 181.0 / 1024));
  CHECK(doubles_of(opened(20, false)) == doubles_of(opened(20, true)));
  CHECK(std::isnan(doubles_of(opened(40, false, true)).at(0)));
  CHECK(error_of([&] { opened(2, false); }) == Containing{"either byte order"});
}

}  // namespace tenspect::test
