#include <sys/stat.h>

#include <filesystem>

#include "formats/opened_files.hpp"
#include "tenspect/check.hpp"

namespace tenspect::test {

TEST_CASE("a shard or external data that is a link to elsewhere is refused", "[links]") {
  struct Sample {
    std::string folder, entry, linked;
  };
  const Sample sample = GENERATE(
      Sample{"sharded/model", "model.safetensors.index.json", "model-00002-of-00002.safetensors"},
      Sample{"gguf/split", "model-00001-of-00003.gguf", "model-00002-of-00003.gguf"},
      Sample{"onnx/external", "model.onnx", "weights.bin"});
  const TemporaryFolder root;
  std::filesystem::copy(data_path(sample.folder), root.path("m"));
  const std::string link = root.path("m/" + sample.linked);
  std::filesystem::rename(link, root.path("private"));
  std::filesystem::create_symlink("../private", link);
  for (const std::string& operand : {root.path("m"), root.path("m/" + sample.entry)}) {
    CHECK(refusal_of_path(operand) == Containing{"leads out of the model's folder"});
  }

  std::filesystem::remove(link);
  std::filesystem::create_directory(root.path("m/.store"));
  std::filesystem::rename(root.path("private"), root.path("m/.store/blob"));
  std::filesystem::create_symlink(".store/blob", link);
  std::filesystem::create_directory_symlink("m", root.path("alias"));
  CHECK(refusal_of_path(root.path("alias/" + sample.entry)) == "no error");
}

TEST_CASE("links in a model's folder lead to no other files", "[links]") {
  TemporaryFolder root;
  root.save("m/model.safetensors", {{"w", arange(DType::Float32, {2})}});
  root.save("private/secret.npy", arange(DType::Float32, {2}));
  if (GENERATE(false, true)) {
    root.write("m/config.json", "{}");
  } else {
    std::filesystem::create_symlink("../private/secret.npy", root.path("m/config.json"));
  }
  const std::string target = GENERATE("private", "private/secret.npy");
  std::filesystem::create_symlink("../" + target, root.path("m/extra.npy"));
  const CheckResult result = check(root.path("m"), {.finite = true});
  CHECK(result.tensor_count == 1);
  CHECK(result.text() == Containing{"cannot pass while this is unread: a link that leads out"});
}

TEST_CASE("a plain folder's links are followed, each folder once", "[links]") {
  TemporaryFolder root;
  root.save("run/step9/a.npy", arange(DType::Float32, {2}));
  root.save("elsewhere/b.npy", arange(DType::Float32, {2}));
  std::filesystem::create_directory_symlink("step9", root.path("run/latest"));
  std::filesystem::create_directory_symlink("..", root.path("run/step9/loop"));
  std::filesystem::create_directory_symlink("../elsewhere", root.path("run/more"));
  CHECK(names_held_by(open(root.path("run"), {.folder_scope = FolderScope::Recursive})) ==
        "step9.a more.b");
  CHECK(check(root.path("run"), {.finite = true}));
  REQUIRE(::mkfifo(root.path("run/pipe.npy").c_str(), 0600) == 0);
  CHECK(check(root.path("run"), {.finite = true}).text() == Containing{"a pipe or a device"});
}

TEST_CASE("a model in the Hub's cache is read once, through its snapshot", "[links]") {
  TemporaryFolder root;
  const std::string cache = root.path("models--a--b");
  root.write("models--a--b/refs/main", "1234");
  root.write("models--a--b/snapshots/1234/config.json", "{}");
  std::filesystem::rename(
      root.save("models--a--b/blobs/x.safetensors", {{"w", arange(DType::Float32, {2})}}),
      cache + "/blobs/77");
  std::filesystem::create_symlink("../../blobs/77", cache + "/snapshots/1234/model.safetensors");
  for (const std::string& operand : {cache, cache + "/snapshots/1234"}) {
    CHECK(check(operand, {.finite = true}).text() == Containing{"1 tensor checked: ok"});
  }
}

}  // namespace tenspect::test
