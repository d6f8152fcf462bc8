#include <string>
#include <vector>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Random bits, so with NaNs, subnormals and values of every size.
Tensor tensor_of_random_bits(Random& random, DType dtype, const Shape& shape) {
  if (dtype == DType::Float6E2M3FN || dtype == DType::Float6E3M2FN) {
    return tensor_of_random_bits(random, DType::Float4E2M1FN, shape).cast(dtype);  // Never packed.
  }
  std::vector<std::byte> bytes(packed_bytes(dtype, Layout::contiguous(shape).element_count()));
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(random.between(0, dtype == DType::Bool ? 1 : 255));
  }
  return Tensor::from_bytes(dtype, shape, bytes);
}

}  // namespace

TEST_CASE("every dtype and shape comes back from written JSON", "[json]") {
  Random random(4);
  TemporaryFolder folder;
  for (const DTypeInfo& info : dtype_table()) {
    if (!json_holds(info.dtype)) {
      continue;
    }
    INFO(info.name);
    std::vector<NamedTensors::Entry> tensors;
    for (const Shape& shape : {Shape{}, Shape{2}, Shape{2, 0, 3}, Shape{5, 1, 121}}) {
      tensors.push_back(
          {std::to_string(tensors.size()), tensor_of_random_bits(random, info.dtype, shape)});
    }
    const std::string path = folder.save("t.json", tensors);
    CHECK(json_string_at(read_text(path), "/0/dtype") == info.name);
    const TensorFile file = open(path);
    for (const NamedTensors::Entry& entry : tensors) {
      CHECK(described(named(file.tensors, entry.id)) == described(entry.tensor));
    }
  }
}

TEST_CASE("the written form of JSON tensors is fixed", "[json]") {
  TemporaryFolder folder;
  const Tensor matrix = arange(DType::Float32, {2, 2});
  const Tensor turned = matrix.with_layout(matrix.layout().transposed(0, 1));
  CHECK(read_text(folder.save("w.json", {{"w", turned}})) ==
        R"({"dtype": "float32", "shape": [2, 2], "data": [[0.0, 2.0], [1.0, 3.0]]})"
        "\n");
  CHECK(read_text(folder.save("t.json", {{"w", arange(DType::Int8, {2})}})) ==
        R"({"name": "w", "dtype": "int8", "shape": [2], "data": [0, 1]})"
        "\n");

  NamedTensors tensors;
  tensors.register_tensor(
      "a.b", Tensor(DType::BFloat16, Layout::contiguous({8}), NotInit{}, TensorLocation::Device));
  save(folder.path("t.json"), tensors, {{"epoch", {std::int64_t{3}}}});
  CHECK(read_text(folder.path("t.json")) ==
        R"({"__metadata__": {"epoch": 3}, )"
        R"("a.b": {"dtype": "bfloat16", "shape": [8], "location": "device"}})"
        "\n");
  const TensorFile file = open(folder.path("t.json"));
  CHECK(described(file) == "a.b bfloat16 [8] unreadable");
  CHECK(metadata_as_json(file) == R"({"epoch":3})");
}

TEST_CASE("names that are also a dialect's keys come back from written JSON", "[json]") {
  TemporaryFolder folder;
  const Tensor zero = arange(DType::Int8, {});
  const std::vector<std::vector<std::string>> name_sets{
      {"shape", "data"},    {"dtype", "shape", "bytes"}, {"v", "dim", "data"},
      {"metadata", "item"}, {"inputs", "instances"},     {"a\"\n\x1b", "\u00e9"}};
  for (const std::vector<std::string>& names : name_sets) {
    std::vector<NamedTensors::Entry> tensors;
    tensors.reserve(names.size());
    for (const std::string& name : names) {
      tensors.push_back({name, zero});
    }
    CHECK(open(folder.save("t.json", tensors)).tensors.ids() == names);
  }
  CHECK(error_of([&] {
          folder.save("t.json", {{"__metadata__", zero}, {"a", zero}});
        }) == Containing{"cannot have the name \"__metadata__\""});
}

}  // namespace tenspect::test
