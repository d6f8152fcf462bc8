#include <cmath>
#include <filesystem>

#include "formats/opened_files.hpp"
#include "support/zips.hpp"

namespace tenspect::test {
namespace {

/// Version 2, of bytes, whose missing chunks hold 9.
std::string zarray(const std::string& shape, const std::string& chunks,
                   const std::string& compressor = "null") {
  return R"({"zarr_format": 2, "dtype": "|u1", "order": "C", "fill_value": 9, "shape": )" + shape +
         R"(, "chunks": )" + chunks + R"(, "compressor": )" + compressor + "}";
}

std::string zarr_read_error(const std::string& path) {
  return error_of([&] { static_cast<void>(doubles_of(open(path).tensors.begin()->tensor)); });
}

TEST_CASE("each Zarr codec, order and sharding gives the values that zarr wrote", "[zarr]") {
  std::size_t count = 0;
  for (const char* name : {"kinds_2.zip", "kinds_3.zip", "sharded.zarr", "filtered.zarr/"}) {
    const TensorFile file = open(data_path(std::string("zarr/") + name));
    CHECK(file.skipped.empty());
    for (const NamedTensors::Entry& entry : file.tensors) {
      if (entry.id.starts_with("same.") || entry.id == "sharded" || entry.id == "filtered") {
        INFO(name << " " << entry.id);
        CHECK(entry.tensor.shape() == Shape{5, 7});
        CHECK(doubles_of(entry.tensor) == doubles_of(arange(DType::Float64, {5, 7})));
        ++count;
      }
    }
  }
  CHECK(count == 13);
}

TEST_CASE("a Zarr group has its arrays, fill values and attributes", "[zarr]") {
  const TensorFile file = open(data_path(GENERATE("zarr/kinds_2.zip", "zarr/kinds_3.zip")));
  CHECK(values_named(file, "holes") ==
        std::vector<double>{INFINITY, INFINITY, 1, 1, INFINITY, INFINITY});
  CHECK(values_named(file, "scalar") == std::vector<double>{5});
  CHECK(metadata_as_json(file) == R"({"run.epoch":3})");
}

TEST_CASE("a Zarr array in a folder is one of its tensor files", "[zarr]") {
  TemporaryFolder folder;
  folder.write("a.zarr/.zarray", zarray("[3]", "[2]"));
  folder.write("a.zarr/0", "\1\2");
  folder.write("deep/b/.zarray", zarray("[1]", "[1]"));
  CHECK(names_held_by(open(folder.root())) == "a");
  const TensorFile all = open(folder.root(), {.folder_scope = FolderScope::Recursive});
  CHECK(names_held_by(all) == "a deep.b");
  CHECK(values_named(all, "a") == std::vector<double>{1, 2, 9});
}

TEST_CASE("an unknown Zarr codec is refused by name, and other files are skipped", "[zarr]") {
  TemporaryFolder folder;
  folder.write(".zgroup", "{}");
  folder.write("a/.zarray", zarray("[1]", "[1]", R"({"id": "zfpy"})"));
  folder.write("b/.zarray", zarray("[1]", "[1]"));
  folder.write("stray.bin", std::string(9, '\0'));
  std::filesystem::create_directory_symlink(".", folder.path("loop"));
  const TensorFile file = open(folder.root());
  CHECK(named(file.tensors, "a").unreadable_reason() == "the Zarr codec 'zfpy' is not read");
  CHECK(values_named(file, "b") == std::vector<double>{9});
  CHECK(skipped_in(file) == "loop:other stray.bin");
}

TEST_CASE("no NaN hides in a Zarr array's attributes or beside its chunks", "[zarr]") {
  TemporaryFolder folder;
  folder.write(".zgroup", "{}");
  folder.write("a/.zarray", zarray("[2, 1]", "[1, 1]"));
  folder.write("a/.zattrs", R"({"_FillValue": NaN, "step": 3, "run": {"losses": [1, NaN]}})");
  folder.write("a/0.0", "\1");
  folder.write("a/1/0", "\2");
  folder.write("a/mean.bin", std::string(9, '\0'));
  const Scrutiny scrutiny = GENERATE(Scrutiny::FindNonFinite, Scrutiny::CompareCopies);
  const TensorFile file = open(folder.root(), {.scrutiny = scrutiny});
  CHECK(skipped_in(file) == "a.1 a.mean.bin");
  CHECK(joined(file.numbers.ids(), " ") == "a.run.losses");
  CHECK(std::isnan(doubles_of(named(file.numbers, "a.run.losses")).at(1)));
}

TEST_CASE("a Zarr chunk of the wrong size is refused", "[zarr]") {
  TemporaryFolder folder;
  folder.write("a/.zarray", zarray("[4]", "[2]"));
  folder.write("a/1", "\1");
  CHECK(zarr_read_error(folder.path("a")) == Containing{"chunk [1]: it holds 1 byte, but 2"});
  folder.write("b/.zarray", zarray("[4]", "[4]", R"({"id": "gzip"})"));
  folder.write("b/0", gzip_bytes(std::string(100'000, 'a')));
  CHECK(zarr_read_error(folder.path("b")) == Containing{"more than the 4 bytes expected"});
}

TEST_CASE("a small Zarr array may not declare vast work", "[zarr]") {
  TemporaryFolder folder;
  folder.write(".zarray", GENERATE(zarray("[1000000, 1000000]", "[100000, 100000]"),
                                   zarray("[1000000]", "[1]"),
                                   zarray("[1]", "[10000000000]", R"({"id": "zlib"})")));
  CHECK(open(folder.root()).tensors.begin()->tensor.unreadable_reason() ==
        Containing{"past the limit"});
}

TEST_CASE("a Zarr chunk may not be a link to a file elsewhere", "[zarr]") {
  TemporaryFolder folder;
  folder.write("a/.zarray", zarray("[2]", "[2]"));
  std::filesystem::create_symlink(folder.write("secret", "ab"), folder.path("a/0"));
  CHECK(zarr_read_error(folder.path("a")) == Containing{"leads out"});
}

TEST_CASE("a shard's index is checked", "[zarr]") {
  TemporaryFolder folder;
  std::filesystem::copy(data_path("zarr/sharded.zarr"), folder.root());
  std::string shard = read_text(folder.path("c.1.0"));
  ++shard[shard.size() - 5];
  folder.write("c.1.0", shard);
  CHECK(zarr_read_error(folder.root()) == Containing{"CRC-32C checksum does not match"});
}

}  // namespace
}  // namespace tenspect::test
