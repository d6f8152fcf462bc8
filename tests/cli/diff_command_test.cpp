#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr const char* kDiffReference = "data/diff/reference.safetensors";
constexpr const char* kDiffPort = "data/diff/port.npz";

/// "name:status" of each tensor, in the report's order.
std::string diff_statuses(const Outcome& outcome) {
  std::string text;
  for (std::size_t i = 0; i < json_size_at(outcome.out, "/tensors"); ++i) {
    const std::string tensor = "/tensors/" + std::to_string(i);
    text += (i == 0 ? "" : " ") + json_string_at(outcome.out, tensor + "/name") + ":" +
            json_string_at(outcome.out, tensor + "/status");
  }
  return text;
}

Tensor diff_vector(const std::vector<double>& values, DType dtype = DType::Float32) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

}  // namespace

TEST_CASE("diff names the cause of each mistake in a port, across formats", "[diff]") {
  const Outcome outcome = run_tenspect({"diff", kDiffReference, kDiffPort, "--json"});
  CHECK(outcome.exit_code == 1);
  CHECK(json_at(outcome.out, "/ok") == "false");
  CHECK(json_at(outcome.out, "/tensors/0/cause/kind") == R"("axes_permuted")");
  CHECK(json_at(outcome.out, "/tensors/0/cause/axes") == "[1,0]");
  CHECK(json_at(outcome.out, "/tensors/0/mismatches") == "56");
  CHECK(json_at(outcome.out, "/tensors/0/first_mismatch") == "[0,1]");
  CHECK(json_at(outcome.out, "/tensors/1/cause/axis") == "0");
  CHECK(json_at(outcome.out, "/tensors/1/cause/order/1") == "4");
  CHECK(json_at(outcome.out, "/tensors/2/cause") == "null");
  CHECK(json_string_at(outcome.out, "/tensors/3/cause/slice") == ":, 13:16");
  CHECK(json_string_at(outcome.out, "/tensors/5/cause/dtype") == "bfloat16");
  CHECK(json_number_at(outcome.out, "/tensors/6/cause/scale") == 1);
  CHECK(json_number_at(outcome.out, "/tensors/6/cause/shift") == 1);
}

TEST_CASE("interleaved rows are found in a Q8_0 copy under --max-rel-rmse", "[diff]") {
  const Outcome outcome =
      run_tenspect({"diff", "data/diff/attention.safetensors", "data/diff/attention_q8_0.gguf",
                    "--max-rel-rmse", "0.01", "--ignore-dtype", "--json"});
  CHECK(outcome.exit_code == 1);
  CHECK(diff_statuses(outcome) == "attn_k:dtype attn_q:values");
  CHECK(json_at(outcome.out, "/tensors/0/ok") == "true");
  CHECK(json_string_at(outcome.out, "/tensors/1/cause/kind") == "reordered");
  CHECK(json_at(outcome.out, "/tensors/1/cause/axis") == "0");
}

TEST_CASE("a status is the first that applies, and --ignore-dtype changes only the verdict",
          "[diff]") {
  TemporaryFolder folder;
  const Tensor base = diff_vector({1, 2});
  folder.save("e.safetensors", {{"t1", base},
                                {"t2", base},
                                {"t3", base},
                                {"t4", base},
                                {"t10", base},
                                {"t11", diff_vector({7, 8})}});
  folder.save("a.safetensors", {{"t1", base},
                                {"t2", diff_vector({1, 2.25})},
                                {"t3", diff_vector({1, 2}, DType::Float16)},
                                {"t4", diff_vector({1, 9}, DType::Float16)},
                                {"t10", diff_vector({1, 2, 3}, DType::Int8)},
                                {"x", diff_vector({7, 8.125})}});
  const auto run = [&](const std::string& flags) {
    return run_shell("tenspect diff e.safetensors a.safetensors --json --atol 0.25 " + flags,
                     folder.root());
  };
  const Outcome all = run("");
  CHECK(diff_statuses(all) == "t1:equal t2:close t3:dtype t4:values t10:shape t11:missing x:extra");
  CHECK(json_string_at(all.out, "/tensors/5/cause/name") == "x");
  CHECK(json_at(all.out, "/tensors/5/actual") == "null");
  CHECK(run("--only 't[123]'").exit_code == 1);
  const Outcome ignored = run("--only 't[123]' --ignore-dtype");
  CHECK(ignored.exit_code == 0);
  CHECK(diff_statuses(ignored) == "t1:equal t2:close t3:dtype");
  CHECK(diff_statuses(run("--structure --common")) ==
        "t1:equal t2:equal t3:dtype t4:dtype t10:shape");
  CHECK(diff_statuses(run("--only t11 --only x")) == "t11:missing x:extra");
  CHECK(diff_statuses(run("--only t11 --rename '^x$=t11'")) == "t11:close");
  CHECK(run("--exclude '*'").exit_code == 2);
  CHECK(run("--only t11 --common").exit_code == 2);
  CHECK(run("--only t5").err == Containing{"matches no tensor"});
  CHECK(run("--rtol -1").exit_code == 2);

  folder.write("order.txt", "\xEF\xBB\xBFt4\r\n\r\nunknown\r\nt2 \r\n");
  CHECK(diff_statuses(run("--only 't?' --order order.txt")) ==
        "t4:values t2:close t1:equal t3:dtype");
}

TEST_CASE("an unnamed tensor pairs with a single one, and a raw one takes a shape", "[diff]") {
  TemporaryFolder folder;
  const Tensor matrix = arange(DType::Float32, {2, 3});
  folder.save("first.npy", matrix);
  folder.save("dump.bin", matrix);
  folder.save("model.safetensors", {{"w", matrix}, {"b", diff_vector({1})}});
  const auto exit_code = [&](const std::string& arguments) {
    return run_shell("tenspect diff " + arguments, folder.root()).exit_code;
  };
  CHECK(exit_code("first.npy model.safetensors::w") == 0);
  CHECK(exit_code("first.npy model.safetensors --only w") == 0);
  CHECK(exit_code("first.npy dump.bin --raw f32") == 0);
  CHECK(exit_code("- first.npy --raw f32 < dump.bin") == 0);
  CHECK(exit_code("first.npy dump.bin --raw f32:6") == 1);
  CHECK(exit_code("first.npy") == 2);
}

TEST_CASE("the suggested --rename pairs names that differ by a prefix", "[diff]") {
  const auto suggestion = [](const std::vector<std::string>& expected,
                             const std::vector<std::string>& actual) {
    TemporaryFolder folder;
    const auto save = [&](const char* file, const std::vector<std::string>& names) {
      std::vector<NamedTensors::Entry> tensors;
      tensors.reserve(names.size());
      for (const std::string& name : names) {
        tensors.push_back({name, diff_vector({1})});
      }
      return folder.save(file, tensors);
    };
    std::vector<std::string> command{"diff", save("e.safetensors", expected),
                                     save("a.safetensors", actual), "--structure", "--json"};
    const std::string document = run_tenspect(command).out;
    if (json_at(document, "/suggested_rename") == "null") {
      return std::string("none");
    }
    command.insert(command.end(), {"--rename", json_string_at(document, "/suggested_rename")});
    CHECK(run_tenspect(command).exit_code == 0);
    return command.back();
  };
  CHECK(suggestion({"a.w", "b.w"}, {"module.a.w", "module.b.w"}) == R"(^module\.=)");
  CHECK(suggestion({"model.a.w", "model.b.w"}, {"a.w", "b.w"}) == "^=model.");
  CHECK(suggestion({"old.h.0", "old.h.1"}, {"cold.h.0", "cold.h.1"}) == R"(^cold\.=old.)");
  CHECK(suggestion({"model.a.w", "model.b.w", "head"}, {"a.w", "b.w", "head"}) ==
        R"(^(a|b)\b=model.\1)");
  CHECK(suggestion({"ref_1", "ref_2"}, {"out_1", "out_2"}) == "^out_=ref_");
  CHECK(suggestion({"a", "b"}, {"c", "d"}) == "none");
}

TEST_CASE("the --atol that the text gives passes, and a little less does not", "[diff]") {
  const std::string command = std::string("tenspect diff ") + kDiffReference + " " + kDiffPort;
  CHECK(run_shell(command + " | tail -1").out == "7 tensors: 5 differ, 2 equal\n");
  const std::string rounded = command + " --only mlp.weight ";
  CHECK(run_shell(rounded + "| tail -1").out == "The tensors would pass with --atol 0.00716\n");
  CHECK(run_shell(rounded + "--atol 0.00716").out == Containing{"1 tensor: 1 close"});
  CHECK(run_shell(rounded + "--atol 0.007159").exit_code == 1);
  CHECK(run_tenspect({"diff", kDiffReference, "data/diff/broken.safetensors"}).out ==
        Containing{"No tolerance would pass 1 tensor"});
}

TEST_CASE("--order may list the files of a folder of dumps", "[diff]") {
  TemporaryFolder folder;
  for (const std::string name : {"attn", "embed", "head"}) {
    folder.save("ref/" + name + ".npy", diff_vector({1}));
    folder.save("port/" + name + ".bin", diff_vector({name == "embed" ? 1.0 : 2.0}));
  }
  folder.write("order.txt", "ref/embed.npy\nhead.bin\n");
  CHECK(diff_statuses(run_shell("tenspect diff ref port --raw f32 --order order.txt --json",
                                folder.root())) == "embed:equal head:values attn:values");
}

TEST_CASE("a tensor without values is an error unless only the structure is compared", "[diff]") {
  TemporaryFolder folder;
  folder.write("meta.json", R"({"a": {"shape": [2], "dtype": "f32"}, "b": [1]})");
  folder.write("full.json", R"({"a": {"data": [1, 2], "dtype": "f32"}, "b": [2]})");
  const Outcome outcome = run_tenspect({"diff", "full.json", "meta.json", "--json"}, folder.root());
  CHECK(outcome.exit_code == 2);
  CHECK(json_string_at(outcome.out, "/errors/0/file") == "meta.json");
  CHECK(json_string_at(outcome.out, "/errors/0/name") == "a");
  CHECK(diff_statuses(outcome) == "b:values");
  CHECK(run_tenspect({"diff", "full.json", "meta.json", "--structure"}, folder.root()).exit_code ==
        0);
}

TEST_CASE("diff draws the errors of the first tensor whose values differ", "[diff]") {
  TemporaryFolder folder;
  const Outcome outcome = run_tenspect({"diff", kDiffReference, kDiffPort, "--exclude", "attn.*",
                                        "--heatmap", "--png", folder.path("errors.png")});
  CHECK(outcome.exit_code == 1);
  CHECK(outcome.out == Containing{"\n\nlogits\n"});
  CHECK(read_text(folder.path("errors.png")).substr(1, 3) == "PNG");
}

TEST_CASE("an error near the float64 maximum is a difference, not bad input", "[diff]") {
  const Outcome outcome = run_shell("tenspect diff <(echo [0.0,0.0]) <(echo [1.7976e308,1.0])");
  CHECK(outcome.exit_code == 1);
  CHECK(outcome.out == Containing{"max abs 1.798e+308"});
  CHECK(run_shell("tenspect diff a b --atol 1e999").err == Containing{"1e999"});
}

TEST_CASE("shapes differ even where one side has no values", "[diff]") {
  const Outcome outcome =
      run_shell(R"(tenspect diff --json <(echo [1,2]) <(echo '{"shape": [3]}'))");
  CHECK(outcome.exit_code == 1);
  CHECK(json_string_at(outcome.out, "/tensors/0/status") == "shape");
}

}  // namespace tenspect::test
