#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

/// `centre + size * sin(i)`, and a little of another wave as noise.
Tensor wave(double size, double noise = 0, double centre = 0, DType dtype = DType::Float32) {
  std::vector<double> values(144);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto x = static_cast<double>(i);
    values[i] = centre + size * std::sin(x) + noise * std::cos(x * x);
  }
  return tensor_of(dtype, {12, 12}, values);
}

NamedTensors set_of(const std::vector<NamedTensors::Entry>& entries) {
  NamedTensors tensors;
  for (const NamedTensors::Entry& entry : entries) {
    tensors.register_tensor(entry.id, entry.tensor);
  }
  return tensors;
}

std::string advice_in(const DiffResult& result) {
  std::string text;
  for (const Setting& setting :
       result.advice ? result.advice->settings() : std::vector<Setting>{}) {
    text += setting.name + " ";
  }
  return text;
}

}  // namespace

TEST_CASE("the library compares a buffer with a file, and prints the cause", "[diff]") {
  TemporaryFolder folder;
  const std::string path = folder.save("ref.npz", {{"out", wave(1)}, {"other", wave(2)}});
  const std::vector<float> output = wave(3).to_vector<float>();
  const Tensor lent = Tensor::borrow(DType::Float32, Layout::contiguous({12, 12}),
                                     std::as_bytes(std::span(output)));
  const DiffResult result = diff(path + "::out", lent, {.atol = 1e-5});
  CHECK_FALSE(result);
  CHECK(std::get<Affine>(result.tensors.at(0).cause.value()).scale == 3);
  std::ostringstream printed;
  printed << result;
  CHECK(printed.str() == Containing{"out: 143 of 144 values differ in float32 [12, 12]\n"
                                    "  ACTUAL is EXPECTED * 3\n"});
  CHECK(diff(wave(3), lent));
  CHECK(diff(wave(1), wave(1, 1e-4)).text() == Containing{"would pass with atol=0.0001"});
}

TEST_CASE("a tolerance is advised only if it hides nothing in any tensor", "[diff]") {
  CHECK(advice_in(diff(wave(1), wave(1, 1e-3))) == "atol ");
  CHECK(advice_in(diff(wave(1), wave(1, 1e-3), {.max_rel_rmse = 1e-5})) == "max_rel_rmse ");
  CHECK(advice_in(diff(wave(1), wave(0, 1))).empty());
  CHECK(advice_in(diff(wave(1), wave(1.05))).empty());
  // Any values as near to 1 as these would pass.
  CHECK(advice_in(diff(wave(0.01, 0, 1), wave(0, 0.01, 1))).empty());
  // That atol would let zeros stand in for the small tensor, which is equal.
  CHECK(advice_in(diff(set_of({{"large", wave(1)}, {"small", wave(1e-4)}}),
                       set_of({{"large", wave(1, 1e-3)}, {"small", wave(1e-4)}}))) ==
        "max_rel_rmse ");
  CHECK(advice_in(diff(tensor_of(DType::Int64, {3}, {900, 20'000, 7000}),
                       tensor_of(DType::Int64, {3}, {901, 20'000, 6999})))
            .empty());
}

TEST_CASE("no tolerance is advised for clipping, for ids as floats or for lost small values",
          "[diff]") {
  Random random(1);
  std::vector<double> values(1024);
  std::generate(values.begin(), values.end(), [&] { return random.normal(); });
  const auto advice_after = [&](const auto& change) {
    std::vector<double> changed = values;
    std::transform(changed.begin(), changed.end(), changed.begin(), change);
    return advice_in(diff(tensor_of(DType::Float32, {32, 32}, values),
                          tensor_of(DType::Float32, {32, 32}, changed)));
  };
  CHECK(advice_after([&](double x) { return x + 1e-3 * random.normal(); }) == "atol ");
  CHECK(advice_after([](double x) { return std::clamp(x, -2.7, 2.7); }).empty());
  for (std::size_t i = 0; i < values.size(); i += 3) {
    values[i] *= 1e-3;
  }
  CHECK(advice_after([](double x) { return std::abs(x) < 5e-3 ? 0 : x; }).empty());
  CHECK(advice_in(diff(tensor_of(DType::Float32, {3}, {900, 20'000, 7000}),
                       tensor_of(DType::Float32, {3}, {901, 20'000, 6999})))
            .empty());
}

TEST_CASE("advice is whole: added to the command, it passes", "[diff]") {
  TemporaryFolder folder;
  folder.save("e.safetensors", {{"a.w", wave(1)}, {"b.w", wave(2)}});
  folder.save("a.safetensors", {{"net.a.w", wave(1, 0, 0, DType::Float16)}, {"net.b.w", wave(2)}});
  const std::string command = "tenspect diff e.safetensors a.safetensors --atol 1e-9 ";
  const std::string text = run_shell(command, folder.root()).out;
  const std::string advice = text.substr(text.find("would pass with ") + 16);
  CHECK(advice == Containing{R"(--rename '^net\.=' --atol 0.000)"});
  CHECK(advice == Containing{" --ignore-dtype"});
  CHECK(run_shell(command + advice, folder.root()).exit_code == 0);
  CHECK(json_at(run_shell(command + "--json", folder.root()).out, "/advice/ignore_dtype") ==
        "true");
  CHECK(run_shell(command + "--common", folder.root()).err == Containing{"with --rename '^net"});
}

TEST_CASE("nothing is advised that would still fail", "[diff]") {
  const NamedTensors expected = set_of({{"a.w", wave(1)}, {"b.w", wave(2)}});
  const DiffResult tuned = diff(expected, set_of({{"m.a.w", wave(1)}, {"m.b.w", wave(0, 2)}}));
  CHECK_FALSE(tuned.advice);
  CHECK(tuned.text() == Containing{"pairs 2 more, but 1 would still fail"});
  const DiffResult fused =
      diff(set_of({{"k_w", wave(1)}}), set_of({{"kv_w", arange(DType::Float32, {24, 12})}}));
  CHECK_FALSE(fused.advice);
  CHECK_FALSE(fused.failed_rename);
  CHECK_FALSE(diff(wave(1), wave(0, 1, 0, DType::Float16)).advice);
  CHECK_FALSE(diff(expected, set_of({{"a.w", wave(1, 1e-4)}})).advice);
}

TEST_CASE("named tensors pair only by name, or when one is picked", "[diff]") {
  TemporaryFolder folder;
  const std::string gain = folder.save("gain.npz", {{"gain", wave(0, 0, 1)}});
  const std::string variance = folder.save("variance.npz", {{"variance", wave(0, 0, 1)}});
  const DiffResult result = diff(gain, variance);
  CHECK_FALSE(result);
  // Constants are equal by chance.
  CHECK_FALSE(result.tensors.at(0).cause);
  CHECK(diff(gain + "::gain", variance + "::variance"));
  CHECK(diff(gain, variance, {.rename = {"variance=gain"}}));
  CHECK(diff(gain, folder.save("ones.npy", wave(0, 0, 1))));
}

TEST_CASE("the verdict gives the share compared, and nothing compared is no pass", "[diff]") {
  const Tensor bias = arange(DType::Float32, {16});
  const Tensor empty = arange(DType::Float32, {0});
  const DiffResult result =
      diff(set_of({{"b", bias}, {"w", wave(1)}}), set_of({{"b", bias}}), {.common = true});
  CHECK(result.coverage.expected == 0.1);
  CHECK(result.coverage.actual == 1);
  CHECK(result.text() == Containing{"1 equal; 10% of EXPECTED's elements compared, and 100% of"});
  CHECK(error_of([&] {
          static_cast<void>(diff(set_of({{"e", empty}, {"w", bias}}),
                                 set_of({{"e", empty}, {"v", bias}}), {.common = true}));
        }) == Containing{"no tensor to compare, but for empty ones"});
}

TEST_CASE("skipped numbers prevent a pass, and plain numbers are compared", "[diff]") {
  TensorFile file;
  file.tensors.register_tensor("w", wave(1));
  file.numbers.register_tensor("rate", tensor_of(DType::Float64, {}, {1}));
  TensorFile other = file;
  other.numbers.register_tensor("rate", tensor_of(DType::Int64, {}, {1}));
  other.numbers.register_tensor("only_here", tensor_of(DType::Int64, {}, {5}));
  CHECK(diff(file, other).text() == "1 tensor: 1 equal; 1 number: none differs\n");
  other.numbers.register_tensor("rate", tensor_of(DType::Float64, {}, {0.5}));
  CHECK(diff(file, other).tensors.back().name == "rate");
  CHECK_FALSE(diff(file, other));
  CHECK(diff(file, other, {.exclude = {"rate"}}));

  other = file;
  other.skipped.push_back({"run/state.xyz", "state", "an unknown format"});
  CHECK(diff(file, other).text() == Containing{"1 skipped"});
  CHECK(diff(file, other).errors.size() == 1);
  CHECK(diff(file, other, {.allow_skipped = true}));
  CHECK(diff(file, other, {.only = {"w"}}));
}

TEST_CASE("text states no dtype", "[diff]") {
  TemporaryFolder folder;
  const std::string half = folder.save("half.npy", tensor_of(DType::Float16, {2}, {1.5, 2}));
  folder.write("printed.json", "[1.5, 2]");
  folder.write("stated.json", R"({"data": [1.5, 2], "dtype": "f32"})");
  CHECK(diff(half, folder.path("printed.json")));
  CHECK(advice_in(diff(half, folder.path("stated.json"))) == "ignore_dtype ");
}

TEST_CASE("a picture never replaces an input", "[diff]") {
  TemporaryFolder folder;
  folder.save("a.npy", wave(1));
  const Outcome outcome = run_shell(
      "cp a.npy b.png && tenspect diff a.npy b.png --png ./b.png; echo $? && cmp a.npy b.png",
      folder.root());
  CHECK(outcome.out == "2\n");
  CHECK(outcome.exit_code == 0);
}

}  // namespace tenspect::test
