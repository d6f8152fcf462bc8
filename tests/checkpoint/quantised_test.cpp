#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "layout/shape.hpp"
#include "support/conditions.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::test {
namespace {

TensorFile open_dequantised(const std::string& path) { return open(path, {.dequantize = true}); }

struct RecordedWeight {
  std::string folder;
  std::string name;
  /// As the scheme's library gives them.
  Tensor values;
  Tensor original;

  [[nodiscard]] TensorFile model() const {
    return open_dequantised(
        data_path("quantised/" + folder + (folder.starts_with("onnx") ? "/model.onnx" : "")));
  }
  [[nodiscard]] Tensor dequantised() const { return named(model().tensors, name); }
};

std::vector<RecordedWeight> recorded_weights() {
  const NamedTensors all = open(data_path("quantised/recorded.npz")).tensors;
  std::vector<RecordedWeight> weights;
  for (const auto& [key, values] : all) {
    if (!key.starts_with("original/")) {
      const std::string shape = fmt::format("{}", fmt::join(values.shape(), "x"));
      weights.push_back({key.substr(0, key.find('/')), key.substr(key.find('/') + 1), values,
                         named(all, "original/" + shape).cast(DType::Float32)});
    }
  }
  REQUIRE(weights.size() > 30);
  return weights;
}

/// compressed-tensors gives FP4 weights only as bfloat16, and two libraries multiply in another
/// order.
bool agrees(const RecordedWeight& weight, const Tensor& values) {
  const double rtol = weight.folder == "compressed_fp4" ? 0x1p-7
                      : weight.folder == "bitsandbytes_8bit" || weight.folder.starts_with("onnx")
                          ? 0x1p-22
                          : 0;
  return diff(weight.values, values, {.rtol = rtol}).passes();
}

/// A copy of a fixture's model, to change.
class ChangedModel {
 public:
  explicit ChangedModel(const std::string& fixture)
      : tensors_(open(data_path("quantised/" + fixture + "/model.safetensors")).tensors),
        config_(read_text(data_path("quantised/" + fixture + "/config.json"))) {}

  ChangedModel& with(const std::string& name, const Tensor& tensor) {
    tensors_.register_tensor(name, tensor);
    return *this;
  }
  ChangedModel& without(const std::string& name) {
    REQUIRE(tensors_.remove(name));
    return *this;
  }
  /// Drops the last index along `axis`.
  ChangedModel& shortened(const std::string& name, std::size_t axis) {
    const Tensor& whole = named(tensors_, name);
    return with(name, whole.with_layout(whole.layout().sliced(axis, 0, whole.shape()[axis] - 1)));
  }
  ChangedModel& configured(const std::string& old_text, const std::string& new_text) {
    config_.replace(config_.find(old_text), old_text.size(), new_text);
    return *this;
  }
  ChangedModel& without_config() {
    config_.clear();
    return *this;
  }

  [[nodiscard]] TensorFile opened() {
    if (!config_.empty()) {
      folder_.write("config.json", config_);
    }
    save(folder_.path("model.safetensors"), tensors_);
    return open_dequantised(folder_.path("model.safetensors"));
  }
  /// From opening it and reading every value.
  [[nodiscard]] std::string error() {
    return error_of([&] {
      for (const NamedTensors::Entry& entry : opened().tensors) {
        static_cast<void>(statistics(entry.tensor));
      }
    });
  }

 private:
  TemporaryFolder folder_;
  NamedTensors tensors_;
  std::string config_;
};

Tensor filled(DType dtype, const Shape& shape, double value) {
  return tensor_of(dtype, shape, std::vector(element_count_of(shape), value));
}

}  // namespace

TEST_CASE("each scheme's values are its library's", "[quantised]") {
  for (const RecordedWeight& weight : recorded_weights()) {
    CAPTURE(weight.folder, weight.name);
    const Tensor values = weight.dequantised();
    CHECK(values.dtype() == DType::Float32);
    CHECK(values.layout() == Layout::contiguous(weight.values.shape()));
    on_every_simd_target([&] { CHECK(agrees(weight, values)); });
  }
}

TEST_CASE("a weight takes the place of its parts, and of nothing else", "[quantised]") {
  std::set<std::string> left;
  std::set<std::string> weights;
  for (const RecordedWeight& weight : recorded_weights()) {
    weights.insert(weight.folder + "/" + weight.name);
    const TensorFile file = weight.model();
    CHECK(file.notes.empty());
    for (const std::string& name : file.tensors.ids()) {
      left.insert(weight.folder + "/" + name);
    }
  }
  std::erase_if(left, [&](const std::string& name) { return weights.contains(name); });
  CHECK(left == std::set<std::string>{"gpt_oss/down_proj_bias", "modelopt/a.input_scale"});
}

TEST_CASE("any view of a dequantised weight has the same values", "[quantised]") {
  Random random(15);
  for (const RecordedWeight& weight : recorded_weights()) {
    const Tensor whole = weight.dequantised();
    const std::vector<double> values = doubles_of(whole);
    for (int trial = 0; trial < 12; ++trial) {
      Layout view = trial % 4 == 0 ? Layout::contiguous({whole.element_count()}) : whole.layout();
      for (std::size_t axis = 0; axis < view.rank(); ++axis) {
        const std::int64_t step = trial % 3 == 0 ? random.between(1, 3) : 1;
        const std::int64_t start = random.between(0, view.shape()[axis] - 1);
        const std::int64_t most = (view.shape()[axis] - 1 - start) / step + 1;
        view = view.sliced(axis, start, random.between(1, most), step);
      }
      view = view.permuted(random.permutation(view.rank()));
      std::vector<double> wanted;
      for (const std::int64_t position : positions_of(view)) {
        wanted.push_back(values[position]);
      }
      CAPTURE(weight.folder, weight.name, view.shape(), view.strides(), view.offset());
      REQUIRE(doubles_of(whole.with_layout(view)) == wanted);
    }
  }
}

TEST_CASE("without a config the tensors settle the values, or nothing is given", "[quantised]") {
  for (const RecordedWeight& weight : recorded_weights()) {
    if (!std::filesystem::exists(data_path("quantised/" + weight.folder + "/model.safetensors"))) {
      continue;
    }
    CAPTURE(weight.folder, weight.name);
    ChangedModel model(weight.folder);
    model.without_config();
    if (weight.folder == "mlx" || weight.folder == "fp8_ragged") {
      CHECK(model.error() == Containing{"no config.json"});
      continue;
    }
    const TensorFile file = model.opened();
    CHECK(agrees(weight, named(file.tensors, weight.name)));
    CHECK(file.notes.size() == (weight.folder.starts_with("gptq") ? 1 : 0));
  }
}

TEST_CASE("rounding explains each quantisation, and no wrong value or weight", "[quantised]") {
  for (const RecordedWeight& weight : recorded_weights()) {
    CAPTURE(weight.folder, weight.name);
    const Tensor values = weight.dequantised();
    const auto passes = [&](const std::vector<double>& expected) {
      return diff(tensor_of(DType::Float32, values.shape(), expected), values,
                  {.allow_rounding = true})
          .passes();
    };
    std::vector<double> original = doubles_of(weight.original);
    CHECK(passes(original));
    CHECK_FALSE(passes({original.rbegin(), original.rend()}));
    original[original.size() / 3] += 5;
    CHECK_FALSE(passes(original));
  }
}

TEST_CASE("GGUF's blocks become float32, and keep their rounding", "[quantised]") {
  const TensorFile blocks = open(data_path("diff/attention_q8_0.gguf"));
  const TensorFile floats = open_dequantised(data_path("diff/attention_q8_0.gguf"));
  REQUIRE(std::ranges::any_of(
      blocks.tensors, [](const auto& entry) { return entry.tensor.dtype() == DType::Q8_0; }));
  TemporaryFolder folder;
  save(folder.path("floats.safetensors"), floats.tensors);
  for (const auto& [name, tensor] : open(folder.path("floats.safetensors")).tensors) {
    CHECK(tensor.dtype() == DType::Float32);
    CHECK(doubles_of(tensor) == doubles_of(named(blocks.tensors, name)));
  }
  CHECK(run_tenspect({"diff", "data/diff/attention.safetensors", "data/diff/attention_q8_0.gguf",
                      "--dequantize", "--allow-rounding", "--only", "attn_k"})
            .exit_code == 0);
}

TEST_CASE("an ONNX node settles its weight, whatever the names", "[quantised]") {
  const std::string model = "data/quantised/onnx_nodes/model.onnx";
  const Outcome compared =
      run_tenspect({"diff", "data/quantised/onnx_nodes/values.npz", model, "--dequantize"});
  CHECK(compared.out == Containing{"7 tensors: 7 equal"});

  TemporaryFolder folder;
  for (const char* command : {"convert", "stack"}) {
    const Outcome cast =
        run_tenspect({command, model + "::kernel", "--cast", "f32", "-o", folder.path("a.npy")});
    CHECK(cast.exit_code == 2);
    CHECK(cast.err == Containing{"the scales in 'kernel1'"});
  }
}

TEST_CASE("a weight's parts may lie in different shards", "[quantised]") {
  const std::string fixture = data_path("quantised/gptq_act_order");
  const NamedTensors parts = open(fixture).tensors;
  const std::vector<double> values =
      doubles_of(named(open_dequantised(fixture).tensors, "a.weight"));
  const auto part = [&](const std::string& name) {
    return NamedTensors::Entry{name, named(parts, name)};
  };
  TemporaryFolder folder;
  const std::string first =
      folder.save("model-00001-of-00002.safetensors", {part("a.qweight"), part("a.qzeros")});
  const std::string second =
      folder.save("model-00002-of-00002.safetensors", {part("a.scales"), part("a.g_idx")});
  // Nothing says yet that the folder is one model.
  CHECK(error_of([&] { static_cast<void>(open_dequantised(folder.root())); }) ==
        Containing{"another shard"});
  folder.write("config.json", read_text(fixture + "/config.json"));
  for (const std::string& path : {folder.root(), first}) {
    const TensorFile file = open_dequantised(path);
    CHECK(file.tensors.size() == 1);
    CHECK(doubles_of(named(file.tensors, "a.weight")) == values);
  }
  std::filesystem::remove(second);
  CHECK(error_of([&] { static_cast<void>(open_dequantised(first)); }) ==
        Containing{"another shard"});
}

TEST_CASE("compressed-tensors may list each column's group", "[quantised]") {
  TemporaryFolder folder;
  const std::string path = folder.save(
      "m.safetensors", {{"a.weight", tensor_of(DType::Int8, {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8})},
                        {"a.weight_scale", tensor_of(DType::Float32, {2, 2}, {1, 10, 2, 20})},
                        {"a.weight_zero_point", tensor_of(DType::Int8, {2, 2}, {0, 1, 2, 3})},
                        {"a.weight_g_idx", tensor_of(DType::Int32, {4}, {1, 0, 0, 1})}});
  CHECK(doubles_of(named(open_dequantised(path).tensors, "a.weight")) ==
        std::vector<double>{0, 2, 3, 30, 40, 8, 10, 100});
}

TEST_CASE("layouts that reuse a scheme's names are refused by name", "[quantised]") {
  const auto [fixture, old_text, new_text,
              words] = GENERATE(table<std::string, std::string, std::string, std::string>({
      {"gptq_v2", "gptq_v2", "marlin", "checkpoint_format 'marlin'"},
      {"gptq_v2", "\"checkpoint_format\": \"gptq_v2", "\"format\": \"gptq_p", "'gptq_p'"},
      {"gptq_v2", "\"gptq\"", "\"hqq\"", "quant_method 'hqq'"},
      {"gptq_v2", "\"bits\": 4", "\"bits\": 8", "under the settings in config.json"},
      {"awq", "gemm", "GEMV", "version 'gemv'"},
      {"awq", "\"awq\"", "\"gptq\"", "config.json"},
      {"mlx", "\"bits\": 4", "\"bits\": 4, \"mode\": \"mxfp4\"", "mode 'mxfp4'"},
      {"mlx", "\"bits\": 4", "\"bits\": 8", "under the settings in config.json"},
      {"compressed_packed", "mixed-precision", "marlin-24", "format 'marlin-24'"},
      {"compressed_packed", "\"transform_config\": {}",
       R"("transform_config": {"config_groups": {"u": {"type": "hadamard"}}})", "transform_config"},
      {"compressed_packed", "\"num_bits\": 3", "\"num_bits\": 2", "config.json"},
      {"fp8_ragged", "[16, 8]", "[8, 16]", "need [5, 2]"},
      {"fp8_ragged", "[16, 8]", "[0, 8]", "cannot have 0 elements"},
      {"fp8_ragged", "[16, 8]", "[16, null]", "'weight_block_size' is not a list of integers"},
      {"fp8_ragged", "[16, 8]", "[16, 8", "config.json"},
  }));
  CAPTURE(fixture, new_text);
  CHECK(ChangedModel(fixture).configured(old_text, new_text).error() == Containing{words});
}

TEST_CASE("parts that are missing or do not fit are an error", "[quantised]") {
  CHECK(ChangedModel("gptq_act_order").with("a.g_idx", filled(DType::Int32, {96}, 3)).error() ==
        Containing{"g_idx[0] is 3, but the scales have 3 groups"});
  CHECK(ChangedModel("gptq_act_order").with("a.g_idx", filled(DType::Int32, {96}, -1)).error() ==
        Containing{"g_idx[0] is -1"});
  CHECK(ChangedModel("gptq_act_order").without("a.g_idx").error() ==
        Containing{"'a.g_idx' is missing"});
  CHECK(ChangedModel("gptq_act_order").with("a.qzeros", filled(DType::Int32, {3, 4}, -1)).error() ==
        Containing{"gptq_v2"});
  CHECK(ChangedModel("awq").with("a.weight", arange(DType::Float32, {2})).error() ==
        Containing{"as another tensor is"});
  CHECK(ChangedModel("bitsandbytes_8bit")
            .with("a.weight_format", filled(DType::UInt8, {}, 2))
            .error() == Containing{"weight_format"});
  CHECK(ChangedModel("awq")
            .with("b.W_q", arange(DType::UInt8, {2}))
            .with("b.scale", arange(DType::Float32, {2}))
            .error() == Containing{"b.W_q: these are quantised codes"});

  // Whichever part goes or is cut, no weight comes out with other values.
  for (const RecordedWeight& weight : recorded_weights()) {
    const std::string path = data_path("quantised/" + weight.folder + "/model.safetensors");
    if (!std::filesystem::exists(path)) {
      continue;
    }
    const std::string layer = weight.name.substr(0, weight.name.find('.'));
    for (const auto& [name, part] : open(path).tensors) {
      for (std::size_t axis = 0; name.starts_with(layer) && axis <= part.rank(); ++axis) {
        CAPTURE(weight.folder, name, axis);
        ChangedModel model(weight.folder);
        axis < part.rank() ? model.shortened(name, axis) : model.without(name);
        bool is_other = false;
        static_cast<void>(error_of([&] {
          const TensorFile file = model.opened();
          const Tensor* const values = file.tensors.get(weight.name);
          is_other = values != nullptr && values->shape() == weight.values.shape() &&
                     !agrees(weight, *values);
        }));
        CHECK_FALSE(is_other);
      }
    }
  }
}

TEST_CASE("every command takes --dequantize", "[quantised]") {
  TemporaryFolder folder;
  std::filesystem::copy(data_path("quantised/bitsandbytes_4bit"), folder.path("q"));
  const Outcome outcome = run_shell(R"(set -e
    tenspect inspect q --dequantize --stats
    tenspect check q::odd.weight --dequantize --shape 7,45 --dtype float32 --finite
    tenspect convert q::odd.weight --dequantize --cast f16 -o half.npy
    tenspect convert q --dequantize -o floats.safetensors
    tenspect diff floats.safetensors q --dequantize
    tenspect stack q q --dequantize -o two.npz
    tenspect check two.npz::odd.weight --shape 2,7,45
    tenspect reshape-plan q::odd.weight --dequantize --to 45,7 -o turned.npy)",
                                    folder.root());
  INFO(outcome.err);
  CHECK(outcome.exit_code == 0);
  // The codes cannot be had back from the values.
  CHECK(
      run_tenspect({"convert", "q/model.safetensors", "--dequantize", "-o", "q/model.safetensors"},
                   folder.root())
          .exit_code == 2);
}

}  // namespace tenspect::test
