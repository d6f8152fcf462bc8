#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

class MappedFolder : public TemporaryFolder {
 public:
  MappedFolder() {
    save("in.safetensors", {{"l.0.gate", tensor_of(DType::Float32, {1, 2}, {1, 2})},
                            {"l.0.up", tensor_of(DType::Float32, {1, 2}, {3, 4})},
                            {"norm", tensor_of(DType::Float32, {2}, {0.5, -1})},
                            {"head", arange(DType::Float32, {3})},
                            {"ids", arange(DType::Int64, {2})}});
    write_map(
        R"json({"from": ["l.{n}.gate", "l.{n}.up"], "to": "blk.{n}.ffn", "ops": "torch.cat(x).t()"},
                 {"from": "norm", "to": "out_norm", "ops": "x + 1"},
                 {"from": "head", "to": null})json");
  }

  void write_map(const std::string& rules) {
    write("map.json", R"({"version": 1, "rules": [)" + rules + "]}");
  }

  [[nodiscard]] Outcome convert(const std::string& more) const {
    return run_shell("tenspect convert in.safetensors --map map.json " + more, root());
  }

  [[nodiscard]] NamedTensors converted(const std::string& more) const {
    REQUIRE(convert("-o out.safetensors " + more).exit_code == 0);
    return open(path("out.safetensors")).tensors;
  }
};

}  // namespace

TEST_CASE("convert applies a map, and says what it left or kept", "[convert][map]") {
  const MappedFolder folder;
  const NamedTensors tensors = folder.converted("");
  CHECK(tensors.ids() == std::vector<std::string>{"blk.0.ffn", "out_norm", "ids"});
  CHECK(doubles_of(named(tensors, "blk.0.ffn")) == std::vector<double>{1, 3, 2, 4});
  CHECK(doubles_of(named(tensors, "out_norm")) == std::vector<double>{1.5, 0});
  const std::string json = folder.convert("-o out.npz --json").out;
  CHECK(json_string_at(json, "/notes/0") == "the map leaves out 1 tensor: head");
  CHECK(json_string_at(json, "/notes/1") == "no rule of the map names or changes 1 tensor: ids");
}

TEST_CASE("globs pick by either side of a map, and casts and renames follow it", "[convert][map]") {
  const MappedFolder folder;
  using Names = std::vector<std::string>;
  CHECK(folder.converted("--only 'blk.*'").ids() == Names{"blk.0.ffn"});
  CHECK(folder.converted("--only '*.up'").ids() == Names{"blk.0.ffn"});
  CHECK(folder.converted("--exclude 'l.*' --exclude out_norm").ids() == Names{"ids"});
  const NamedTensors tensors = folder.converted("--cast 'blk.*=f16' --rename '^blk=b'");
  CHECK(named(tensors, "b.0.ffn").dtype() == DType::Float16);
  CHECK(named(tensors, "out_norm").dtype() == DType::Float32);
  for (const std::string more : {"--exclude '*.up'", "--only head", "--only nothing"}) {
    CAPTURE(more);
    CHECK(folder.convert("-o none.npz " + more).exit_code == 2);
  }
}

TEST_CASE("a map's output replaces neither the map nor an input with less", "[convert][map]") {
  MappedFolder folder;
  const std::string before = read_text(folder.path("in.safetensors"));
  CHECK(folder.convert("-o map.json").err.find("would replace this input") != std::string::npos);
  for (
      const char* rules :
      {R"({"from": "head", "to": "head", "ops": "x[:1]"})",
       R"({"from": "norm", "to": "a"}, {"from": "norm", "to": "b"}, {"from": "head", "to": null})"}) {
    folder.write_map(rules);
    CHECK(folder.convert("-o in.safetensors").err.find("would drop") != std::string::npos);
    CHECK(read_text(folder.path("in.safetensors")) == before);
  }
  folder.write_map(R"({"from": "norm", "to": "a"})");
  CHECK(folder.convert("-o in.safetensors").exit_code == 0);
}

TEST_CASE("a map's new names do not let scaled codes be cast", "[convert][map]") {
  MappedFolder folder;
  folder.save("in.safetensors", {{"fc.weight", arange(DType::Float8E4M3FN, {2, 2})},
                                 {"fc.weight_scale", arange(DType::Float32, {1})}});
  folder.write_map(R"({"from": "fc.weight", "to": "w"})");
  CHECK(folder.convert("-o out.safetensors").exit_code == 0);
  CHECK(folder.convert("-o out.safetensors --cast f32").err.find("fc.weight_scale") !=
        std::string::npos);
}

}  // namespace tenspect::test
