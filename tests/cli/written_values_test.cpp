// What `stack` and `convert` write is right, what it loses is counted, and their advice holds.

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

Outcome run_tool_in(const TemporaryFolder& folder, const std::string& arguments) {
  return run_shell("tenspect " + arguments, folder.root());
}

/// The flags that the first line of an error advises; empty if there are none.
std::string advised_flags(const std::string& error) {
  const std::string line = lines_of(error).at(0);
  const std::size_t at = line.rfind("(add --");
  return at == std::string::npos ? "" : line.substr(at + 4, line.size() - at - 5);
}

std::vector<double> saved_values(const TemporaryFolder& folder, const std::string& name) {
  return doubles_of(named(open(folder.path("out.safetensors")).tensors, name));
}

}  // namespace

TEST_CASE("no cast turns scaled codes into weights", "[convert]") {
  struct Scheme {
    std::string codes;
    DType dtype;
    std::string scales;
  };
  const Scheme scheme = GENERATE(Scheme{"l.weight", DType::Float8E4M3FN, "l.weight_scale"},
                                 Scheme{"l.weight", DType::Float8E5M2, "l.weight_scale_inv"},
                                 Scheme{"l.weight", DType::Int8, "l.SCB"},
                                 Scheme{"l.weight", DType::UInt8, "l.weight.absmax"},
                                 Scheme{"l.qweight", DType::Int32, "l.scales"},
                                 Scheme{"l.up_blocks", DType::UInt8, "l.up_scales"});
  TemporaryFolder folder;
  const NamedTensors::Entry codes{scheme.codes, arange(scheme.dtype, {2})};
  const NamedTensors::Entry scales{scheme.scales, arange(DType::Float32, {1})};
  folder.save("m.safetensors", {codes, scales});
  folder.save("s-00001-of-00002.safetensors", {codes});
  folder.save("s-00002-of-00002.safetensors", {scales});
  const std::string picked = "m.safetensors::" + scheme.codes;
  for (const std::string& command : std::vector<std::string>{
           "convert m.safetensors", "convert " + picked, "convert - --only " + scheme.codes,
           "convert s-00001-of-00002.safetensors", "stack m.safetensors m.safetensors",
           "stack " + picked, "reshape-plan --to -1 " + picked}) {
    CAPTURE(command, scheme.scales);
    const Outcome outcome =
        run_tool_in(folder, command + " --cast '*=f32' -o a.npz < m.safetensors");
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{"--dequantize"});
  }
  CHECK(advised_flags(run_tool_in(folder, "convert m.safetensors -o a.npz").err + "\nok").empty());
}

TEST_CASE("values without scales are cast, whatever lies beside them", "[convert]") {
  TemporaryFolder folder;
  folder.save("m.safetensors", {{"w", arange(DType::Float8E4M3FN, {2})},
                                {"image", arange(DType::UInt8, {2})},
                                {"image_scale", arange(DType::Float32, {1})}});
  CHECK(run_tool_in(folder, "convert m.safetensors --cast '*=f32' -o a.npz").exit_code == 0);
}

TEST_CASE("a cast counts what underflowed, changed or lost a fraction", "[convert][stack]") {
  TemporaryFolder folder;
  const std::vector<double> small{0, 1e-9, -1e-9, 0x1p-25, 0x1.1p-25, 1};
  folder.save("f32.npy", tensor_of(DType::Float32, {6}, small));
  folder.save("f64.npy", tensor_of(DType::Float64, {6}, small));
  folder.save("ids.npy", tensor_of(DType::Int32, {4}, {256, 257, 50257, -3}));
  const std::string command = GENERATE("convert", "stack");
  const auto count = [&](const std::string& arguments, const std::string& key) {
    return json_at(run_tool_in(folder, command + " -o a.json --json " + arguments).out, key);
  };
  CHECK(count("f32.npy --cast f16", "/underflowed") == "3");
  CHECK(count("f64.npy --cast f16", "/underflowed") == "3");
  folder.save("least.npy", tensor_of(DType::Float64, {3}, {0, 0x1p-150, 0x1.1p-150}));
  CHECK(count("least.npy --cast f32", "/underflowed") == "1");
  CHECK(count("f32.npy --cast bf16", "/underflowed") == "0");
  CHECK(count("f32.npy --cast i8", "/rounded_fractions") == "4");
  CHECK(count("ids.npy --cast bf16", "/changed_integers") == "2");
  CHECK(count("ids.npy --cast f32", "/changed_integers") == "0");
  CHECK(run_tool_in(folder, command + " f32.npy --cast f16 -o a.npy").out ==
        Containing{"3 values underflowed to zero"});
}

TEST_CASE("padding never switches a mask on", "[stack]") {
  TemporaryFolder folder;
  const auto padded = [&](const std::string& name, const std::string& on, const std::string& pad) {
    const std::string key = R"(, ")" + name + R"(": [)" + on;
    folder.write("in.jsonl",
                 R"({"ids": [4, 5])" + key + ", " + on + "]}\n" + R"({"ids": [6])" + key + "]}\n");
    REQUIRE(run_tool_in(folder, "stack in.jsonl -o out.safetensors " + pad).exit_code == 0);
    CHECK(saved_values(folder, "ids").back() == 1);
    return saved_values(folder, name).back();
  };
  CHECK(padded("attention_mask", "1", "--pad 1") == 0);
  CHECK(padded("lossMask", "1.0", "--pad '*=1'") == 0);
  CHECK(padded("valid", "true", "--pad 1") == 0);
  CHECK(padded("masked_lm_labels", "7", "--pad 1") == 1);
  CHECK(padded("padding_mask", "0", "--pad 1 --pad padding_mask=1") == 1);

  std::string unmasked;
  for (int i = 0; i < 40; ++i) {
    unmasked += "{\"mask\": [0.0]}\n";
  }
  folder.write("in.jsonl", unmasked + "{\"mask\": [0, -1e9]}\n");
  CHECK(advised_flags(run_tool_in(folder, "stack in.jsonl --pad 0").err) == " --pad mask=-inf");
}

TEST_CASE("truncation is counted over fields and batches", "[stack]") {
  TemporaryFolder folder;
  folder.write("in.json", R"([{"a": [1, 2, 3, 4], "b": [1, 2, 3]}, {"a": [1], "b": [1]},
                              {"a": [1], "b": [1, 2, 3]}])");
  const std::string command = "stack in.json --pad-to 2 --truncate --batch-size 2 --dry-run";
  CHECK(run_tool_in(folder, command).out == Containing{"truncated 2 items, which cut 4 elements"});
  const std::string report = run_tool_in(folder, command + " --json").out;
  CHECK(json_at(report, "/truncated_items") == "2");
  CHECK(json_at(report, "/truncated_elements") == "4");
}

TEST_CASE("an empty vector among boxes is an item of no rows, whatever its dtype", "[stack]") {
  TemporaryFolder folder;
  folder.save("in/0.npy", arange(DType::Float32, {0}));
  folder.save("in/1.npy", arange(DType::Int64, {1, 2}));
  REQUIRE(run_tool_in(folder, "stack in --pad -1 -o out.safetensors").exit_code == 0);
  CHECK(saved_values(folder, "batch") == std::vector<double>{-1, -1, 0, 1});
  CHECK(saved_values(folder, "batch.lengths") == std::vector<double>{0, 2, 1, 2});
}

TEST_CASE("metadata merges, names a framework, and reports its conflicts", "[convert]") {
  TemporaryFolder folder;
  folder.write("a.json", R"({"a": [1], "run": "x", "seed": "1", "format": "v2"})");
  folder.write("b.json", R"({"b": [1], "run": "y", "seed": "1", "more": "z"})");
  folder.save("c.npy", arange(DType::Int8, {1}));
  const Outcome outcome =
      run_tool_in(folder, "convert a.json b.json c.npy -o m.safetensors --json");
  CHECK(json_at(outcome.out, "/metadata_conflicts") ==
        R"([{"key":"run","kept":"a.json","dropped":"b.json"}])");
  CHECK(outcome.err == Containing{"the metadata key 'run' conflicts"});
  const std::string listing = run_tool_in(folder, "inspect m.safetensors --json").out;
  CHECK(json_string_at(listing, "/files/0/metadata/run") == "x");
  CHECK(json_string_at(listing, "/files/0/metadata/more") == "z");
  CHECK(json_string_at(listing, "/files/0/metadata/format") == "pt");
  CHECK(json_string_at(listing, "/files/0/metadata/source_format") == "v2");
}

TEST_CASE("stack's advice passes when taken, and keeps every value", "[stack]") {
  const std::vector<std::pair<DType, double>> extremes{
      {DType::UInt8, 255},       {DType::Int8, -128},        {DType::Int32, 16777217},
      {DType::UInt64, 0x1p63},   {DType::Int64, -0x1p40},    {DType::Float16, 0x1.004p0},
      {DType::BFloat16, 0x1p99}, {DType::Float64, 0x1p-999}, {DType::Bool, 1}};
  Random random(12);
  int advised_count = 0;
  for (int round = 0; round < 40; ++round) {
    TemporaryFolder folder;
    std::vector<double> firsts;
    for (const std::string name : {"0", "1", "2"}) {
      const auto [dtype, value] = extremes[random.between(0, std::ssize(extremes) - 1)];
      const std::int64_t length = random.between(1, 2);
      folder.save("in/" + name + ".safetensors",
                  {{"x", tensor_of(dtype, {length}, std::vector<double>(length, value))},
                   {"y", arange(DType::Int8, {random.between(1, 2)})}});
      firsts.push_back(value);
    }
    const std::string command = "stack in -o out.safetensors";
    const std::string flags = advised_flags(run_tool_in(folder, command).err + "\nok");
    if (flags.empty()) {
      continue;
    }
    ++advised_count;
    CAPTURE(round, flags);
    REQUIRE(run_tool_in(folder, command + flags).exit_code == 0);
    const std::vector<double> values = saved_values(folder, "x");
    for (std::size_t item = 0; item < firsts.size(); ++item) {
      CHECK(values[item * values.size() / firsts.size()] == firsts[item]);
    }
  }
  CHECK(advised_count > 30);
}

TEST_CASE("no advice is given that would hide an odd item, or fail", "[stack]") {
  const auto error_for = [](const Shape& usual, const Shape& odd) {
    TemporaryFolder folder;
    folder.save("a.npy", arange(DType::Float32, usual));
    folder.save("odd.npy", arange(DType::Float32, odd));
    std::string error = run_tool_in(folder, "stack a.npy a.npy odd.npy").err;
    CHECK(error == Containing{"odd.npy: cannot stack"});
    CHECK(advised_flags(error).empty());
    return error;
  };
  CHECK(error_for({3, 8, 8}, {1, 8, 8}) == Containing{"1 channel in place of 3"});
  CHECK(error_for({8, 9, 3}, {7, 9, 4}) == Containing{"4 channels in place of 3"});
  CHECK(error_for({2, 500}, {1, 400}) == Containing{"1 channel in place of 2"});
  CHECK(error_for({3, 8, 9}, {8, 9, 3}) == Containing{"permuted"});

  TemporaryFolder folder;
  folder.save("a.npy", tensor_of(DType::UInt64, {1}, {0x1p63}));
  folder.save("b.npy", tensor_of(DType::Int64, {1}, {-1}));
  CHECK(advised_flags(run_tool_in(folder, "stack a.npy b.npy").err).empty());
}

TEST_CASE("a field is advised away only if few items have it, and none has text there", "[stack]") {
  const auto error_for = [](const std::string& items) {
    TemporaryFolder folder;
    folder.write("in.json", "[" + items + "]");
    return run_tool_in(folder, "stack in.json").err;
  };
  const std::string plain = R"({"x": 1}, )";
  const std::string text = R"({"x": 1, "w": "n/a"}, )";
  const std::string extra = R"({"x": 1, "w": 2})";
  CHECK(error_for(plain + plain + extra) == Containing{"(add --exclude w)"});
  CHECK(advised_flags(error_for(plain + extra)).empty());
  CHECK(error_for(text + text + extra).find("--exclude") == std::string::npos);
  CHECK(error_for(text + extra) ==
        Containing{"0.w: cannot stack a bad value: it is the text \"n/a\""});
}

TEST_CASE("convert's advice mends every tensor at once, and changes no value", "[convert]") {
  TemporaryFolder folder;
  folder.save("m.safetensors", {{"a*", tensor_of(DType::BFloat16, {1}, {0x1p99})},
                                {"b", tensor_of(DType::Float64, {1}, {1e300})},
                                {"c", arange(DType::Float8E5M2, {2})}});
  const std::string command = "convert m.safetensors --rename '^=x.' -o a.npz";
  REQUIRE(
      run_tool_in(folder, command + advised_flags(run_tool_in(folder, command).err)).exit_code ==
      0);
  const TensorFile written = open(folder.path("a.npz"));
  CHECK(doubles_of(named(written.tensors, "x.a*")) == std::vector<double>{0x1p99});
  CHECK(doubles_of(named(written.tensors, "x.b")) == std::vector<double>{1e300});
}

}  // namespace tenspect::test
