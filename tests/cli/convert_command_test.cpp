#include <filesystem>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

class ConvertFolder : public TemporaryFolder {
 public:
  ConvertFolder() {
    NamedTensors tensors;
    tensors.register_tensor("h.0.w", tensor_of(DType::Float32, {2}, {0.5, 70000}));
    tensors.register_tensor("h.1.w", arange(DType::Float64, {2}));
    tensors.register_tensor("ids", arange(DType::Int64, {3}));
    tensors.register_tensor("mask", arange(DType::Bool, {2}));
    tenspect::save(path("m.safetensors"), tensors, {{"step", {std::string("7")}}});
  }

  [[nodiscard]] Outcome convert(const std::string& arguments) const {
    return run_shell("tenspect convert " + arguments, root());
  }

  /// "name:dtype" of each tensor that is written, or the error.
  [[nodiscard]] std::string result_of(const std::string& flags) const {
    const Outcome outcome = convert("m.safetensors -o out.safetensors " + flags);
    if (outcome.exit_code != 0) {
      return outcome.err;
    }
    std::string text;
    for (const NamedTensors::Entry& entry : open(path("out.safetensors")).tensors) {
      text += (text.empty() ? "" : " ") + entry.id + ":" + std::string(entry.tensor.dtype_name());
    }
    return text;
  }
};

}  // namespace

TEST_CASE("convert keeps values through every output format", "[base][convert]") {
  const ConvertFolder folder;
  const Outcome outcome = run_shell(R"(set -e
    tenspect convert m.safetensors -o a.npz
    tenspect convert a.npz -o b.json
    tenspect convert b.json -o c.safetensors
    tenspect diff m.safetensors c.safetensors
    tenspect convert c.safetensors::ids -o d.bin
    tenspect convert d.bin --raw i64 -o e.NPY)",
                                    folder.root());
  REQUIRE(outcome.exit_code == 0);
  CHECK(doubles_of(named(open(folder.path("e.NPY")).tensors, "e")) == std::vector<double>{0, 1, 2});
}

TEST_CASE("convert keeps metadata where there is room, and says where not", "[base][convert]") {
  const ConvertFolder folder;
  for (const std::string name : {"a.safetensors", "a.json"}) {
    CHECK(folder.convert("m.safetensors -o " + name).err.empty());
    CHECK(open(folder.path(name)).files[0].metadata.at(0).key == "step");
  }
  CHECK(folder.convert("m.safetensors -o a.npz").err == Containing{"left out 2 metadata keys"});
  const Outcome from_pytorch = run_shell("tenspect convert " + data_path("inspect/training.pt") +
                                             " -o t.safetensors >&2 && tenspect inspect --json t.*",
                                         folder.root());
  CHECK(json_string_at(from_pytorch.out, "/files/0/metadata/format") == "pt");
}

TEST_CASE("--cast touches its own kind unless a glob forces it", "[base][convert]") {
  const ConvertFolder folder;
  CHECK(folder.result_of("--cast bf16") == "h.0.w:bfloat16 h.1.w:bfloat16 ids:int64 mask:bool");
  CHECK(folder.result_of("--cast u8") == "h.0.w:float32 h.1.w:float64 ids:uint8 mask:bool");
  CHECK(folder.result_of("--cast 'h.1*=i8' --cast f32 --cast mask=u8 --cast i32") ==
        "h.0.w:float32 h.1.w:int8 ids:int32 mask:uint8");
  CHECK(folder.result_of("--only ids --cast f16") == "ids:float16");
  CHECK(folder.result_of("--cast f16") == Containing{"m.safetensors: h.0.w: cannot cast float32"});
  CHECK(folder.result_of("--cast idz=i8") == Containing{"matches no tensor (nearest: ids"});
  CHECK(folder.result_of("--cast q4_0") == Containing{"does not make them"});
  CHECK(folder.result_of("--cast '>f4'") == Containing{"only little-endian"});
  CHECK(folder.result_of("--cast int4") == Containing{"cannot hold int4 (add --cast int8)"});
  CHECK(folder.convert("m.safetensors -o a.npz --only 'h*' --cast i8").err ==
        Containing{"changed no dtype"});
}

TEST_CASE("--rename applies its rules in order, with groups", "[base][convert]") {
  const ConvertFolder folder;
  const auto result_of = [&](const std::string& flags) {
    return folder.result_of("--only 'h.*' --cast f32 " + flags);
  };
  CHECK(result_of(R"(--rename '^h\.(\d)=layer\1')") == "layer0.w:float32 layer1.w:float32");
  CHECK(result_of(R"(--rename '(\d)\.(w)=$2${1}0')") == "h.w00:float32 h.w10:float32");
  CHECK(result_of(R"(--rename '\.=/' --rename 'h/=')") == "0/w:float32 1/w:float32");
  CHECK(result_of("--rename '^=a=b.'") == "a=b.h.0.w:float32 a=b.h.1.w:float32");
  CHECK(result_of(R"(--rename '\d=n')") == Containing{"'h.0.w' and 'h.1.w' collide as 'h.n.w'"});
  CHECK(result_of("--rename '.*='") == Containing{"with no name"});
  CHECK(result_of("--rename 'h'") == Containing{"has no '='"});
  CHECK(result_of("--rename '(=x'") == Containing{"bad regular expression"});
  CHECK(result_of("--rename 'h=$1'") == Containing{"bad replacement"});
}

TEST_CASE("convert merges inputs, but never two tensors of one name", "[base][convert]") {
  ConvertFolder folder;
  folder.save("extra.npy", arange(DType::Int8, {2, 2}));
  const Outcome merged = folder.convert("extra.npy m.safetensors::ids -o all.npz --json");
  CHECK(json_at(merged.out, "") ==
        R"({"ok":true,"output":"all.npz","tensors":[)"
        R"({"name":"extra","dtype":"int8","shape":[2,2],"bytes":4},)"
        R"({"name":"ids","dtype":"int64","shape":[3],"bytes":24}],"underflowed":0,)"
        R"("changed_integers":0,"rounded_fractions":0,"metadata_conflicts":[],"skipped":[],)"
        R"("notes":["left out 2 metadata keys: a .npz file has no room for metadata"]})");
  CHECK(folder.convert("all.npz extra.npy -o twice.npz").err ==
        Containing{"extra.npy: extra: all.npz has a tensor of this name too"});
}

TEST_CASE("convert replaces an input only if none of its tensors is dropped", "[base][convert]") {
  const ConvertFolder folder;
  std::filesystem::create_symlink("m.safetensors", folder.path("link.safetensors"));
  const std::string before = read_text(folder.path("m.safetensors"));
  for (const char* arguments :
       {"m.safetensors::ids -o m.safetensors", "m.safetensors --exclude ids -o ./m.safetensors",
        "m.safetensors::ids -o link.safetensors", "-::ids -o m.safetensors < m.safetensors"}) {
    CAPTURE(arguments);
    CHECK(folder.convert(arguments).err == Containing{"replacing this input would drop"});
    CHECK((read_text(folder.path("m.safetensors")) == before));
  }
  CHECK(folder.convert("m.safetensors --cast i8 -o m.safetensors").exit_code == 0);
  const TensorFile after = open(folder.path("m.safetensors"));
  CHECK(named(after.tensors, "ids").dtype() == DType::Int8);
  CHECK(doubles_of(named(after.tensors, "h.0.w")) == std::vector<double>{0.5, 70000});
}

TEST_CASE("a conversion that fails leaves the old output and nothing else", "[base][convert]") {
  ConvertFolder folder;
  folder.save("big.npy", arange(DType::Float32, {5000}));
  const std::string name = GENERATE("old.npy", "old.npz", "old.safetensors", "old.json", "old.bin");
  folder.write(name, "old");
  const std::vector<std::string> names = folder.names();
  const auto check_fails = [&](const std::string& script, const std::string& cause) {
    const Outcome outcome = run_shell(script + " -o " + name, folder.root());
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{cause});
    CHECK(lines_of(outcome.err).size() == 1);
    CHECK(read_text(folder.path(name)) == "old");
    CHECK(folder.names() == names);
  };
  check_fails("tenspect convert big.npy --cast i8", "cannot hold the value 128");
  // A limit on file size fails a write as a full disk does.
  check_fails("ulimit -f 4; tenspect convert big.npy", name + ": cannot write");
}

TEST_CASE("convert refuses an output that cannot take the tensors", "[base][convert]") {
  const ConvertFolder folder;
  CHECK(folder.convert("m.safetensors").err == Containing{"needs an input and an output"});
  CHECK(folder.convert("m.safetensors -o a.pt").err == Containing{"use .npy, .npz, .safetensors"});
  CHECK(folder.convert("m.safetensors -o a.npy").err == Containing{"holds one tensor, not 4"});
  CHECK(folder.convert("m.safetensors -o a.bin").err == Containing{"holds one tensor, not 4"});
  CHECK(folder.convert("m.safetensors -o a.npz --exclude '*'").err == Containing{"no tensor"});
  CHECK(folder.convert(data_path("gguf/model.gguf") + " -o a.safetensors").err ==
        Containing{"(add --cast float32)"});
  CHECK(folder.names().size() == 1);
}

TEST_CASE("a tensor without values stops a conversion, unless it is to JSON", "[base][convert]") {
  ConvertFolder folder;
  folder.write("plan.json", R"({"w": [1, 2], "meta": {"shape": [8, 128], "dtype": "bf16"}})");
  const Outcome refused = folder.convert("plan.json -o a.safetensors");
  CHECK(refused.err == Containing{"plan.json: meta: cannot read the values"});
  CHECK(refused.err == Containing{"--exclude"});
  CHECK(folder.convert("plan.json -o a.json").out == "Wrote 2 tensors (16 B) to a.json\n");
}

TEST_CASE("an input with a part that is not read is not replaced", "[convert]") {
  TemporaryFolder folder;
  const std::string array = read_text(folder.save("two.npy", arange(DType::Int32, {2})));
  folder.write("two.npy", array + array);
  CHECK(run_shell("tenspect convert two.npy -o two.npy", folder.root()).exit_code == 2);
  CHECK(read_text(folder.path("two.npy")) == array + array);
}

TEST_CASE("a suggested cast spares wider tensors, and a named group is refused", "[convert]") {
  TemporaryFolder folder;
  folder.save("m.safetensors",
              {{"a", arange(DType::BFloat16, {2})}, {"b", arange(DType::Float64, {2})}});
  const std::string command = "tenspect convert m.safetensors -o m.npz";
  CHECK(run_shell(command, folder.root()).err == Containing{"(add --cast a=float32)"});
  CHECK(run_shell(command + " --rename '(?P<x>a)=${x}'", folder.root()).err ==
        Containing{"write $1"});
}

}  // namespace tenspect::test
