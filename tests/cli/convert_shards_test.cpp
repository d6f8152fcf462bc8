#include <fmt/format.h>

#include <string>
#include <vector>

#include "checkpoint/save_shards.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// "in.npz" has tensors of 400, 400, 1,200 and 40 bytes.
class ShardedFolder : public TemporaryFolder {
 public:
  ShardedFolder() {
    save("in.npz", {{"a", arange(DType::Float32, {100})},
                    {"b", arange(DType::Float32, {10, 10})},
                    {"c", arange(DType::Int32, {300})},
                    {"d", tensor_of(DType::Float64, {5}, {1, 2, 3, 4, 1e9})}});
  }

  [[nodiscard]] Outcome shard(const std::string& size, const std::string& more = "in.npz") const {
    return run_shell(
        fmt::format("tenspect convert {} -o m.safetensors --max-shard-size {}", more, size),
        root());
  }

  [[nodiscard]] bool holds_input(const std::string& name) const {
    return run_tenspect({"diff", "in.npz", name}, root()).exit_code == 0;
  }
};

using FileNames = std::vector<std::string>;

}  // namespace

TEST_CASE("a shard's size is read as Hugging Face reads it", "[convert]") {
  CHECK(parse_shard_size("5GB") == 5'000'000'000);
  CHECK(parse_shard_size("1.5 gib") == 1'610'612'736);
  CHECK(parse_shard_size("200M") == 200'000'000);
  CHECK(parse_shard_size("4096") == 4096);
  for (const char* text : {"", "GB", "0", "-1GB", "5XB", "5GBs", "nan", "1e30TB"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_shard_size(text), Error);
  }
}

TEST_CASE("shards fill in order, and their index names each tensor's", "[convert]") {
  const ShardedFolder folder;
  const Outcome outcome = folder.shard("800", "in.npz --json");
  CHECK(json_string_at(outcome.out, "/output") == "m.safetensors.index.json");
  CHECK(json_number_at(outcome.out, "/shards/0/bytes") == 800);
  CHECK(json_string_at(outcome.out, "/notes/0").starts_with("the shard size is exceeded by 1"));
  const std::string index = read_text(folder.path("m.safetensors.index.json"));
  CHECK(json_number_at(index, "/metadata/total_size") == 2040);
  CHECK(json_string_at(index, "/weight_map/b") == "m-00001-of-00003.safetensors");
  CHECK(json_string_at(index, "/weight_map/c") == "m-00002-of-00003.safetensors");
  CHECK(read_text(folder.path("m-00003-of-00003.safetensors")).find(R"("pt")") !=
        std::string::npos);
  CHECK(folder.holds_input("m.safetensors.index.json"));
}

TEST_CASE("new shards leave none of the model's older files, and all others", "[convert]") {
  ShardedFolder folder;
  const std::string other = "m-v2-00001-of-00003.safetensors";
  folder.write(other, "another model's");
  folder.write("m.safetensors", "older");
  REQUIRE(folder.shard("800").exit_code == 0);
  CHECK(json_size_at(folder.shard("1300", "in.npz --json").out, "/removed") == 3);
  CHECK(folder.names() == FileNames{"in.npz", "m-00001-of-00002.safetensors",
                                    "m-00002-of-00002.safetensors", other,
                                    "m.safetensors.index.json"});
  CHECK(folder.holds_input("m.safetensors.index.json"));
  REQUIRE(folder.shard("1GB").exit_code == 0);
  CHECK(folder.names() == FileNames{"in.npz", other, "m.safetensors"});
  CHECK(folder.holds_input("m.safetensors"));
}

TEST_CASE("a refused or failed sharding leaves the older model whole", "[convert]") {
  const ShardedFolder folder;
  REQUIRE(folder.shard("800").exit_code == 0);
  const FileNames before = folder.names();
  // The first fails in its last shard; the others would remove their input.
  for (const char* more : {"in.npz --cast f16", "m.safetensors.index.json --only a",
                           "m-00001-of-00003.safetensors", "m-0*.safetensors"}) {
    CAPTURE(more);
    CHECK(folder.shard("500", more).exit_code == 2);
    CHECK(folder.names() == before);
    CHECK(folder.holds_input("m.safetensors.index.json"));
  }
}

TEST_CASE("one file is sharded in place only if nothing of it is lost", "[convert]") {
  const ShardedFolder folder;
  REQUIRE(folder.shard("1GB").exit_code == 0);
  CHECK(folder.shard("800", "m.safetensors --exclude d").exit_code == 2);
  CHECK(folder.holds_input("m.safetensors"));
  CHECK(folder.shard("800", "m.safetensors").exit_code == 0);
  CHECK(folder.holds_input("m.safetensors.index.json"));
}

TEST_CASE("shards go into a folder, and are safetensors alone", "[convert]") {
  const ShardedFolder folder;
  const std::string convert = "tenspect convert in.npz --max-shard-size 1KB -o ";
  CHECK(run_shell("mkdir out && " + convert + "out", folder.root()).exit_code == 0);
  CHECK(folder.holds_input("out/model.safetensors.index.json"));
  CHECK(run_shell(convert + "out.npz", folder.root()).exit_code == 2);
}

}  // namespace tenspect::test
