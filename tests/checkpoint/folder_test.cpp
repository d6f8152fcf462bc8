#include <filesystem>

#include "formats/opened_files.hpp"

namespace tenspect::test {
namespace {

/// Saves one tensor `w`, or an unnamed one in a format without names.
void save_in_folder(TemporaryFolder& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    folder.save(name, {{"w", arange(DType::Float32, {2})}});
  }
}

}  // namespace

TEST_CASE("a folder's files are in natural order, under their stems", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"10.npy", "2.NPY", "a.b.npy", "c.safetensors", "d.npz", ".hidden.npy"});
  const TensorFile file = open(folder.root());
  CHECK(names_held_by(file) == "2 10 a.b c.w d.w");
  CHECK(values_named(file, "c.w") == std::vector<double>{0, 1});
  CHECK(file.skipped.at(0).reason == "hidden");
}

TEST_CASE("a folder of text files alone is read", "[folder]") {
  TemporaryFolder folder;
  folder.write("a.json", "[1, 2]");
  folder.write("b.json", R"({"x": [3]})");
  folder.write("c.csv", "1,2\n3,4\n");
  CHECK(names_held_by(open(folder.root())) == "a b.x c");
}

TEST_CASE("what a folder skips is named in notes", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"a.npy", "inner/b.npy"});
  folder.write("labels.json", "[1, 2]");
  folder.write("README.md", "# 1");
  folder.write("dump.bin", std::string(64, '\xee'));
  const TensorFile file = open(folder.root());
  CHECK(names_held_by(file) == "a");
  CHECK(notes_on(file) == Containing{"labels.json: text beside binary tensor files"});
  CHECK(notes_on(file) == Containing{"dump.bin: binary data in no format that is read"});
  CHECK(notes_on(file) == Containing{"inner: subfolders are read only when recursive"});
  CHECK(file.skipped.size() == 4);
}

TEST_CASE("content decides where a folder's extensions cannot", "[folder]") {
  const std::string npy = read_text(data_path("matrix.npy"));
  TemporaryFolder folder;
  folder.write("a", npy);
  folder.write("b.dat", npy);
  folder.write("LICENSE", "Version 2");
  CHECK(names_held_by(open(folder.root())) == "a b");
  folder.write("c.npy", npy);
  folder.write("d.bin", npy);
  CHECK(names_held_by(open(folder.root())) == "c d");
}

TEST_CASE("with a raw format, a folder's unknown files are headerless", "[folder]") {
  TemporaryFolder folder;
  folder.write("0.bin", "\1\2");
  folder.write("1.raw", "\3");
  folder.write("README.md", "x");
  const TensorFile file = open(folder.root(), {.raw = RawFormat{}});
  CHECK(names_held_by(file) == "0 1");
  CHECK(values_named(file, "1") == std::vector<double>{3});
  CHECK(refusal_of_path(folder.root()) == Containing{"add raw=DTYPE"});
}

TEST_CASE("a note that many files share is given once", "[folder]") {
  TemporaryFolder folder;
  for (const char* name : {"a.gguf", "b.gguf", "c.gguf"}) {
    folder.write(name, read_text(data_path("gguf/model.gguf")));
  }
  const TensorFile file = open(folder.root());
  CHECK(file.notes.size() == 1);
  CHECK(notes_on(file) == Containing{"(as in 2 more files)"});
}

TEST_CASE("a config.json makes the weights beside it a checkpoint", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"weights.safetensors"});
  CHECK(names_held_by(open(folder.root())) == "weights.w");
  folder.write("config.json", R"({"layers": 2})");
  CHECK(names_held_by(open(folder.root())) == "w");
  folder.save("head.safetensors", {{"h", arange(DType::Float32, {1})}});
  CHECK(names_held_by(open(folder.root())) == "h w");
}

TEST_CASE("of several forms of the weights one is opened, and the others are named", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"model.safetensors", "model.fp16.safetensors"});
  for (const char* name : {"config.json", "pytorch_model.bin", "training_args.bin"}) {
    folder.write(name, "{}");
  }
  folder.write("pytorch_model.bin.index.json", R"({"weight_map": {"w": "not-downloaded.bin"}})");
  const TensorFile file = open(folder.root());
  CHECK(names_held_by(file) == "w");
  CHECK(notes_on(file) == Containing{"skipped model.fp16.safetensors: beside the model"});
}

TEST_CASE("folder: a model's settings are not taken for its weights", "[folder]") {
  TemporaryFolder folder;
  folder.write("config.json", R"({"hidden_size": 384})");
  folder.write("vocab.txt", "1\n2\n");
  CHECK(refusal_of_path(folder.root()) == Containing{"no tensor files, only config.json, vocab"});
  save_in_folder(folder, {"weights/model.safetensors"});
  CHECK(refusal_of_path(folder.root()) == Containing{"try " + folder.path("weights")});
}

TEST_CASE("folder: an empty one is refused", "[folder]") {
  CHECK(refusal_of_path(TemporaryFolder().root()) == Containing{"the folder has no tensor files"});
}

TEST_CASE("folder: two files that give one name are refused", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"a.safetensors", "a.w.npy"});
  CHECK(refusal_of_path(folder.root()) == Containing{"a.w: both a.safetensors and a.w.npy"});
}

TEST_CASE("folder: two checkpoints of equal standing are refused", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"a.safetensors", "b.safetensors"});
  folder.write("a.safetensors.index.json", R"({"weight_map": {"w": "a.safetensors"}})");
  folder.write("b.safetensors.index.json", R"({"weight_map": {"w": "b.safetensors"}})");
  CHECK(refusal_of_path(folder.root()) == Containing{"holds 2 checkpoints"});
}

TEST_CASE("folder: a damaged file or a dangling link is named, not skipped", "[folder]") {
  TemporaryFolder folder;
  save_in_folder(folder, {"a.npy"});
  std::filesystem::create_symlink("gone", folder.path("c.npy"));
  CHECK(refusal_of_path(folder.root()) == Containing{"c.npy: "});
  folder.write("b.npy", "\x93NUMPY");
  CHECK(refusal_of_path(folder.root()) == Containing{"b.npy: "});
}

TEST_CASE("a folder without an index still names a missing shard or a pointer", "[folder]") {
  TemporaryFolder folder;
  folder.save("m-00001-of-00002.safetensors", arange(DType::Int32, {2}));
  CHECK(notes_on(open(folder.root())) == Containing{"00002.safetensors: a shard that is missing"});
  folder.save("m-00002-of-00002.safetensors", arange(DType::Int32, {2}));
  CHECK(notes_on(open(folder.root())).empty());
  folder.write("b.bin", "version https://git-lfs.github.com/spec/v1\n");
  CHECK(refusal_of_path(folder.root()) == Containing{"b.bin: this is a Git LFS pointer"});
}

}  // namespace tenspect::test
