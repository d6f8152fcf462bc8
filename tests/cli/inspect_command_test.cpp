#include <cmath>
#include <filesystem>
#include <fstream>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

Outcome inspect_samples(const std::string& arguments) {
  return run_shell("tenspect inspect " + arguments, data_path("inspect"));
}

std::vector<std::string> inspected_names(const Outcome& outcome) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < json_size_at(outcome.out, "/tensors"); ++i) {
    names.push_back(json_string_at(outcome.out, "/tensors/" + std::to_string(i) + "/name"));
  }
  return names;
}

}  // namespace

TEST_CASE("inspect gives figures for each slice, the largest values and quantiles", "[inspect]") {
  TemporaryFolder folder;
  folder.save("m.safetensors",
              {{"bias", tensor_of(DType::Float32, {2}, {NAN, NAN})},
               {"w", tensor_of(DType::Float32, {2, 4}, {0, 3, NAN, -40, 0, 4, INFINITY, 30})}});
  const auto run = [&](const std::string& arguments) {
    return run_shell("tenspect inspect m.safetensors" + arguments, folder.root());
  };
  const Outcome all = run(" --json --per-axis 1 --top 2 --quantiles '100%, 0.5'");
  CHECK(all.exit_code == 0);
  CHECK(json_at(all.out, "/tensors/1/per_axis") ==
        R"({"axis":1,"min":[0.0,3.0,null,-40.0],"max":[0.0,4.0,null,30.0],)"
        R"("mean":[0.0,3.5,null,-5.0],"std":[0.0,0.5,null,35.0],"norm":[0.0,5.0,null,50.0],)"
        R"("nan":[0,0,1,0],"inf":[0,0,1,0],"outliers":[3],"dead":[0]})");
  CHECK(json_at(all.out, "/tensors/1/top") ==
        R"([{"index":[0,3],"value":-40.0},{"index":[1,3],"value":30.0}])");
  CHECK(json_at(all.out, "/tensors/1/quantiles") == "[30.0,1.5]");
  CHECK(json_at(all.out, "/tensors/0/per_axis") == "absent");
  CHECK(json_at(all.out, "/tensors/0/top") == "[]");
  CHECK(json_at(all.out, "/tensors/0/quantiles") == "[null,null]");
  CHECK(all.err == Containing{"there is no axis 1 in 1 tensor"});

  CHECK(json_at(run("::w --json --slice ':, ::-1' --top 1").out, "/tensors/0/top/0/index") ==
        "[0,0]");
  CHECK(run("::w --per-axis -1").out == Containing{"·▁!█"});
  CHECK(run(" --per-axis 2").err == Containing{"axis 2 is out of range"});
  CHECK(run(" --quantiles 50").err == Containing{"--quantiles: a quantile is from 0 to 1"});
  CHECK(run(" --top 0").exit_code == 2);
}

TEST_CASE("inspect --json describes a tensor, with statistics and values on request", "[inspect]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"dtype": "f32", "shape": [2, 3], "strides": [1, 2],
                             "data": [0, 1, 2, 3, 4, 5]})");
  const std::string plain = run_tenspect({"inspect", "t.json", "--json"}, folder.root()).out;
  CHECK(json_at(plain, "/ok") == "true");
  CHECK(json_at(plain, "/tensors/0/strides") == "[1,2]");
  CHECK(json_at(plain, "/tensors/0/contiguous") == "false");
  CHECK(json_at(plain, "/tensors/0/storage") == R"({"id":0,"bytes":24})");
  CHECK(json_at(plain, "/tensors/0/stats") == "absent");
  CHECK(json_at(plain, "/tensors/0/values") == "absent");
  CHECK(json_at(plain, "/totals") == R"({"tensors":1,"elements":6,"storage_bytes":24})");

  const std::string sliced =
      run_shell("tenspect inspect t.json --json --stats --values --slice '1, ::-1'", folder.root())
          .out;
  CHECK(json_at(sliced, "/tensors/0/shape") == "[2,3]");
  CHECK(json_at(sliced, "/tensors/0/values") == "[5.0,3.0,1.0]");
  CHECK(json_number_at(sliced, "/tensors/0/stats/min") == 1);
  CHECK(json_number_at(sliced, "/tensors/0/stats/mean") == 3);
}

TEST_CASE("inspect counts shared storage once, and unused bytes over the whole file", "[inspect]") {
  const std::string model = inspect_samples("'training.pt::model.*' --json").out;
  CHECK(json_at(model, "/tensors/1/storage") == json_at(model, "/tensors/2/storage"));
  CHECK(json_at(model, "/tensors/0/storage/id") != json_at(model, "/tensors/1/storage/id"));
  CHECK(json_number_at(model, "/totals/storage_bytes") == 192 + 512 + 1024);
  CHECK(json_number_at(model, "/files/0/unused_bytes") == 1008);

  const std::string tied = inspect_samples("training.pt::model.{embed,head} --json").out;
  CHECK(json_size_at(tied, "/files") == 1);
  CHECK(json_number_at(tied, "/totals/storage_bytes") == 512);
  CHECK(json_number_at(tied, "/files/0/unused_bytes") == 1008);
}

TEST_CASE("inspect sorts by name, position, size and statistics", "[inspect]") {
  const auto first_by = [](const std::string& key) {
    return inspected_names(inspect_samples("faults.safetensors --json --sort " + key)).front();
  };
  CHECK(first_by("name") == "embed.weight");
  CHECK(first_by("position") == "step");
  CHECK(first_by("SIZE") == "embed.weight");
  CHECK(first_by("min") == "h.1.fc.weight");
  CHECK(first_by("max") == "h.5.fc.weight");
  CHECK(first_by("nan") == "h.3.fc.weight");
  CHECK(first_by("zeros") == "h.1.fc.bias");
  CHECK(inspect_samples("faults.safetensors --sort colour").err == Containing{"absmax"});
}

TEST_CASE("piped, inspect gives each tensor one line of plain fields", "[inspect]") {
  CHECK(inspect_samples("faults.safetensors --stats | grep -vc '^#'").out == "14\n");
  CHECK(inspect_samples("faults.safetensors | awk '!/^#/ {sum += $4} END {print sum}'").out ==
        "561\n");
  CHECK(inspect_samples("training.pt | grep -c model.head").out == "1\n");
}

TEST_CASE("inspect reports a bad file and still shows the rest", "[inspect]") {
  const Outcome text = inspect_samples("missing.npy wave.npy faults.safetensors");
  CHECK(text.exit_code == 2);
  CHECK(text.out == Containing{"faults.safetensors::step"});
  CHECK(text.err == Containing{"missing.npy"});

  const Outcome json = inspect_samples("missing.npy wave.npy --json");
  CHECK(json.exit_code == 2);
  CHECK(json_at(json.out, "/ok") == "false");
  CHECK(json_string_at(json.out, "/errors/0/file") == "missing.npy");
  CHECK(inspected_names(json) == std::vector<std::string>{"wave"});
}

TEST_CASE("a tensor without values is listed with the reason, but cannot be shown", "[inspect]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"a": {"shape": [8], "dtype": "bf16"}, "b": [1, 2]})");
  const Outcome stats = run_shell("tenspect inspect t.json --stats --json", folder.root());
  CHECK(stats.exit_code == 0);
  CHECK(json_string_at(stats.out, "/tensors/0/state") == "not_init");
  CHECK(json_at(stats.out, "/tensors/0/stats") == "null");
  CHECK(json_at(stats.out, "/tensors/1/stats/max") == "2");
  CHECK(run_shell("tenspect inspect t.json --stats", folder.root()).out == Containing{"no values"});

  const Outcome values = run_shell("tenspect inspect t.json --values --json", folder.root());
  CHECK(values.exit_code == 2);
  CHECK(json_string_at(values.out, "/errors/0/name") == "a");
  CHECK(json_at(values.out, "/tensors/1/values") == "[1,2]");
}

TEST_CASE("inspect labels the statistics of complex tensors as magnitudes", "[inspect]") {
  TemporaryFolder folder;
  folder.save("z.npy", Tensor::from_values(DType::Complex64, {2}, std::vector<float>{3, 4, 0, 1}));
  CHECK(run_shell("tenspect inspect z.npy", folder.root()).out ==
        Containing{"magnitude  min 1, max 5"});
  CHECK(run_shell("tenspect inspect z.npy ./z.npy --stats", folder.root()).out ==
        Containing{"by magnitude"});
}

TEST_CASE("inspect --png takes one tensor, and never replaces a tensor file", "[inspect]") {
  TemporaryFolder folder;
  folder.save("a.npy", arange(DType::Float32, {2, 2}));
  const std::string before = read_text(folder.save("b.npy", arange(DType::Float32, {3})));
  CHECK(run_shell("tenspect inspect --png b.npy a.npy", folder.root()).exit_code == 2);
  CHECK(read_text(folder.path("b.npy")) == before);
  CHECK(run_shell("tenspect inspect a.npy b.npy --png x.png", folder.root()).err ==
        Containing{"FILE::NAME"});
  CHECK(run_shell("tenspect inspect a.npy --png x.png", folder.root()).exit_code == 0);
  CHECK(read_text(folder.path("x.png")).starts_with("\x89PNG"));
}

TEST_CASE("inspect --depth totals by prefix, at dots and slashes", "[inspect]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"a.x": [1, 2, 3], "/b/x": [1, 2], "/b/y": [1, 2]})");
  const std::string json =
      run_shell("tenspect inspect t.json --depth 1 --sort size --json", folder.root()).out;
  CHECK(json_at(json, "/prefixes/0") == R"({"prefix":"/b","tensors":2,"elements":4,"bytes":32})");
  CHECK(json_string_at(json, "/prefixes/1/prefix") == "a");
}

TEST_CASE("odd names stay plain text, one to a line, in every view of inspect", "[inspect]") {
  TemporaryFolder folder;
  const Tensor tensor = arange(DType::Float32, {2});
  folder.save("t.safetensors",
              {{"a\nb", tensor}, {"\x1b[31m", tensor}, {"#x", tensor}, {"a\u202e\"", tensor}});
  const std::string flags = GENERATE("", "--stats", "--depth 1");
  const std::string command = "tenspect inspect t.safetensors " + flags;
  CHECK(run_shell(command + " | grep -vc '^#'", folder.root()).out == "4\n");
  const std::string text = run_shell(command + " --values --heatmap", folder.root()).out;
  CHECK(text == Containing{R"(a\nb)"});
  CHECK(text == Containing{R"(a\u202e")"});
  CHECK(text.find('\x1b') == std::string::npos);
}

TEST_CASE("inspect refuses to spell out a huge broadcast view, and names the limit", "[inspect]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"shape": [10000, 10000], "strides": [0, 0], "data": [1.5]})");
  folder.write("u.json", R"({"shape": [10000000, 10000000], "strides": [0, 0], "data": [1.5]})");
  for (const std::string arguments :
       {"t.json --values", "t.json --values --json", "t.json --heatmap", "u.json --stats"}) {
    const Outcome outcome = run_shell("tenspect inspect " + arguments, folder.root());
    CAPTURE(arguments);
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{"limit"});
  }
  CHECK(run_shell("tenspect inspect t.json --histogram", folder.root()).out ==
        Containing{"100,000,000  100.0%"});
  CHECK(run_shell("tenspect inspect u.json", folder.root()).exit_code == 0);
}

TEST_CASE("inspect shows an empty tensor with huge other axes", "[inspect]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"shape": [1000000000000, 0, 1000], "dtype": "f32", "data": []})");
  const Outcome outcome =
      run_shell("tenspect inspect t.json --stats --values --histogram --heatmap", folder.root());
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.out.ends_with("\n[]\n"));
}

TEST_CASE("inspect --slice reads a column of a huge file", "[inspect]") {
  TemporaryFolder folder;
  constexpr std::int64_t kRowBytes = std::int64_t{1} << 36;
  const std::string path = folder.write("t.bin", "");
  std::filesystem::resize_file(path, 4 * kRowBytes);
  std::fstream(path).seekp(3 * kRowBytes - 1).put(7);
  const Outcome outcome =
      run_shell("tenspect inspect t.bin --raw uint8:4,-1 --slice ':, -1'", folder.root());
  CHECK(outcome.out.ends_with("\n[0 0 7 0]\n"));
}

TEST_CASE("one tensor that cannot be sliced or printed leaves the others shown", "[inspect]") {
  TemporaryFolder folder;
  folder.write(
      "m.json",
      R"({"a": [1, 2], "step": 5, "wide": {"shape": [4000, 4000], "strides": [0, 0], "data": [1]}})");
  const Outcome sliced =
      run_shell("tenspect inspect m.json --slice 1 --values --json", folder.root());
  CHECK(json_at(sliced.out, "/tensors/0/values") == "2");
  CHECK(json_string_at(sliced.out, "/errors/0/name") == "step");
  const Outcome whole = run_shell("tenspect inspect m.json --values --json", folder.root());
  CHECK(json_at(whole.out, "/tensors/1/values") == "5");
  CHECK(json_string_at(whole.out, "/errors/0/name") == "wide");
}

}  // namespace tenspect::test
