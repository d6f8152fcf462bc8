#include "tenspect/check.hpp"

#include <cmath>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("operands that pick names from one file are each judged alone", "[check]") {
  TemporaryFolder folder;
  const auto constant = [](double value) { return tensor_of(DType::Float32, {1}, {value}); };
  const std::string one =
      folder.save("one.safetensors", {{"a", constant(1)}, {"b", constant(2)}, {"c", constant(-1)}});
  const std::string other = folder.save("other.safetensors", {{"c", constant(3)}});
  const CheckOptions positive{.min = 0.0};
  CHECK(check_all({one + "::a", one + "::b", other + "::c"}, positive).passes());
  const CheckResult result =
      check_all({one + "::a", one + "::b", one + "::d", one + "::c"}, positive);
  CHECK(result.tensor_count == 3);
  REQUIRE(result.failures.size() == 1);
  CHECK(result.failures[0].name == "c");
  REQUIRE(result.errors.size() == 1);
  CHECK(result.errors[0].message() == Containing{"'d' matches no tensor"});
}

TEST_CASE("check takes tensors in memory, and words options as keywords", "[check]") {
  const Tensor tensor = tensor_of(DType::Float32, {2, 2}, {0, 1, NAN, 3});
  CHECK(check(tensor, {.shape = "N, N", .dtype = "f32", .contiguous = true}));
  const CheckResult result = check(tensor, {.finite = true});
  REQUIRE(result.failures.size() == 1);
  CHECK(result.failures[0].rule == CheckRule::Finite);
  CHECK(result.failures[0].index == Index{1, 0});
  CHECK(result.text() ==
        "(tensor): finite: nan at [1, 0] is not finite (1 NaN in all)\n"
        "1 tensor checked: 1 failure\n");

  NamedTensors both;
  both.register_tensor("bad", tensor);
  both.register_tensor("good", arange(DType::Int32, {3}));
  CHECK(check(both, {.max = 2.0, .exclude = {"bad"}}));
  CHECK_FALSE(check(both, {.max = 1.0, .only = {"good"}}));
  CHECK(error_of([&] { return check(both, {}); }) == Containing{"needs a rule (finite, shape"});
}

TEST_CASE("the library's check gives the command's report", "[check]") {
  const std::string path = data_path("diff/broken.safetensors");
  CHECK(check(path, {.finite = true, .min = -2.5}).text() ==
        run_tenspect({"check", path, "--finite", "--min", "-2.5"}).out);
}

TEST_CASE("check and diff do not pass over unread numbers unless told to", "[check]") {
  TemporaryFolder folder;
  folder.save("run/a.npy", arange(DType::Float32, {2}));
  folder.write("run/README.md", "A run");
  folder.write("run/sub/state.tar", "");
  const std::string command = GENERATE("tenspect check run --finite", "tenspect diff run run");
  const auto outcome = [&](const std::string& more) {
    return run_shell(command + more, folder.root());
  };
  CHECK(outcome("").exit_code == 2);
  CHECK(outcome("").err == Containing{"add --allow-skipped"});
  CHECK(outcome(" --allow-skipped").exit_code == 0);
  CHECK(outcome(" --allow-skipped").out == Containing{"may hold numbers)"});
  CHECK(json_string_at(outcome(" --json").out, "/skipped/1/path") == "run/sub/state.tar");
  for (const char* selection : {" --exclude 'sub.*'", " --exclude '*.tar'", " --only a"}) {
    CHECK(outcome(selection).exit_code == 0);
  }
  CHECK(outcome(" --only '{a,sub.state}'").exit_code == 2);
}

TEST_CASE("a failure stays a failure beside unread numbers", "[check]") {
  TemporaryFolder folder;
  folder.save("deep/er/a.npy", tensor_of(DType::Float32, {1}, {NAN}));
  folder.write("x.tar", "");
  const CheckResult result = check(folder.root(), {.finite = true});
  CHECK(result.errors.empty());
  CHECK(result.failures.at(0).name == "deep.er.a");
}

TEST_CASE("a file without tensors is an error only by itself", "[check]") {
  TensorFile schedule{.path = "schedule"};
  schedule.numbers.register_tensor("best", tensor_of(DType::Float64, {}, {INFINITY}));
  const Tensor tensor = arange(DType::Float32, {2});
  CHECK(check(schedule, {.finite = true}).text() == Containing{"there is no tensor to check"});
  CHECK(check_all({schedule, tensor}, {.finite = true}));
  schedule.numbers.register_tensor("rate", tensor_of(DType::Float32, {2}, {1, NAN}));
  CHECK(check_all({schedule, tensor}, {.finite = true}).failures.at(0).name == "rate");
}

TEST_CASE("a spec may lie in the folder that it describes", "[check]") {
  TemporaryFolder folder;
  folder.save("a.npy", arange(DType::Float32, {2}));
  const std::string spec = folder.path("rules.json");
  CHECK(check(folder.root(), {.write_spec = spec}));
  CHECK(check(folder.root(), {.finite = true, .write_spec = spec}));
  CHECK(check(folder.root(), {.spec = spec}));
  CHECK(error_of([&] { return check(folder.root(), {.spec = spec, .write_spec = spec}); }) ==
        Containing{"would replace"});
}

}  // namespace tenspect::test
