#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/named_tensors.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

using Activations = std::vector<double>;
/// Changes the output of one layer.
using PlantedBug = std::function<void(Activations&)>;

constexpr std::int64_t kToyWidth = 32;
constexpr std::int64_t kToyTokens = 8;
constexpr int kToyLayers = 12;

/// The outputs of a residual network, `x += tanh(x W) / 2`, each rounded to `dtype`.
NamedTensors toy_run(DType dtype, int faulty_layer = -1, const PlantedBug& bug = {}) {
  Random random(5);
  const auto drawn = [&](std::int64_t count) {
    Activations values(count);
    std::ranges::generate(values, [&] { return random.normal(); });
    return doubles_of(tensor_of(dtype, {count}, values));
  };
  NamedTensors outputs;
  Activations x = drawn(kToyTokens * kToyWidth);
  for (int layer = 0; layer < kToyLayers; ++layer) {
    const Activations weight = drawn(kToyWidth * kToyWidth);
    Activations next = x;
    for (std::int64_t i = 0; i < std::ssize(x); ++i) {
      double sum = 0;
      for (std::int64_t k = 0; k < kToyWidth; ++k) {
        sum += x[i - i % kToyWidth + k] * weight[k * kToyWidth + i % kToyWidth];
      }
      next[i] += std::tanh(sum / std::sqrt(kToyWidth)) / 2;
    }
    if (layer == faulty_layer) {
      bug(next);
    }
    const Tensor output = tensor_of(dtype, {kToyTokens, kToyWidth}, next);
    outputs.register_tensor(fmt::format("h.{}", layer), output);
    x = doubles_of(output);
  }
  return outputs;
}

PlantedBug scaled_by(double scale) {
  return [=](Activations& x) { std::ranges::for_each(x, [&](double& value) { value *= scale; }); };
}

std::string divergence_in(const NamedTensors& expected, const NamedTensors& actual) {
  return diff(expected, actual, {.table = true}).run.value().first_divergence.value_or("none");
}

/// Float32 ones under `names`, each off by its entry of `errors`.
NamedTensors ones_off_by(const std::vector<std::string>& names, std::vector<double> errors = {}) {
  errors.resize(names.size());
  NamedTensors tensors;
  for (std::size_t i = 0; i < names.size(); ++i) {
    tensors.register_tensor(names[i],
                            tensor_of(DType::Float32, {2}, {1 + errors[i], 1 - errors[i]}));
  }
  return tensors;
}

std::vector<std::string> reported_names(const DiffResult& result) {
  std::vector<std::string> names;
  for (const TensorDiff& pair : result.tensors) {
    names.push_back(pair.name);
  }
  return names;
}

}  // namespace

TEST_CASE("sorted names are in the order run if the file says so", "[diff]") {
  const Tensor output = arange(DType::Float32, {2});
  TemporaryFolder folder;
  const std::string path = folder.root() + "/run.safetensors";
  save(path, tensors_named({{"attn", output}, {"embed", output}}),
       {{"order", {std::string("run")}}});
  const DiffResult result = diff(path, path, {.table = true});
  CHECK(result.run.value().order == RunOrder::Saved);
  CHECK(result.tensors.at(0).name == "attn");
}

TEST_CASE("a clean port only drifts, and a bug is put in its layer", "[diff][table]") {
  const auto [dtype, scale] = GENERATE(table<DType, double>(
      {{DType::BFloat16, 1.08}, {DType::Float16, 1.01}, {DType::Float32, 1.0001}}));
  CAPTURE(dtype);
  const NamedTensors reference = toy_run(DType::Float64);
  CHECK(divergence_in(reference, toy_run(dtype)) == "none");
  const PlantedBug new_nan = [](Activations& x) { x[3] = std::nan(""); };
  for (const int layer : {1, 6, 11}) {
    const std::string name = fmt::format("h.{}", layer);
    CHECK(divergence_in(reference, toy_run(dtype, layer, scaled_by(scale))) == name);
    CHECK(divergence_in(reference, toy_run(dtype, layer, new_nan)) == name);
  }
  CHECK(divergence_in(reference, toy_run(dtype, 0, scaled_by(1.1))) == "h.0");
}

TEST_CASE("bfloat16 values that were widened keep their precision", "[diff][table]") {
  NamedTensors reference = toy_run(DType::Float32);
  NamedTensors widened;
  for (const auto& [name, tensor] : toy_run(DType::BFloat16)) {
    widened.register_tensor(name,
                            name == "h.0" ? named(reference, name) : tensor.cast(DType::Float32));
  }
  CHECK(divergence_in(reference, widened) == "none");
  CHECK(divergence_in(widened, reference) == "none");
}

TEST_CASE("an error that grows steadily is no jump, however large", "[diff][table]") {
  const std::vector<std::string> names{"f", "e", "d", "c", "b", "a"};
  const NamedTensors ones = ones_off_by(names);
  CHECK(divergence_in(ones, ones_off_by(names, {0.004, 0.008, 0.016, 0.03, 0.06, 0.12})) == "none");
  CHECK(divergence_in(ones, ones_off_by(names, {1e-4, 2e-4, 1e-5, 3e-4, 5e-3, 0.5})) == "b");
  CHECK(divergence_in(ones, ones_off_by(names, {0, 0, 1e-6, 2e-6, 0, 3e-6})) == "none");
  CHECK(divergence_in(ones, ones_off_by(names, {0, 0, 1e-4, 2e-4, 0, 3e-4})) == "d");
}

TEST_CASE("masks, ids, shapes and lone values in a run", "[diff][table]") {
  const auto after_drift = [](const Tensor& expected, const Tensor& actual, double drift = 1e-3) {
    NamedTensors reference = ones_off_by({"h.0"});
    NamedTensors port = ones_off_by({"h.0"}, {drift});
    reference.register_tensor("h.1", expected);
    port.register_tensor("h.1", actual);
    return divergence_in(reference, port);
  };
  const auto floats = [](const Activations& values) {
    return tensor_of(DType::Float32, {std::ssize(values)}, values);
  };
  constexpr double kFill = -std::numeric_limits<double>::infinity();
  CHECK(after_drift(floats({1, -1e9}), floats({1, kFill})) == "none");
  CHECK(after_drift(floats({1, -1e9}), floats({2, -1e9})) == "h.1");
  CHECK(after_drift(floats({1, 2}), floats({1, 2, 3})) == "h.1");
  const Tensor ids = tensor_of(DType::Int64, {2}, {5, 50'000});
  const Tensor other_ids = tensor_of(DType::Int64, {2}, {6, 50'000});
  CHECK(after_drift(ids, other_ids) == "none");
  CHECK(after_drift(ids, other_ids, 0) == "h.1");
  Activations many(4096, 1);
  const Tensor ones = floats(many);
  many[7] = 0;
  CHECK(after_drift(ones, floats(many)) == "h.1");
}

TEST_CASE("the order run is inferred from names that were saved sorted", "[diff][table]") {
  using Names = std::vector<std::string>;
  const Names run = GENERATE(
      Names{"model.embed_tokens", "model.layers.2.input_layernorm",
            "model.layers.2.self_attn.q_proj", "model.layers.2.self_attn.o_proj",
            "model.layers.2.self_attn", "model.layers.2.mlp.act_fn", "model.layers.2.mlp.down_proj",
            "model.layers.2", "model.layers.10", "model.norm", "lm_head"},
      Names{"wte", "h.0.ln_1", "h.0.attn", "h.0.ln_2", "h.0.mlp.c_fc", "h.0.mlp.act", "h.0",
            "ln_f"},
      Names{"inp_embd", "attn_norm-0", "Qcur-0", "ffn_out-0", "l_out-0", "attn_norm-1",
            "result_output"},
      Names{"shared", "encoder.block.1", "encoder.final_layer_norm", "decoder.block.0"},
      Names{"0_logits", "1_embed", "10_attn"});
  Names sorted = run;
  std::ranges::sort(sorted);
  const DiffResult result = diff(ones_off_by(sorted), ones_off_by(run), {.table = true});
  CHECK(reported_names(result) == run);
  CHECK(result.run.value().order == RunOrder::Inferred);
}

TEST_CASE("sorting the table leaves the first divergence where it is", "[diff][table]") {
  using Names = std::vector<std::string>;
  const Names names{"z", "x10", "x2"};
  const NamedTensors port = ones_off_by(names, {0, 0.1, 0.9});
  for (const auto& [sort, order] : {std::pair(DiffSort::Position, names),
                                    {DiffSort::Name, {"x2", "x10", "z"}},
                                    {DiffSort::Error, {"x2", "x10", "z"}}}) {
    const DiffResult result = diff(ones_off_by(names), port, {.sort = sort});
    CHECK(reported_names(result) == order);
    CHECK(result.run.value().first_divergence == "x10");
  }
  const DiffResult given = diff(ones_off_by(names), port, {.order = {"x2"}, .table = true});
  CHECK(given.run.value().first_divergence == "x2");
}

TEST_CASE("diff --table as text, JSON and a picture", "[diff][table]") {
  TemporaryFolder folder;
  save(folder.path("a.npz"), toy_run(DType::Float32));
  save(folder.path("b.safetensors"), toy_run(DType::BFloat16, 10, scaled_by(2)));
  const auto run = [&](const std::string& more) {
    return run_shell("tenspect diff a.npz b.safetensors --table " + more, folder.root());
  };
  const Outcome text = run("--png bars.png");
  CHECK(text.exit_code == 1);
  CHECK(lines_of(text.out).at(11).starts_with("h.10 "));
  CHECK(lines_of(text.out).at(13).starts_with("First divergence: h.10, where rel mae jumps"));
  CHECK(read_text(folder.path("bars.png")).starts_with("\x89PNG"));
  const std::string json = run("--json").out;
  CHECK(json_string_at(json, "/first_divergence") == "h.10");
  CHECK(json_number_at(json, "/tensors/10/rel_mae") == Approx(1).epsilon(0.01));
  CHECK(json_at(run("--json --only 'h.?'").out, "/first_divergence") == "null");
  CHECK(run_shell("cp a.npz a.png && tenspect diff a.png a.npz --table --png a.png", folder.root())
            .err.find("would replace") != std::string::npos);
}

}  // namespace tenspect::test
