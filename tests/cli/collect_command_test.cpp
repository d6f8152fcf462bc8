#include <fmt/format.h>

#include <limits>
#include <random>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

using Entries = std::vector<NamedTensors::Entry>;

/// Six tensors of unlike sizes. Each value is multiplied by `1 + noise * N(0, 1)`.
Entries model_for_parts(const std::string& prefix = "", double noise = 0) {
  std::mt19937 weights(1);
  std::mt19937 errors(2);
  std::normal_distribution<double> weight;
  std::normal_distribution<double> error;
  Entries tensors;
  for (const std::int64_t rows : {3, 40, 11, 10, 20, 7}) {
    std::vector<double> values(rows * 8);
    for (double& value : values) {
      value = weight(weights) * (1 + noise * error(errors));
    }
    tensors.push_back({fmt::format("{}layer{}.w{}", prefix, rows % 3, rows),
                       tensor_of(DType::Float32, {rows, 8}, values)});
  }
  return tensors;
}

void save_models_for_parts(TemporaryFolder& folder) {
  const Entries model = model_for_parts();
  folder.save("a.safetensors", model);
  folder.save("noisy.safetensors", model_for_parts("", 1e-5));
  folder.save("prefixed.safetensors", model_for_parts("module.", 1e-5));
  Entries changed = model;
  changed[2] = model_for_parts("", 1e-5)[2];
  const Entries model_with_one_noisy = changed;
  folder.save("one_noisy.safetensors", changed);
  changed[5].tensor = changed[5].tensor.cast(DType::BFloat16);
  folder.save("rounded.safetensors", changed);
  changed[0].id = "moved";
  changed[3].tensor = tensor_of(DType::Float32, {2}, {1, std::numeric_limits<double>::quiet_NaN()});
  folder.save("broken.safetensors", changed);
  folder.save("unread/model.safetensors", model);
  folder.save("unread_noisy/model.safetensors", model_with_one_noisy);
  for (const char* dump : {"unread/dump.bin", "unread_noisy/dump.bin"}) {
    folder.write(dump, std::string(64, '\1'));
  }
  folder.save("fewer.safetensors", Entries(model.begin(), model.end() - 2));
  // No decoder knows this dtype, so each tensor is an error of its own.
  const std::string header =
      R"({"z":{"dtype":"F9","shape":[3],"data_offsets":[0,3]},"a":{"dtype":"F9","shape":[5],"data_offsets":[3,8]}})";
  for (const char* name : {"odd.safetensors", "also_odd.safetensors"}) {
    folder.write(name,
                 static_cast<char>(header.size()) + std::string(7, '\0') + header + "12345678");
  }
  folder.write("order.txt", "z\na\n");
  folder.write("items.jsonl", "{\"x\": [1]}\n{\"x\": [2]}\n{\"x\": [5]}\n{\"x\": [3]}\n");
  folder.write("counters.json", R"({"a": [1152921504606846977], "b": [1152921504606846978, 0]})");
  folder.write("join.json", R"({"version": 1, "rules": [
    {"from": ["layer0.w3", "layer1.w7"], "to": "layer1.w10", "ops": "torch.cat(x) * 2"},
    {"from": "layer1.w10", "to": null}]})");
}

std::string parts_script(const std::string& command, int count) {
  return fmt::format(
      "rm -f p*.json; for i in $(seq 0 {}); do tenspect {} --json --part $i/{} > p$i.json; done "
      "2>/dev/null; ",
      count - 1, command, count);
}

}  // namespace

TEST_CASE("collected parts equal the whole run", "[collect]") {
  struct Run {
    std::string command;
    int exit_code;
    bool has_advice = false;
  };
  const Run run = GENERATE(values<Run>({
      {"inspect a.safetensors broken.safetensors --stats --depth 1", 0},
      {"inspect broken.safetensors --stats --sort max --values", 0},
      {"inspect a.safetensors --sort min --depth 2", 0},
      {"inspect counters.json --sort max", 0},
      {"inspect a.safetensors absent.npy --sort size", 2},
      {"inspect odd.safetensors absent.npy also_odd.safetensors --values", 2},
      {"check odd.safetensors absent.npy also_odd.safetensors --finite", 2},
      {"diff odd.safetensors also_odd.safetensors --order order.txt", 2},
      {"check a.safetensors --finite", 0},
      {"check broken.safetensors a.safetensors --finite --max 2 --shape N,8", 1},
      {"check items.jsonl --max 4", 1},
      {"check unread --finite", 2},
      {"check unread --shape '40,*'", 1},
      {"diff a.safetensors a.safetensors", 0},
      {"diff a.safetensors absent.npy", 2},
      {"diff a.safetensors noisy.safetensors --depth 1", 1, true},
      {"diff a.safetensors one_noisy.safetensors --rtol 1e-7", 1, true},
      {"diff a.safetensors prefixed.safetensors", 1, true},
      {"diff a.safetensors rounded.safetensors --only '*.w7' --only '*.w40'", 1, true},
      {"diff a.safetensors broken.safetensors", 1},
      {"diff a.safetensors fewer.safetensors --common --min-coverage 0.5", 0},
      {"diff a.safetensors fewer.safetensors --common --min-coverage 0.9", 1},
      {"diff a.safetensors prefixed.safetensors --common", 2},
      {"diff a.safetensors prefixed.safetensors --common --min-coverage 0.5", 1, true},
      {"diff a.safetensors one_noisy.safetensors --expect-changed '*.w11'", 0},
      {"diff a.safetensors a.safetensors --map join.json", 1},
      {"diff unread unread", 2},
      {"diff unread unread_noisy", 1},
  }));
  CAPTURE(run.command);
  TemporaryFolder folder;
  save_models_for_parts(folder);
  const Outcome whole = run_shell("tenspect " + run.command + " --json", folder.root());
  REQUIRE(whole.exit_code == run.exit_code);
  CHECK(json_at(whole.out, "/advice").starts_with("{") == run.has_advice);
  for (const int count : {3, 8}) {
    const Outcome collected =
        run_shell(parts_script(run.command, count) + "tenspect collect $(ls -r p*.json) --json",
                  folder.root());
    CHECK(collected.exit_code == whole.exit_code);
    CHECK(json_at(collected.out, "") == json_at(whole.out, ""));
  }
}

TEST_CASE("collect's text has the modules and the advice", "[collect]") {
  TemporaryFolder folder;
  save_models_for_parts(folder);
  const std::string command = "diff a.safetensors noisy.safetensors --depth 1";
  const std::string whole = run_shell("tenspect " + command, folder.root()).out;
  const std::string collected =
      run_shell(parts_script(command, 2) + "tenspect collect p*.json", folder.root()).out;
  CHECK(collected == Containing{"changed  rel_change\nlayer0 "});
  CHECK(collected == Containing{whole.substr(whole.find("The tensors would pass with --"))});
}

TEST_CASE("parts are balanced by bytes, and an empty one passes", "[collect]") {
  TemporaryFolder folder;
  save_models_for_parts(folder);
  std::vector<double> rows;
  for (const char* part : {"0/2", "1/2"}) {
    const Outcome share =
        run_tenspect({"inspect", "a.safetensors", "--part", part, "--json"}, folder.root());
    rows.push_back(json_number_at(share.out, "/totals/elements") / 8);
  }
  CHECK(rows == std::vector<double>{47, 44});
  for (const char* command : {"inspect broken.safetensors --stats", "check unread --max -9",
                              "diff a.safetensors broken.safetensors"}) {
    CHECK(run_shell(fmt::format("tenspect {} --part 99/9999999999", command), folder.root())
              .exit_code == 0);
  }
}

TEST_CASE("collect takes only all the parts of one run", "[collect]") {
  TemporaryFolder folder;
  save_models_for_parts(folder);
  const auto refusal = [&](const std::string& then) {
    const Outcome outcome = run_shell(
        "cp a.safetensors m.safetensors; " + parts_script("check m.safetensors --finite", 3) + then,
        folder.root());
    CHECK(outcome.exit_code == 2);
    return outcome.err;
  };
  const auto redone = [](const std::string& arguments) {
    return "tenspect check " + arguments + " --json > p1.json; tenspect collect p*.json";
  };
  CHECK(refusal("tenspect collect p0.json p2.json") == Containing{"part 1/3 is missing"});
  CHECK(refusal("tenspect collect p*.json p1.json") == Containing{"part 1/3 is repeated"});
  CHECK(refusal(redone("m.safetensors --finite --part 1/4")) == Containing{"another run"});
  CHECK(refusal(redone("m.safetensors --min -9 --part 1/3")) == Containing{"another run"});
  CHECK(refusal(redone("a.safetensors --finite --part 1/3")) == Containing{"another run"});
  CHECK(refusal("cp noisy.safetensors m.safetensors; " +
                redone("m.safetensors --finite --part 1/3")) == Containing{"another run"});
  CHECK(refusal(redone("m.safetensors --finite")) == Containing{"not the report of a part"});
  CHECK(refusal(": > p2.json; tenspect collect p*.json") == Containing{"did not finish"});
  CHECK(refusal("truncate -s 40 p2.json; tenspect collect p*.json") == Containing{"cut off"});
  CHECK(refusal("tenspect inspect m.safetensors --part 3/3") == Containing{"from 0/3 to 2/3"});
  CHECK(refusal("tenspect diff m.safetensors m.safetensors --table --part 0/3") ==
        Containing{"--table needs all the tensors"});
}

}  // namespace tenspect::test
