#include <filesystem>

#include "formats/opened_files.hpp"

namespace tenspect::test {
namespace {

constexpr std::string_view kShardedNames = "embed.weight head.weight layers.0.bias";
constexpr std::string_view kSplitNames =
    "token_embd.weight output_norm.weight positions output.weight";

/// A copy of a folder of data/, to be damaged.
struct ShardedCopy : TemporaryFolder {
  explicit ShardedCopy(std::string_view sample) {
    std::filesystem::copy(data_path(sample), root());
  }

  [[nodiscard]] std::string refusal_of_index(std::string_view text) {
    return refusal_of_path(write("model.safetensors.index.json", text));
  }
  [[nodiscard]] std::string refusal_of_shard_name(const std::string& shard) {
    return refusal_of_index(R"({"weight_map": {"embed.weight": ")" + shard + R"("}})");
  }
};

}  // namespace

TEST_CASE("a sharded checkpoint opens as one, by its index or by its folder", "[shards]") {
  const TensorFile file = open(data_path(
      GENERATE("sharded/model", "sharded/model/", "sharded/model/model.safetensors.index.json")));
  CHECK(names_held_by(file) == kShardedNames);
  CHECK(values_named(file, "layers.0.bias") == std::vector<double>{1.5, -2});
  CHECK(named(file.tensors, "head.weight").provenance().file ==
        data_path("sharded/model/model-00002-of-00002.safetensors"));
  CHECK(file.files.size() == 2);
  CHECK(file.notes.empty());
}

TEST_CASE("a shard by itself opens alone, with a note", "[shards]") {
  const TensorFile file = open(data_path("sharded/model/model-00001-of-00002.safetensors"));
  CHECK(names_held_by(file) == "embed.weight");
  CHECK(notes_on(file) == Containing{"only shard 1 of 2"});
}

TEST_CASE("shards are found beside the links of a Hugging Face cache", "[shards]") {
  const std::string sample = GENERATE("sharded/model", "gguf/split", "onnx/external");
  TemporaryFolder cache;
  std::filesystem::create_directories(cache.path("snapshots/abc"));
  int blob = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_path(sample))) {
    const std::string name = "blobs/" + std::to_string(++blob);
    cache.write(name, read_text(entry.path()));
    std::filesystem::create_symlink("../../" + name,
                                    cache.path("snapshots/abc") / entry.path().filename());
  }
  const TensorFile expected = open(data_path(sample));
  const TensorFile linked = open(cache.path("snapshots/abc"));
  REQUIRE(names_held_by(linked) == names_held_by(expected));
  for (const auto& entry : expected.tensors) {
    CHECK(values_named(linked, entry.id) == doubles_of(entry.tensor));
  }
  CHECK(refusal_of_path(cache.root()) == Containing{"try " + cache.path("snapshots/abc")});
}

TEST_CASE("numbered shards beside a config.json need no index", "[shards]") {
  const ShardedCopy folder("sharded/model");
  std::filesystem::remove(folder.path("model.safetensors.index.json"));
  CHECK(names_held_by(open(folder.root())) == kShardedNames);
}

TEST_CASE("an index is told by its content, and may have a byte-order mark", "[shards]") {
  ShardedCopy folder("sharded/model");
  const std::string index = read_text(folder.path("model.safetensors.index.json"));
  CHECK(names_held_by(open(folder.write("map.json", index))) == kShardedNames);
  CHECK(names_held_by(open(folder.write("m.index.json", "\xef\xbb\xbf" + index))) == kShardedNames);
}

TEST_CASE("a JSON tensor may be called weight_map", "[shards]") {
  TemporaryFolder folder;
  const std::string path =
      folder.write("t.json", R"({"weight_map": {"dtype": "f32", "data": [1]}})");
  CHECK(values_named(open(path), "weight_map") == std::vector<double>{1});
}

TEST_CASE("tensors that the index does not list are included, with a note", "[shards]") {
  ShardedCopy folder("sharded/model");
  const TensorFile file = open(folder.write(
      "m.index.json", R"({"weight_map": {"head.weight": "model-00002-of-00002.safetensors"}})"));
  CHECK(names_held_by(file) == "head.weight layers.0.bias");
  CHECK(notes_on(file) == Containing{"does not list, such as layers.0.bias"});
}

TEST_CASE("a split GGUF opens as one, by its first part or by its folder", "[shards]") {
  const TensorFile file =
      open(data_path(GENERATE("gguf/split", "gguf/split/model-00001-of-00003.gguf")));
  CHECK(names_held_by(file) == kSplitNames);
  CHECK(values_named(file, "output.weight") ==
        values_named(open(data_path("gguf/model.gguf")), "output.weight"));
  CHECK(file.notes.size() == 1);
}

TEST_CASE("a later or renamed part of a split GGUF opens alone, with a note", "[shards]") {
  const TensorFile later = open(data_path("gguf/split/model-00003-of-00003.gguf"));
  CHECK(names_held_by(later) == "positions output.weight");
  CHECK(notes_on(later) == Containing{"for all, open model-00001-of-00003.gguf"});

  const ShardedCopy folder("gguf/split");
  std::filesystem::rename(folder.path("model-00001-of-00003.gguf"), folder.path("first.gguf"));
  CHECK(notes_on(open(folder.path("first.gguf"))) == Containing{"only shard 1 of 3"});
}

TEST_CASE("shards: a missing one is named", "[shards]") {
  const ShardedCopy indexed("sharded/model");
  std::filesystem::remove(indexed.path("model-00002-of-00002.safetensors"));
  CHECK(refusal_of_path(indexed.root()) ==
        Containing{"1 of 2 shards is missing: model-00002-of-00002.safetensors"});

  const ShardedCopy split("gguf/split");
  std::filesystem::remove(split.path("model-00001-of-00003.gguf"));
  CHECK(refusal_of_path(split.root()) == Containing{"missing: model-00001-of-00003.gguf"});
}

TEST_CASE("shards: one that is a Git LFS pointer is named", "[shards]") {
  ShardedCopy folder("sharded/model");
  folder.write("model-00002-of-00002.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  CHECK(refusal_of_path(folder.root()) ==
        Containing{"00002.safetensors: this is a Git LFS pointer"});
}

TEST_CASE("shards: one outside the index's folder is refused", "[shards]") {
  ShardedCopy folder("sharded/model");
  const std::string shard = "model-00001-of-00002.safetensors";
  const std::string own_name = std::filesystem::path(folder.root()).filename();
  CHECK(folder.refusal_of_shard_name(folder.path(shard)) == Containing{"outside"});
  CHECK(folder.refusal_of_shard_name("../" + own_name + "/" + shard) == Containing{"outside"});
  CHECK(folder.refusal_of_shard_name("a/../../" + shard) == Containing{"outside"});
}

TEST_CASE("shards: an index that names itself is not followed", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_shard_name("model.safetensors.index.json") ==
        Containing{"no shard holds it"});
}

TEST_CASE("shards: a listed tensor that none holds is refused", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_shard_name("model-00002-of-00002.safetensors") ==
        Containing{"embed.weight: the index places it in model-00002-of-00002.safetensors"});
}

TEST_CASE("shards: a tensor that two hold is refused", "[shards]") {
  ShardedCopy folder("sharded/model");
  folder.write("model-00002-of-00002.safetensors",
               read_text(folder.path("model-00001-of-00002.safetensors")));
  CHECK(refusal_of_path(folder.root()) == Containing{"embed.weight: both model-00001"});
}

TEST_CASE("shards: a cut-off index is named as such", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_index(R"({"weight_map": {"a": "b)") ==
        Containing{"the shard index is cut off"});
}

TEST_CASE("shards: an index that is not JSON is refused", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_index(R"({"weight_map": {"a": "b",, }})") ==
        Containing{"not valid JSON: parse error at line 1, column 26"});
}

TEST_CASE("shards: an entry that is no file name is refused", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_index(R"({"weight_map": {"a": 1}})") ==
        Containing{"entry 'a' is not a file name"});
}

TEST_CASE("shards: an empty index is refused", "[shards]") {
  CHECK(ShardedCopy("sharded/model").refusal_of_index(R"({"weight_map": {}})") ==
        Containing{"empty weight_map"});
}

TEST_CASE("shards: an error page in place of the index is named", "[shards]") {
  ShardedCopy folder("sharded/model");
  folder.write("model.safetensors.index.json", "<!DOCTYPE html><title>404</title>");
  CHECK(refusal_of_path(folder.root()) == Containing{"HTML page"});
}

TEST_CASE("shards: GGUF parts under each other's names are refused", "[shards]") {
  ShardedCopy folder("gguf/split");
  const std::string second = read_text(folder.path("model-00002-of-00003.gguf"));
  folder.write("model-00002-of-00003.gguf", read_text(folder.path("model-00003-of-00003.gguf")));
  folder.write("model-00003-of-00003.gguf", second);
  CHECK(refusal_of_path(folder.root()) == Containing{"named as part 2 of 3, but has split.no 2"});
}

TEST_CASE("shards: a count past the limit is refused", "[shards]") {
  TemporaryFolder folder;
  folder.write("m-00001-of-999999999999.gguf", read_text(data_path("gguf/model.gguf")));
  CHECK(refusal_of_path(folder.root()) == Containing{"limit on shards"});
}

}  // namespace tenspect::test
