// No command loses a file, takes in its own output, or leaves a stale one.

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Four alike items in `in`, a checkpoint of two shards in `model`, and a few single files.
class FilesToLose : public TemporaryFolder {
 public:
  FilesToLose() {
    for (const double number : {0, 1, 2, 3}) {
      save("in/s" + std::to_string(static_cast<int>(number)) + ".npy",
           tensor_of(DType::Float32, {2}, {number, number + 0.1}));
    }
    const Tensor matrix = arange(DType::Float32, {2, 3});
    save("model/m-00001-of-00002.safetensors", {{"a", matrix}});
    save("model/m-00002-of-00002.safetensors", {{"b", matrix}});
    write("model/m.safetensors.index.json",
          R"({"weight_map": {"a": "m-00001-of-00002.safetensors",)"
          R"( "b": "m-00002-of-00002.safetensors"}})");
    write("model/config.json", R"({"model_type": "toy"})");
    save("matrix.npy", matrix);
    write("notes.json", R"([{"x": [1], "text": "a"}, {"x": [2, 3], "text": "b"}])");
    write("remarks.json", "{\"w\": [1, 2] // tuned by hand\n}");
    write("digits.json", "[9007199254740993, 0.5]");
    write("header.bin", "HEADvalues");
    write("list.json", "matrix.npy\n");
    REQUIRE(shell("ln -s in/s1.npy soft.npy; ln in/s1.npy hard.npy; ln -s in linked; "
                  "ln -s matrix.npy picture.png; ln -s matrix.npy spec.json")
                .exit_code == 0);
  }

  [[nodiscard]] Outcome shell(const std::string& script) const { return run_shell(script, root()); }
  /// Each file's name and checksum, hidden ones too.
  [[nodiscard]] std::string contents() const {
    return shell("find . -type f -exec cksum {} + | sort -k 3").out;
  }
};

}  // namespace

TEST_CASE("no command replaces an input with less, or a file that belongs to one", "[overwrite]") {
  const FilesToLose folder;
  const std::string before = folder.contents();
  for (const std::string command : {
           "stack in -o in/s1.npy",
           "stack in/* -o ./in/../in/s3.npy",
           "stack in -o soft.npy",
           "stack in -o hard.npy",
           "stack linked --concat -o in/s0.npy",
           "stack in --pad 0 -o linked/s2.npy",
           "stack in --batch-size 2 -o 'in/s{}.npy'",
           "stack in/* matrix.npy --batch-size 1 -o 'in/s{}.npy'",
           "stack notes.json --pad 0 -o notes.json",
           "stack - --pad-to 1 --truncate -o matrix.npy < matrix.npy",
           "stack --files-from list.json -o list.json",
           "stack model::'*' -o model/m-00002-of-00002.safetensors",
           "convert in -o in/s0.npy",
           "convert digits.json -o digits.json",
           "convert remarks.json -o remarks.json",
           "reshape-plan remarks.json --to 2,1 -o remarks.json",
           "stack remarks.json -o remarks.json",
           "convert in/s1.npy --cast f16 -o hard.npy",
           "convert header.bin --raw u8 --raw-offset 4 -o header.bin",
           "convert model -o model/m-00001-of-00002.safetensors",
           "convert model -o model/m.safetensors.index.json",
           "convert model -o model/config.json",
           "convert model/m.safetensors.index.json -o model/m.safetensors.index.json",
           "convert model/m-00001-of-00002.safetensors -o model/m-00002-of-00002.safetensors",
           "reshape-plan matrix.npy --ops 'x[0]' -o matrix.npy",
           "reshape-plan model::a --to -1 -o model/m-00001-of-00002.safetensors",
           "check model --write-spec model/m.safetensors.index.json",
           "check matrix.npy --write-spec spec.json",
           "inspect matrix.npy --png picture.png",
           "diff matrix.npy matrix.npy --png picture.png",
       }) {
    CAPTURE(command);
    const Outcome outcome = folder.shell("tenspect " + command);
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{"(write to another file)"});
    REQUIRE(folder.contents() == before);
  }
}

TEST_CASE("a file among the items is replaced only if all of it is a stack of them",
          "[overwrite]") {
  FilesToLose folder;
  // The first two items, as a stack would hold them.
  const Tensor items = tensor_of(DType::Float32, {2, 2}, {0, 0.1, 1, 1.1});
  const auto is_kept = [&](const std::string& arguments) {
    const std::string before = folder.contents();
    const Outcome outcome = folder.shell("tenspect stack in " + arguments);
    const bool is_same = outcome.exit_code == 2 && folder.contents() == before;
    static_cast<void>(folder.shell("rm in/x*"));
    return is_same;
  };
  folder.save("in/x.npy", arange(DType::Float32, {4, 2}));
  CHECK(is_kept("-o in/x.npy"));
  folder.save("in/x.npy", tensor_of(DType::Float32, {3, 2}, {0, 0.1, 7, 7, 3, 3.1}));
  CHECK(is_kept("-o in/x.npy"));
  folder.save("in/x.npy", tensor_of(DType::Float32, {1, 4}, {0, 0.1, 7, 8}));
  CHECK(is_kept("--pad 0 -o in/x.npy"));
  folder.save("in/x.npz", {{"batch", items}, {"labels", arange(DType::Int8, {2})}});
  CHECK(is_kept("-o in/x.npz"));
  folder.save("in/x0.npy", items);
  folder.save("in/x1.npy", arange(DType::Float32, {2, 2}));
  CHECK(is_kept("--batch-size 2 -o 'in/x{}.npy'"));
  folder.save("in/x.bin", arange(DType::Float32, {4, 2}));
  CHECK(is_kept("-o in/x.bin"));
  // A run from before the other items came.
  folder.save("in/x.npy", items);
  CHECK_FALSE(is_kept("--shuffle 2 -o in/x.npy"));
}

TEST_CASE("an input is replaced by an output that holds all of it", "[overwrite]") {
  const FilesToLose folder;
  const Outcome outcome = folder.shell(R"(set -e
    tenspect convert matrix.npy --cast i8 -o matrix.npy
    tenspect reshape-plan matrix.npy --ops 'x.t()' -o matrix.npy
    cp matrix.npy more.npy
    tenspect stack matrix.npy more.npy --concat -o matrix.npy)");
  INFO(outcome.err);
  REQUIRE(outcome.exit_code == 0);
  CHECK(doubles_of(named(open(folder.path("matrix.npy")).tensors, "matrix")) ==
        std::vector<double>{0, 3, 1, 4, 2, 5, 0, 3, 1, 4, 2, 5});
}

TEST_CASE("a rerun replaces its own output, and never takes it in", "[overwrite]") {
  const std::string command = GENERATE(
      "stack in -o in/all.npy", "stack in/* -o in/all.npy", "stack in --concat -o in/all.npy",
      "stack in --cast f16 --axis 1 --shuffle 3 -o linked/all.npz",
      "stack in --batch-size 3 -o 'in/b{}.safetensors'",
      "stack in/* --batch-size 1 -o 'in/b{}.npy'",
      "stack in --pad-to 3 --pad-side left --shuffle 1 -o in/all.bin",
      "stack in --rows --shuffle 5 --rename batch=x -o in/all.npz", "convert in -o in/all.npz",
      "convert in/* --cast f16 -o in/all.safetensors", "convert model -o model/whole.safetensors",
      "check in --write-spec in/spec.json");
  CAPTURE(command);
  const FilesToLose folder;
  REQUIRE(folder.shell("tenspect " + command).exit_code == 0);
  const std::string first = folder.contents();
  const Outcome again = folder.shell("tenspect " + command);
  INFO(again.err);
  CHECK(again.exit_code == 0);
  CHECK(folder.contents() == first);
}

TEST_CASE("batches that would leave stale ones are refused before any is written", "[overwrite]") {
  const FilesToLose folder;
  const std::string output = GENERATE("'b{}.npy'", "'b{}0.npz'", "'{}/b.npy'");
  REQUIRE(folder.shell("mkdir 0 1 2 3; tenspect stack in --batch-size 1 -o " + output).exit_code ==
          0);
  const std::string before = folder.contents();
  const Outcome fewer = folder.shell("tenspect stack in --batch-size 2 -o " + output);
  CHECK(fewer.exit_code == 2);
  CHECK(fewer.err == Containing{"would leave 2 older files"});
  CHECK(folder.contents() == before);
}

TEST_CASE("a rerun that fails half way leaves every older batch", "[overwrite]") {
  FilesToLose folder;
  std::string lines;
  for (int item = 0; item < 100; ++item) {
    lines += R"({"x": )" + std::to_string(item == 90 ? 300 : item) + "}\n";
  }
  folder.write("many.jsonl", lines);
  // With few descriptors, finished batches wait under hidden names.
  const std::string command = GENERATE(as<std::string>{}, "", "ulimit -n 64; ") +
                              "tenspect stack many.jsonl --batch-size 1 -o 'b{}.npy' ";
  REQUIRE(folder.shell(command + "--shuffle 1").exit_code == 0);
  const std::string before = folder.contents();
  CHECK(folder.shell(command + "--cast u8").err == Containing{"cannot hold the value 300"});
  CHECK(folder.contents() == before);
  REQUIRE(folder.shell(command).exit_code == 0);
  CHECK(doubles_of(named(open(folder.path("b99.npy")).tensors, "b99")) == std::vector<double>{99});
  CHECK(lines_of(folder.contents()).size() == lines_of(before).size());
}

}  // namespace tenspect::test
