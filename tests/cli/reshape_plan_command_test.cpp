#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

Outcome reshape_plan(const std::string& arguments, const std::string& folder = {}) {
  return run_shell("tenspect reshape-plan " + arguments, folder);
}

TEST_CASE("reshape-plan prints the promised JSON", "[plan][cli]") {
  const Outcome outcome = reshape_plan(
      "--json --shape 8,12,128,64 --dtype bf16 --ops 'transpose(1, 2).reshape(8, 128, -1)'");
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.err.empty());
  CHECK(json_at(outcome.out, "/ok") == "true");
  CHECK(json_string_at(outcome.out, "/action") == "Recompute");
  CHECK(json_at(outcome.out, "/shape") == "[8,128,768]");
  CHECK(json_at(outcome.out, "/strides") == "[98304,768,1]");
  CHECK(json_at(outcome.out, "/offset") == "0");
  CHECK(json_at(outcome.out, "/bytes_copied") == "1572864");
  CHECK(json_string_at(outcome.out, "/steps/0/op") == "transpose(1, 2)");
  CHECK(json_string_at(outcome.out, "/steps/0/action") == "UpdateStrides");
  CHECK(json_at(outcome.out, "/steps/0/bytes_copied") == "0");
  CHECK(json_at(outcome.out, "/steps/1/blocking_axes") == "[[2,3]]");
  CHECK(json_at(outcome.out, "/steps/1/nearest_view") == "[8,128,12,64]");
  CHECK(json_at(outcome.out, "/steps/1/caused_by") == "0");
  CHECK(json_at(outcome.out, "/copy_free_input_strides") == "[98304,64,768,1]");
  CHECK(json_string_at(outcome.out, "/state") == "not_init");
}

TEST_CASE("reshape-plan reads a layout as people paste it", "[plan][cli]") {
  const auto input = [](const std::string& flags) {
    return json_at(reshape_plan("--json --to -1 " + flags).out, "/input");
  };
  const std::string columns = R"({"shape":[2,3],"strides":[1,2],"offset":0})";
  CHECK(input("--shape 'torch.Size([2, 3])' --strides '(1, 2)'") == columns);
  CHECK(input("--shape 2x3 --byte-strides 8,16 --dtype f64") == columns);
  CHECK(input("--let B=2 --let 'C=B + 1' --shape B,C --strides '1, C - 1'") == columns);
  CHECK(input("--shape 2,3 --strides -3,1") == R"({"shape":[2,3],"strides":[-3,1],"offset":3})");
  CHECK(input("--shape '()' --offset 5") == R"({"shape":[],"strides":[],"offset":5})");
}

TEST_CASE("--require-view exits 1 on any copy", "[plan][cli]") {
  const std::string guard = "--require-view --shape 4,6 --ops ";
  CHECK(reshape_plan(guard + "'t().reshape(2, 3, 4)'").exit_code == 0);
  CHECK(reshape_plan(guard + "'t().reshape(-1)'").exit_code == 1);
  CHECK(json_at(reshape_plan(guard + "'clone()' --json").out, "/ok") == "false");
  const Outcome aside = reshape_plan(guard + "'a, b = x.chunk(2); a = a.clone(); b.t()'");
  CHECK(aside.exit_code == 1);
  CHECK(aside.out == Containing{"clone always copies"});
  CHECK(reshape_plan(guard + "'y = x.t(); z = x.t().reshape(-1)'").exit_code == 1);
  CHECK(reshape_plan(guard + "'y = x.t(); z = x.view(24) * 2'").exit_code == 0);
}

TEST_CASE("an incomplete plan says so, and does not pass for a view", "[plan][cli]") {
  const std::string code = "--shape 4,6 --ops 'y = self.norm(x.t()); y.view(-1)'";
  const Outcome outcome = reshape_plan(code + " --json");
  CHECK(outcome.exit_code == 0);
  CHECK(json_at(outcome.out, "/complete") == "false");
  CHECK(json_at(outcome.out, "/results") == "[null]");
  CHECK(json_at(outcome.out, "/shape") == "[6,4]");
  CHECK(json_string_at(outcome.out, "/unknown/0/message") == Containing{"--let"});
  CHECK(reshape_plan(code + " --require-view").exit_code == 1);
  CHECK(reshape_plan(code + " --let 'norm=nn.LayerNorm(4)' --require-view").exit_code == 0);
}

TEST_CASE("an error after a refused view does not hide it", "[plan][cli]") {
  const Outcome outcome = reshape_plan("--json --shape 2,3 --ops 'x.t().view(-1).view(5)'");
  CHECK(outcome.exit_code == 1);
  CHECK(json_at(outcome.out, "/complete") == "false");
  CHECK(json_at(outcome.out, "/copies/0/refused") == "true");
}

TEST_CASE("a model plans from its source, and each copy has its file and line", "[plan][cli]") {
  const Outcome outcome = reshape_plan(
      "--json --code data/attention.py --ops 'Attention(64, 4)(torch.randn(2, 10, 64))'");
  CHECK(json_at(outcome.out, "/results") ==
        R"([{"shape":[2,10,64],"strides":[640,64,1],"offset":0,"dtype":"float32"}])");
  CHECK(json_size_at(outcome.out, "/copies") == 1);
  CHECK(json_string_at(outcome.out, "/copies/0/file") == "data/attention.py");
  CHECK(json_at(outcome.out, "/copies/0/line") == "18");
  CHECK(json_at(outcome.out, "/copies/0/bytes") == "5120");
  CHECK(json_at(outcome.out, "/assumed") == "[]");

  const Outcome misfit =
      reshape_plan("--code data/attention.py --ops 'Attention(64, 4)(torch.randn(2, 10, 60))'");
  CHECK(misfit.exit_code == 2);
  CHECK(misfit.err == Containing{"tenspect: data/attention.py:16:"});
  CHECK(misfit.err == Containing{"[2, 10, 60]"});
  CHECK(misfit.err == Containing{"[192, 64]"});
}

TEST_CASE("a whole model folds its layers, and puts the worst copy first", "[plan][cli]") {
  const std::string model = "--code data/attention.py --shape 8,3,224,224 --ops 'Encoder()(x)'";
  const Outcome outcome = reshape_plan(model);
  CHECK(outcome.exit_code == 1);
  CHECK(lines_of(outcome.out).size() < 60);
  CHECK(outcome.out ==
        Containing{"attention.py:18: reshape(B, N, C) copies 27.6 MiB in 12 calls."});
  CHECK(outcome.out == Containing{"comes from transpose(1, 2) on line"});
  CHECK(lines_of(reshape_plan(model + " --all").out).size() > 200);
}

TEST_CASE("the table names each op of a layer, and no weight", "[plan][cli]") {
  const Outcome outcome = reshape_plan(
      "--code data/attention.py --ops 'b = Block(8, 2)\nfor p in b.parameters(): p.data.normal_()\n"
      "b(torch.ones(2, 3, 8))'");
  CHECK(outcome.out == Containing{"gelu in self.mlp(x)"});
  CHECK(outcome.out == Containing{"torch.ones(2, 3, 8)"});
  CHECK(outcome.out.find("normal_") == std::string::npos);
  CHECK(outcome.out.find("nn.Linear") == std::string::npos);
}

TEST_CASE("code comes from standard input, and a config from JSON", "[plan][cli]") {
  TemporaryFolder folder;
  folder.write("my config.json", R"({"heads": 2, "rope": {"on": true}, "bias": null})");
  folder.write("paste.txt",
               ">>> x = torch.zeros(4, 6)\n>>> x.shape\ntorch.Size([4, 6])\n"
               ">>> x.t().reshape(config.heads if config.rope['on'] else 1, -1)\n");
  const Outcome outcome =
      reshape_plan("--json --code - --let 'config=@my config.json' < paste.txt", folder.root());
  CHECK(json_at(outcome.out, "/shape") == "[2,12]");
  CHECK(json_string_at(outcome.out, "/copies/0/file") == "-");
  CHECK(json_at(outcome.out, "/copies/0/line") == "4");
}

TEST_CASE("-o writes only what layout ops made of the input, and loses nothing", "[plan][cli]") {
  TemporaryFolder folder;
  folder.save("x.npy", arange(DType::Int16, {2, 2}));
  const auto write = [&](const std::string& code, const std::string& output = "y.npy") {
    return reshape_plan("x.npy -o " + output + " --ops '" + code + "'", folder.root());
  };
  CHECK(write("(x * 2).t()").err == Containing{"x * 2 makes new values"});
  CHECK(write("y = x.t(); x += 1; y").err == Containing{"writes in place"});
  for (const std::string change :
       {"nn.init.normal_(x)", "nn.init.zeros_(x)", "x[int(x.sum())] = 0"}) {
    CHECK(write(change + "; x.t()").err == Containing{"only layout ops are carried out"});
  }
  CHECK(write("self.out(x.t())").err == Containing{"the result is not known"});
  CHECK(write("x[0]", "x.npy").exit_code == 2);
  CHECK(folder.names() == std::vector<std::string>{"x.npy"});
  folder.write("c.json", R"({"n": 4})");
  CHECK(write("x.view(c.n)", "c.json --let c=@c.json").exit_code == 2);
  CHECK(read_text(folder.path("c.json")) == R"({"n": 4})");
  CHECK(write("x.t()", "x.npy").exit_code == 0);
  CHECK(write("x.view(torch.int32).t()").exit_code == 0);
  CHECK(doubles_of(named(open(folder.path("y.npy")).tensors, "y")) ==
        std::vector<double>{2 << 16, 1 + (3 << 16)});
}

TEST_CASE("a refused view exits 1, plans the rest and writes nothing", "[plan][cli]") {
  TemporaryFolder folder;
  folder.save("x.npy", arange(DType::Float32, {2, 3}));
  const Outcome outcome =
      reshape_plan("x.npy --json --ops 't().view(-1)[2:]' -o y.npy", folder.root());
  CHECK(outcome.exit_code == 1);
  CHECK(json_at(outcome.out, "/steps/1/refused") == "true");
  CHECK(json_at(outcome.out, "/shape") == "[4]");
  CHECK(folder.names() == std::vector<std::string>{"x.npy"});
}

TEST_CASE("reshape-plan -o writes the result of the chain", "[plan][cli]") {
  const std::string output = GENERATE(as<std::string>{}, "y.npy", "y.safetensors", "y.json");
  TemporaryFolder folder;
  folder.save("x.npy", arange(DType::Int16, {2, 3}));
  const Outcome outcome =
      reshape_plan("x.npy --ops 't().reshape(2, 3).flip(1).t()[1:]' -o " + output, folder.root());
  CHECK(outcome.out == Containing{"Wrote " + output + ": int16 [2, 2]."});
  const Outcome written = run_tenspect({"inspect", "--json", "--values", output}, folder.root());
  CHECK(json_at(written.out, "/tensors/0/values") == "[[3,2],[0,4]]");
}

TEST_CASE("reshape-plan writes a quantised tensor through --cast", "[plan][cli]") {
  const TemporaryFolder folder;
  const std::string blocks = data_path("gguf/blocks.gguf");
  const auto write = [&](const std::string& name, const std::string& path) {
    return run_tenspect({"reshape-plan", blocks + "::" + name, "--ops", "t().reshape(-1)[5:]",
                         "--cast", "f32", "-o", folder.path(path)});
  };
  CHECK(write("q4_k", "a.npy").out == Containing{"a.npy: float32 [763]."});
  CHECK(write("q4_k.values", "b.npy").exit_code == 0);
  CHECK(read_text(folder.path("a.npy")) == read_text(folder.path("b.npy")));
}

TEST_CASE("reshape-plan counts what its cast loses", "[plan][cli]") {
  TemporaryFolder folder;
  const std::string tiny = folder.save("w.npy", {{"w", tensor_of(DType::Float32, {2}, {1e-9, 1})}});
  CHECK(run_tenspect(
            {"reshape-plan", tiny, "--to", "2,1", "--cast", "f16", "-o", folder.path("a.npy")})
            .out == Containing{"1 value underflowed to zero"});
}

TEST_CASE("reshape-plan plans a tensor without data, and will not write it", "[plan][cli]") {
  TemporaryFolder folder;
  folder.write("m.json", R"({"shape": [2, 3], "dtype": "bf16", "location": "device"})");
  CHECK(json_string_at(reshape_plan("m.json --to 6 --json", folder.root()).out, "/location") ==
        "device");
  const Outcome outcome = reshape_plan("m.json --to 6 -o y.npy", folder.root());
  CHECK(outcome.exit_code == 2);
  CHECK(outcome.err == Containing{"no data"});
}

TEST_CASE("--draw shows the storage element that each position reads", "[plan][cli]") {
  CHECK(
      reshape_plan("--shape 2,3 --ops 't().reshape(2, 3)' --draw").out ==
      Containing{"before [2, 3]\n  0 1 2\n  3 4 5\n\nafter, as a copy [2, 3]\n  0 3 1\n  4 2 5\n"});
  const std::string large = "--shape 1000,1000 --ops '[1, :2]' --draw";
  CHECK(reshape_plan(large).out == Containing{"too large to draw"});
  CHECK(json_at(reshape_plan(large + " --json").out, "/drawing") ==
        R"({"before":null,"after":[1000,1001]})");
}

TEST_CASE("NumPy's rules show strides in bytes too", "[plan][cli]") {
  CHECK(reshape_plan("--rules numpy --shape 2,3 --dtype f64 --ops T").out == Containing{"[8, 24]"});
  const Outcome huge = reshape_plan("--rules NumPy --shape 2,2 --strides '2**62,1' --ops T --json");
  CHECK(huge.exit_code == 0);
  CHECK(json_at(huge.out, "/byte_strides") == "absent");
}

TEST_CASE("reshape-plan refuses bad usage with its cause", "[plan][cli]") {
  const auto error = [](const std::string& arguments) {
    const Outcome outcome = reshape_plan("--json " + arguments);
    CHECK(outcome.exit_code == 2);
    return json_string_at(outcome.out, "/errors/0/message");
  };
  CHECK(error("--shape 2,3") == Containing{"either --to SHAPE or --ops CODE"});
  CHECK(error("--to 6") == Containing{"either a file or --shape"});
  CHECK(error("--shape 2,3 --to 5") == Containing{"6"});
  CHECK(error("--shape 2,3 --to 6 -o y.npy") == Containing{"-o needs values"});
  CHECK(error("--shape 2,3 --to 6 --cast f16") == Containing{"add -o FILE"});
  CHECK(error("--shape 2,3 --strides 1 --to 6") == Containing{"one for each axis"});
  CHECK(error("--shape 2,3 --byte-strides 12,4 --to 6") == Containing{"needs --dtype"});
  CHECK(error("--shape 2,3 --byte-strides 6,2 --dtype f32 --to 6") == Containing{"whole number"});
  CHECK(error("--shape B,3 --to 6") == Containing{"--shape, column 1: unknown name 'B'"});
  CHECK(error("--shape 2,3 --to 6 --rules jax") == Containing{"torch, numpy, burn"});
  CHECK(error("data/matrix.npy --strides 1,2 --to 6") == Containing{"goes with --shape"});
  CHECK(error("data/model.safetensors --to -1") == Containing{"pick one"});
}

TEST_CASE("a copy is explained where contiguous() makes it, or another tensor", "[plan][cli]") {
  CHECK(reshape_plan("--shape 2,3 --ops 't().contiguous().view(6)'").out ==
        Containing{"Nearest view: [3, 2]."});
  CHECK(json_string_at(
            reshape_plan("--json --shape 4 --ops 'a, b = x.chunk(2); a = a.clone(); b[1:]'").out,
            "/side_copy") == "clone()");
  CHECK(reshape_plan("--shape 1,000,000 --to -1").err == Containing{"thousands separators"});
}

TEST_CASE("a long chain of copies that do not compose is carried out", "[plan][cli]") {
  TemporaryFolder folder;
  folder.save("x.npy", arange(DType::Float32, {35, 33}));
  std::string code = "x";
  std::vector<double> wanted = doubles_of(arange(DType::Float32, {35, 33}));
  for (int round = 0; round < 60; ++round) {
    code += ".t().reshape(35, 33)";
    const std::vector<double> before = wanted;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      wanted[i] = before[i % 35 * 33 + i / 35];
    }
  }
  wanted.erase(wanted.begin());
  REQUIRE(reshape_plan("x.npy -o y.npy --ops '" + code + ".reshape(-1)[1:]'", folder.root())
              .exit_code == 0);
  CHECK(doubles_of(named(open(folder.path("y.npy")).tensors, "y")) == wanted);
}

}  // namespace
}  // namespace tenspect::test
