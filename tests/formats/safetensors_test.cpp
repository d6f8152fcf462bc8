#include "base/byte_order.hpp"
#include "formats/opened_files.hpp"
#include "layout/dtype_table.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string safetensors_bytes(const std::string& header, std::size_t data_bytes) {
  std::string length(8, '\0');
  store(length.data(), std::uint64_t{header.size()});
  return length + header + std::string(data_bytes, '\0');
}

std::string safetensors_refusal(const std::string& header, std::size_t data_bytes) {
  return error_of(
      [&] { (void)open_bytes("m.safetensors", safetensors_bytes(header, data_bytes)); });
}

std::string safetensors_entry(const std::string& name, const std::string& dtype,
                              const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

void check_safetensors_sample(const TensorFile& file) {
  REQUIRE(file.tensors.size() == 22);
  for (const NamedTensors::Entry& entry : file.tensors) {
    CAPTURE(entry.id);
    const std::vector<double> values = doubles_of(entry.tensor);
    if (entry.id == "scalar" || entry.id == "empty") {
      CHECK(entry.tensor.shape() == (entry.id == "empty" ? Shape{0, 3} : Shape{}));
      CHECK(values == std::vector<double>(entry.id == "empty" ? 0 : 1, 2.5));
      continue;
    }
    CHECK(entry.tensor.dtype_name() == entry.id);
    CHECK(values == (entry.id == "bool"            ? std::vector<double>{0, 0, 0, 1, 1, 1}
                     : entry.id == "float4_e2m1fn" ? std::vector<double>{0.5, 1, 6, -6}
                                                   : std::vector<double>{1, 2, 4, 8, 16, 32}));
  }
  CHECK(std::get<std::string>(file.files[0].metadata.at(0).value.value) == "pt");
}

}  // namespace

TEST_CASE("safetensors: every dtype that PyTorch saves is read and written",
          "[base][safetensors]") {
  const TensorFile original = open(data_path("safetensors/dtypes.safetensors"));
  check_safetensors_sample(original);
  const TemporaryFolder folder;
  save(folder.path("copy.safetensors"), original.tensors, original.files[0].metadata);
  const TensorFile copy = open(folder.path("copy.safetensors"));
  check_safetensors_sample(copy);
  CHECK(copy.tensors.ids() == original.tensors.ids());
}

TEST_CASE("safetensors: written tensors are aligned, and metadata is text", "[base][safetensors]") {
  NamedTensors tensors;
  tensors.register_tensor("a", arange(DType::UInt8, {3}));
  tensors.register_tensor("b", arange(DType::Float16, {3}));
  tensors.register_tensor("c", arange(DType::Float64, {3}));
  const TemporaryFolder folder;
  save(folder.path("m.safetensors"), tensors, {{"epoch", {std::int64_t{3}}}});
  const std::string bytes = read_text(folder.path("m.safetensors"));
  const std::string header = bytes.substr(8, load<std::uint64_t>(bytes.data()));
  CHECK(header.size() % 8 == 0);
  CHECK(json_at(header, "/c/data_offsets") == "[0,24]");
  CHECK(json_at(header, "/b/data_offsets") == "[24,30]");
  CHECK(json_at(header, "/a/data_offsets") == "[30,33]");
  CHECK(json_string_at(header, "/__metadata__/epoch") == "3");
}

TEST_CASE("safetensors: written metadata has a format that loaders know", "[base][safetensors]") {
  const TemporaryFolder folder;
  const auto written = [&](const std::string& key, const std::string& value) {
    save(folder.path("m.safetensors"), {}, {{key, {value}}});
    return metadata_as_json(open(folder.path("m.safetensors")));
  };
  CHECK(written("by", "ann") == R"({"by":"ann","format":"pt"})");
  CHECK(written("format", "flax") == R"({"format":"flax"})");
  CHECK(written("format", "v2") == R"({"source_format":"v2","format":"pt"})");
}

TEST_CASE("safetensors: what it cannot hold is refused", "[base][safetensors]") {
  TemporaryFolder folder;
  const auto refusal = [&](const std::string& name, const Tensor& tensor) {
    return error_of([&] { folder.save("m.safetensors", {{name, tensor}}); });
  };
  CHECK(refusal("z", arange(DType::Complex128, {2})) == Containing{"add cast=z=complex64"});
  CHECK(refusal("z", tensor_of(DType::Complex128, {1}, {0.1})).ends_with("hold complex128"));
  CHECK(refusal("f", arange(DType::Float4E2M1FN, {2, 3})) == Containing{"odd last axis"});
  CHECK(refusal("__metadata__", arange(DType::Int8, {2})) == Containing{"reserves this name"});
  CHECK(refusal("n", Tensor(DType::Int8, Layout())) == Containing{"not_init"});
  CHECK(folder.names().empty());
}

TEST_CASE("safetensors: headers that the format allows are read", "[base][safetensors]") {
  const std::string second = safetensors_entry("b", "U8", "[2]", "[4,6]");
  const std::string empty = safetensors_entry("e", "F32", "[0,5]", "[4,4]");
  const std::string header =
      " \n{" + second + "," + empty +
      R"(,"__metadata__":null,"a":{"x":[{"shape":-1}],"shape":[],"data_offsets":[0,4],"dtype":"I32"}}  )";
  CHECK(open_bytes("no_extension", safetensors_bytes(header, 6)).tensors.ids() ==
        std::vector<std::string>{"b", "e", "a"});
  CHECK(open_bytes("m.safetensors", safetensors_bytes("{}", 0)).tensors.empty());
}

TEST_CASE("safetensors: an undecodable dtype is listed with the reason", "[base][safetensors]") {
  const std::string header = "{" + safetensors_entry("new", "F12", "[2]", "[0,3]") + "," +
                             safetensors_entry("six", "F6_E2M3", "[4]", "[3,6]") + "," +
                             safetensors_entry("old", "U8", "[1]", "[6,7]") + "}";
  const TensorFile file = open_bytes("m.safetensors", safetensors_bytes(header, 7));
  CHECK(named(file.tensors, "new").dtype_name() == "F12");
  CHECK(named(file.tensors, "new").unreadable_reason() == Containing{"F12 is unknown"});
  CHECK(named(file.tensors, "six").size_bytes() == 3);
  CHECK(doubles_of(named(file.tensors, "old")) == std::vector<double>{0});
}

TEST_CASE("safetensors: a malformed entry is named with its numbers", "[base][safetensors]") {
  const auto refusal = [](const char* dtype, const char* shape, const char* offsets) {
    return safetensors_refusal("{" + safetensors_entry("w", dtype, shape, offsets) + "}", 8);
  };
  CHECK(refusal("F32", "[2]", "[0,8]") == "no error");
  CHECK(refusal("F32", "[3]", "[0,8]") ==
        "m.safetensors: w: float32 [3] takes 12 bytes, but its data_offsets [0, 8] span 8");
  CHECK(refusal("F32", "[3]", "[0,12]") == Containing{"w: the file is cut off"});
  CHECK(refusal("F32", "[1]", "[0,4]") == Containing{"4 bytes after its last tensor"});
  CHECK(refusal("F32", "[1]", "[0,4]") == Containing{"truncate -s 66)"});
  CHECK(refusal("F32", "[1]", "[4,8]") == Containing{"a gap"});
  CHECK(refusal("F32", "[2]", "[8,0]") == Containing{"not a begin and an end"});
  CHECK(refusal("F32", "[2]", "[0]") == Containing{"not a begin and an end"});
  CHECK(refusal("F4", "[15]", "[0,8]") == Containing{"whole number of bytes"});
  CHECK(refusal("F32", "[4611686018427387906]", "[0,8]") == Containing{"overflows"});
  CHECK(refusal("F32", "[4294967296,4294967296]", "[0,8]") == Containing{"overflows"});
  for (const char* shape : {"[-2]", "[2.0]", "[[2]]", "[\"2\"]", "2", "null"}) {
    CHECK(refusal("F32", shape, "[0,8]") == Containing{"w: its \"shape\" must be one list"});
  }
}

TEST_CASE("safetensors: a malformed header is named", "[base][safetensors]") {
  const std::string first = "{" + safetensors_entry("a", "U8", "[4]", "[0,4]") + ",";
  CHECK(safetensors_refusal(first + safetensors_entry("b", "U8", "[4]", "[2,6]") + "}", 6) ==
        Containing{"b: its data starts at 2, but the data before it ends at 4 (an overlap)"});
  CHECK(safetensors_refusal(first + safetensors_entry("a", "U8", "[4]", "[4,8]") + "}", 8) ==
        Containing{"a: two tensors have this name"});
  CHECK(safetensors_refusal(first, 4) == Containing{"not valid JSON"});
  CHECK(safetensors_refusal("{\"\xff\":{}}", 0) == Containing{"not valid JSON"});
  CHECK(safetensors_refusal(std::string("{}\0\0", 4), 0) == Containing{"is a NUL"});
  CHECK(safetensors_refusal("[]", 0) == Containing{"not a JSON object"});
  CHECK(safetensors_refusal(R"({"a":1})", 0) == Containing{"is not an object"});
  CHECK(safetensors_refusal(R"({"a":{"dtype":"U8"}})", 0) == Containing{"has no \"shape\""});
  CHECK(safetensors_refusal(R"({"__metadata__":{"a":1}})", 0) == Containing{"strings to strings"});
  CHECK(safetensors_refusal(R"({"a":{"x":)" + std::string(500, '['), 0) ==
        Containing{"limit on nesting"});
  std::string huge = safetensors_bytes("{}", 0);
  huge[4] = 1;
  CHECK(error_of([&] { (void)open_bytes("m.safetensors", huge); }) ==
        Containing{"limit on header size"});
}

TEST_CASE("safetensors: a download cut at any length is named", "[base][safetensors]") {
  const std::string whole = read_text(data_path("safetensors/dtypes.safetensors"));
  for (std::size_t size = 1; size < whole.size(); size += size < 20 ? 1 : 37) {
    CAPTURE(size);
    CHECK(error_of([&] { (void)open_bytes("m.safetensors", whole.substr(0, size)); }) ==
          Containing{"cut off"});
  }
}

}  // namespace tenspect::test
