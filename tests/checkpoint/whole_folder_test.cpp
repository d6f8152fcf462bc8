#include <cmath>
#include <string>
#include <vector>

#include "checkpoint/open.hpp"
#include "formats/opened_files.hpp"
#include "tenspect/check.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

using Entries = std::vector<NamedTensors::Entry>;

Entries weights_from(double first, DType dtype = DType::Float32) {
  return {{"w", tensor_of(dtype, {2, 2}, {first, 0.1, 0.2, 0.3})}};
}

/// A folder "m" that never touches the disk once it is filled.
struct FolderInMemory {
  MemoryStore store;

  void write(const std::string& name, std::string bytes) {
    store.put("m/" + name, std::move(bytes));
  }
  void save(const std::string& name, const Entries& tensors) {
    const std::string format = name.ends_with(".npy") ? "x.npy" : "x.safetensors";
    write(name, read_text(TemporaryFolder().save(format, tensors)));
  }
  void add_model(const std::string& folder = "") {
    write(folder + "config.json", R"({"layers": 2, "rope": null, "sizes": [1, 2]})");
    save(folder + "model.safetensors", weights_from(1));
  }

  [[nodiscard]] TensorFile whole(Scrutiny scrutiny = Scrutiny::Usual) const {
    return open(store, "m", {.folder_scope = FolderScope::Recursive, .scrutiny = scrutiny});
  }
  /// The skipped files that may hold numbers.
  [[nodiscard]] std::string unread() const {
    std::vector<std::string> paths;
    for (const Skipped& part : whole().skipped) {
      if (part.content == SkippedContent::Numbers) {
        paths.push_back(part.path.substr(2));
      }
    }
    return joined(paths, " ");
  }
};

const std::string kBareBytes("\x01\x02\x00\xc0\x7f\x00\x00\x00", 8);

}  // namespace

TEST_CASE("a whole folder holds its subfolders, text and unlabelled files", "[folder]") {
  FolderInMemory folder;
  folder.save("input.npy", weights_from(1));
  folder.save(".hidden.npy", weights_from(1));
  folder.save("layer/0/out.npy", weights_from(2));
  folder.save("layer/state.safetensors", weights_from(3));
  folder.save("backup.old", weights_from(4));
  folder.write("input.csv", "1,2\n3,4\n");
  folder.write("loss.dat", "0.5\nnan\n");
  folder.write("notes.txt", "Made with the second version of the script.\n");
  CHECK(names_held_by(folder.whole()) ==
        ".hidden input backup.w input.csv loss layer.state.w layer.0.out");
  CHECK(values_named(folder.whole(), "layer.0.out").front() == 2);
  CHECK(folder.unread().empty());
  CHECK(names_held_by(open(folder.store, "m")) == "input");
}

TEST_CASE("what looks like numbers and cannot be read is accounted for", "[folder]") {
  const std::string name = GENERATE("chunk", "a/b.bin", "x.mat", "all.tar.gz", "t.parquet");
  FolderInMemory folder;
  folder.save("a.npy", weights_from(1));
  if (GENERATE(false, true)) {
    folder.add_model();
  }
  folder.write(name, kBareBytes);
  CHECK(folder.unread() == name);
}

TEST_CASE("a Trainer's history is checked, and its unset options are not", "[folder]") {
  FolderInMemory folder;
  folder.add_model();
  const auto failures_with = [&](const std::string& loss) {
    folder.write("trainer_state.json",
                 R"({"best_metric": null, "log_history": [{"step": 1, "loss": )" + loss + "}]}");
    return check(folder.whole(), {.finite = true}).failures.size();
  };
  CHECK(failures_with("0.5") == 0);
  CHECK(failures_with("NaN") == 1);
  folder.write("class_weights.txt", "0.5\n1.5\n");
  CHECK(names_held_by(folder.whole()) == "w class_weights");
}

TEST_CASE("a healthy Lightning run passes, though its best score is infinite", "[folder]") {
  FolderInMemory folder;
  folder.write("hparams.yaml", "lr: 0.1\n");
  folder.write("metrics.csv", "step,train_loss,val_loss\n1,0.5,\n1,,0.75\n");
  const auto passes_with = [&](const std::string& name, double value) {
    folder.save("last.ckpt", {{name, tensor_of(DType::Float32, {}, {value})}});
    return check(folder.whole(), {.finite = true}).passes();
  };
  const std::string best = "callbacks.ModelCheckpoint{'mode': 'min'}.kth_value";
  CHECK(passes_with(best, INFINITY));
  CHECK_FALSE(passes_with(best, NAN));
  CHECK_FALSE(passes_with("loss", INFINITY));
}

TEST_CASE("a log or a config that holds little but numbers is data", "[folder]") {
  FolderInMemory folder;
  folder.save("a.npy", weights_from(1));
  folder.write("args.json", R"({"lr": 0.1, "warm_up": null})");
  folder.write("train.log", "epoch 1 loss 0.5\n");
  folder.write("out.log", "1.5 2.5\nnan 3.5\n");
  folder.write("mat.yml", "data: [1., 2., 3., 4., 5.,\n    6., 7., 8., 9., 10., 11.]\n");
  CHECK(names_held_by(folder.whole()) == "a out");
  CHECK(folder.unread() == "mat.yml");
}

TEST_CASE("a model's companions are skipped freely, and a trainer's state is read", "[folder]") {
  FolderInMemory folder;
  folder.add_model();
  folder.add_model("2_Dense/");
  for (const char* name : {"tokenizer.json", "1_Pooling/config.json"}) {
    folder.write(name, R"({"ids": [1, 2], "best": null})");
  }
  for (const char* name : {"spiece.model", "logo.PNG", "training_args.bin", ".git/index",
                           "runs/events.out.tfevents.1", ".cache/huggingface/x"}) {
    folder.write(name, kBareBytes);
  }
  folder.write("vocab.txt", "1\n2\n");
  folder.write("LICENSE", "2 0");
  CHECK(names_held_by(folder.whole()) == "w 2_Dense.w");
  CHECK(folder.unread().empty());
  CHECK(folder.whole().notes.empty());

  folder.save("optimizer.pt", weights_from(NAN));
  folder.write("metrics.json", R"({"loss": NaN, "note": null})");
  CHECK(names_held_by(folder.whole()) == "w optimizer.w 2_Dense.w");
  CHECK(check(folder.whole(), {.finite = true}).failures.size() == 2);
  CHECK(names_held_by(open(folder.store, "m")) == "w");
}

TEST_CASE("a second copy needs both a loader's name and the model's values", "[folder]") {
  FolderInMemory folder;
  folder.add_model();
  folder.save("pytorch_model.bin", {{"base.w", weights_from(1)[0].tensor}});
  folder.save("model.fp16.safetensors", weights_from(1, DType::Float16));
  CHECK(names_held_by(folder.whole()) == "w");
  CHECK(folder.unread().empty());

  folder.save("ema.safetensors", weights_from(1));
  folder.save("checkpoint-5/model.safetensors", weights_from(1));
  folder.save("pytorch_model.bin", weights_from(GENERATE(1.001, NAN)));
  CHECK(names_held_by(folder.whole()) == "w ema.w pytorch_model.w checkpoint-5.model.w");
}

TEST_CASE("a large tensor of a copy is sampled from its start to its end", "[folder]") {
  std::vector<double> values = doubles_of(arange(DType::Float32, {15'256}));
  FolderInMemory folder;
  folder.write("config.json", "{}");
  const auto save = [&](const std::string& name) {
    folder.save(name, {{"w", tensor_of(DType::Float32, {8, 1907}, values)}});
  };
  save("model.safetensors");
  save("pytorch_model.bin");
  CHECK(names_held_by(folder.whole()) == "w");
  values.at(GENERATE(255, 7'000, 15'255)) = NAN;
  save("pytorch_model.bin");
  CHECK(names_held_by(folder.whole()) == "w pytorch_model.w");
}

TEST_CASE("an export is a copy if its tensors have the model's sizes", "[folder]") {
  FolderInMemory folder;
  folder.write("config.json", "{}");
  folder.save("model.safetensors", {{"fc", arange(DType::Float32, {3, 2})}});
  for (const char* name : {"model.onnx", "weights.bin"}) {
    folder.write("onnx/" + std::string(name), read_text(data_path("onnx/external/") + name));
  }
  if (GENERATE(false, true)) {
    folder.write("onnx/config.json", "{}");
  }
  CHECK(names_held_by(folder.whole()) == "fc");
  CHECK(folder.unread().empty());
  folder.save("model.safetensors", {{"fc", arange(DType::Float32, {5})}});
  CHECK(names_held_by(folder.whole()) == Containing{"weight"});
  CHECK(folder.unread().empty());
}

TEST_CASE("check --finite reads every value of a copy or an export", "[folder]") {
  std::vector<double> values = doubles_of(arange(DType::Float32, {15'256}));
  const std::string name = GENERATE("model.fp16.safetensors", "consolidated.safetensors");
  TemporaryFolder folder;
  folder.write("config.json", "{}");
  const auto save = [&](const std::string& file) {
    folder.save(file, {{"w", tensor_of(DType::Float32, {15'256}, values)}});
  };
  save("model.safetensors");
  save(name);
  CHECK(check(folder.root(), {.finite = true}).tensor_count == 1);
  values[500] = GENERATE(NAN, INFINITY);
  save(name);
  CHECK(check(folder.root(), {.finite = true}).failures.size() == 1);
  CHECK(check(folder.root() + "::w", {.finite = true}).passes());
}

TEST_CASE("diff and check skip a copy only if every value is the model's", "[folder]") {
  std::vector<double> values = doubles_of(arange(DType::Float32, {15'256}));
  TemporaryFolder folder;
  folder.write("config.json", "{}");
  const auto save = [&](const std::string& file) {
    return folder.save(file, {{"w", tensor_of(DType::Float32, {15'256}, values)}});
  };
  const std::string model = save("model.safetensors");
  save("model.fp32.safetensors");
  CHECK(diff(model, folder.root()).passes());
  const CheckOptions bounded{.finite = GENERATE(false, true), .min = 0.0};
  CHECK(check(folder.root(), bounded).passes());
  values[500] = -1;
  save("model.fp32.safetensors");
  CHECK(!check(folder.root(), bounded).passes());
  CHECK(!diff(model, folder.root()).passes());
  CHECK(diff(model, folder.root() + "::w").passes());
}

TEST_CASE("diff does not pass over exports that differ from each other", "[folder]") {
  const std::string name = GENERATE("consolidated.safetensors", "lite/model.tflite");
  std::vector<double> values = doubles_of(arange(DType::Float32, {100'000}));
  TemporaryFolder expected;
  TemporaryFolder actual;
  const auto bytes = [&] {
    return read_text(TemporaryFolder().save("x.safetensors",
                                            {{"w", tensor_of(DType::Float32, {100'000}, values)}}));
  };
  // Without its header, no reader knows it.
  const auto exported = [&] { return bytes().substr(name.ends_with(".tflite") ? 1000 : 0); };
  for (TemporaryFolder* folder : {&expected, &actual}) {
    folder->write("config.json", "{}");
    folder->write("model.safetensors", bytes());
  }
  const auto outcome = [&](const DiffOptions& options = {}) {
    return diff(expected.root(), actual.root(), options);
  };
  expected.write(name, exported());
  CHECK(outcome().passes());
  actual.write(name, exported());
  CHECK(outcome().passes());

  values[99'990] = 7;
  actual.write(name, exported());
  REQUIRE(outcome().errors.size() == 1);
  CHECK(outcome().errors[0].message() == Containing{"bytes are not those of " + expected.root()});
  CHECK(outcome({.structure = true}).passes());
  CHECK(outcome({.only = {"w"}}).passes());
  CHECK(outcome({.allow_skipped = true}).passes());
}

TEST_CASE("an export of other weights is no copy", "[folder]") {
  FolderInMemory folder;
  folder.add_model();
  const auto names_with = [&](const std::vector<double>& values) {
    folder.save("consolidated.safetensors", {{"t", tensor_of(DType::Float16, {4}, values)}});
    return names_held_by(folder.whole());
  };
  CHECK(names_with({0.3, 0.2, 0.1, 1}) == "w");
  CHECK(names_with({1.3, 1.2, 1.1, 2}) == "w");
  CHECK(names_with({0.3, 0.2, 0.11, 1}) == "w consolidated.t");
}

TEST_CASE("a NaN in a log fails a check for NaN", "[folder]") {
  const auto finds_nan = [](const std::string& name, const std::string& text) {
    FolderInMemory folder;
    folder.add_model();
    folder.write("hparams.yaml", "lr: 0.1\n");
    folder.write(name, text);
    CHECK(folder.whole().numbers.empty());
    return !check(folder.whole(Scrutiny::FindNonFinite), {.finite = true}).passes();
  };
  CHECK(finds_nan("metrics.csv", "step,loss,val\n1,0.5,\n2,nan,\n"));
  CHECK_FALSE(finds_nan("metrics.csv", "step,nan_count,val\n1,0,\n2,,inf\n"));
  CHECK(finds_nan("eval_results.json", R"({"eval_loss": NaN})"));
  CHECK(finds_nan("train.log", "step 2 loss: -nan lr: 0.1\n"));
  CHECK(finds_nan("train.log", std::string((std::size_t{1} << 20U) - 6, '\n') + "loss nan"));
  CHECK(finds_nan("train.log", std::string(9, '\0') + "loss: nan\n"));
  CHECK(finds_nan("train.log", std::string("\xff\xfen\0a\0n\0", 8)));
  CHECK_FALSE(finds_nan("train.log", "INFO: NaN check passed, found no NaN\nbanana nan=0\n"));
}

TEST_CASE("the first NaN of each tag of TensorBoard's fails a check for NaN", "[folder]") {
  const std::string events = read_text(data_path("tensorboard/events.out.tfevents.1.host"));
  const auto findings_in = [](const std::string& bytes) {
    FolderInMemory folder;
    folder.add_model();
    folder.write("events.out.tfevents.1", bytes);
    CHECK(folder.unread().empty());
    const TensorFile file = folder.whole(Scrutiny::FindNonFinite);
    std::string findings = file.skipped.back().reason;
    for (const std::string& name : file.numbers.ids()) {
      findings += name.substr(std::string_view("events.out.tfevents").size());
    }
    return findings;
  };
  CHECK(findings_in(events) ==
        "a log.bytes.step_7.half.step_6.histogram.step_9.listed.step_5.loss.step_0.torch.step_8");
  CHECK(findings_in(events.substr(0, events.size() - 9)) ==
        "a log.bytes.step_7.half.step_6.listed.step_5.loss.step_0.torch.step_8");
  CHECK(findings_in(events.substr(0, 35)) == "a log");
  CHECK(findings_in(events + std::string(12, '\0')) == Containing{"is damaged"});
}

TEST_CASE("a copy that cannot be read needs a framework's name and a fitting size", "[folder]") {
  FolderInMemory folder;
  folder.add_model();
  for (const char* name : {"tf_model.h5", "flax_model.msgpack", "rust_model.ot", "64.tflite",
                           "openvino/openvino_model.bin", "features.h5"}) {
    folder.write(name, kBareBytes);
  }
  folder.write("pytorch_model.bin", "version https://git-lfs.github.com/spec/v1\n");
  CHECK(folder.unread() == "features.h5");
  folder.write("openvino/config.json", "{}");
  CHECK(folder.unread() == "features.h5");
  folder.write("tf_model.h5", std::string(std::size_t{5} << 20U, '\1'));
  folder.write("pytorch_model.bin", "PK\3\4 cut off");
  CHECK(folder.unread() == "features.h5 pytorch_model.bin tf_model.h5");
  folder.write("flax_model.msgpack", read_text(data_path("flax/state.msgpack")).substr(0, 100));
  CHECK(folder.unread() == Containing{"flax_model.msgpack"});
}

TEST_CASE("an adapter and the parts of a pipeline keep their tensors' names", "[folder]") {
  FolderInMemory adapter;
  adapter.write("adapter_config.json", R"({"r": 2})");
  adapter.save("adapter_model.safetensors", weights_from(1));
  CHECK(names_held_by(open(adapter.store, "m")) == "w");

  FolderInMemory pipeline;
  pipeline.write("model_index.json", "{}");
  pipeline.write("scheduler/scheduler_config.json", R"({"steps": 1000})");
  pipeline.write("tokenizer/vocab.json", R"({"a": 1})");
  pipeline.add_model("text_encoder/");
  pipeline.write("unet/config.json", "{}");
  pipeline.save("unet/diffusion_pytorch_model.safetensors", weights_from(2));
  pipeline.save("unet/diffusion_pytorch_model.fp16.safetensors", weights_from(2, DType::Float16));
  CHECK(names_held_by(pipeline.whole()) == "text_encoder.w unet.w");
  CHECK(pipeline.unread().empty());
}

TEST_CASE("rival weights beside a config are all read, under their stems", "[folder]") {
  FolderInMemory folder;
  folder.write("config.json", "{}");
  folder.save("step1.pt", weights_from(1));
  folder.save("step2.pt", weights_from(2));
  CHECK(names_held_by(folder.whole()) == "step1.w step2.w");
}

TEST_CASE("shards open from any store, and their index may hold Python's Infinity", "[shards]") {
  FolderInMemory folder;
  folder.save("a.safetensors", weights_from(1));
  folder.write("model.safetensors.index.json",
               R"({"metadata": {"best": -Infinity, "a \" NaN": [NaN]},)"
               R"( "weight_map": {"w": "a.safetensors"}})");
  CHECK(names_held_by(open(folder.store, "m/model.safetensors.index.json")) == "w");
  folder.save("stray.safetensors", weights_from(2));
  CHECK(names_held_by(folder.whole()) == "w stray.w");
}

TEST_CASE("a subfolder that cannot be listed is an error", "[folder]") {
  struct FailingStore final : Store {
    explicit FailingStore(const Store& store) : inner(store) {}
    [[nodiscard]] SourcePtr open(const std::string& key) const override { return inner.open(key); }
    [[nodiscard]] EntryStatus stat(const std::string& key) const override {
      return inner.stat(key);
    }
    [[nodiscard]] std::vector<StoreEntry> list(const std::string& folder) const override {
      return folder == "m" ? inner.list(folder) : throw Error("the listing broke off", folder);
    }
    const Store& inner;
  };
  FolderInMemory folder;
  folder.add_model();
  folder.save("sub/a.npy", weights_from(1));
  CHECK(error_of([&] {
          return open(FailingStore(folder.store), "m", {.folder_scope = FolderScope::Recursive});
        }) == "m/sub: the listing broke off");
}

}  // namespace tenspect::test
