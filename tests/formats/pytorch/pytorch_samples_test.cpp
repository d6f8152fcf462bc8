#include "formats/opened_files.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/summary.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/storage/storage.hpp"

// Files that PyTorch wrote; data/pytorch/make.py says what is in each.

namespace tenspect::test {
namespace {

TensorFile torch_sample(const std::string& name) { return open(data_path("pytorch/" + name)); }

TEST_CASE("saved views keep their strides and offsets, in every protocol and container",
          "[pytorch]") {
  const std::string variant =
      GENERATE("protocol2", "protocol3", "protocol4", "protocol5", "legacy2", "legacy5");
  CAPTURE(variant);
  const TensorFile file = torch_sample("views_" + variant + ".pt");
  CHECK(file.files[0].format == "pytorch");
  CHECK(names_held_by(file) == "base transposed slice expanded scalar empty");
  CHECK(summary_of(file, "transposed") == "float32 [4, 3]: 0 4 8 1 5 9 2 6 10 3 7 11");
  CHECK(summary_of(file, "slice") == "float32 [2, 2]: 4 6 8 10");
  CHECK(summary_of(file, "expanded") == "float32 [2, 2]: 0 1 0 1");
  CHECK(summary_of(file, "scalar") == "float32 []: 11");
  CHECK(summary_of(file, "empty") == "float32 [0, 4]:");
  const Tensor& slice = named(file.tensors, "slice");
  CHECK(slice.layout() == Layout({2, 2}, {4, 2}, 4));
  CHECK(saved_bytes_of(slice)->offset_bytes ==
        saved_bytes_of(named(file.tensors, "base"))->offset_bytes);
}

TEST_CASE("a tensor saved by itself takes the file's stem", "[pytorch]") {
  const TensorFile file = torch_sample("channels_last.pt");
  CHECK(file.naming == Naming::FromStem);
  CHECK(named(file.tensors, "channels_last").layout().strides() == Strides{8, 1, 4, 2});
  CHECK(summary_of(file, "channels_last") == "float32 [1, 2, 2, 2]: 0 1 2 3 4 5 6 7");
}

TEST_CASE("the conjugate and negative bits are applied", "[pytorch]") {
  const TensorFile file = torch_sample("lazy_bits.pt");
  CHECK(summary_of(file, "conj") == "complex64 [2]: 1-2j 3+4j");
  CHECK(summary_of(file, "neg") == "float32 [2]: -2 4");
}

TEST_CASE("every dtype of PyTorch's is read, with offsets counted in its elements", "[pytorch]") {
  const TensorFile file = torch_sample("dtypes.pt");
  CHECK(file.tensors.size() == 22);
  for (const std::string& name : file.tensors.ids()) {
    const char* real = name == "bool" ? "true true" : "2 4";
    CHECK(summary_of(file, name) ==
          name + " [2]: " + (name.starts_with("complex") ? "2+0j 4+0j" : real));
  }
}

TEST_CASE("a checkpoint's keys join into names, and its scalars are metadata", "[pytorch]") {
  const TensorFile file = torch_sample("checkpoint.pt");
  CHECK(names_held_by(file) ==
        "model.weight model.bias optimizer.state.0.momentum_buffer "
        "optimizer.state.1.momentum_buffer");
  CHECK(summary_of(file, "model.bias") == "float32 [2]: -0.5 0.5");
  CHECK(metadata_as_json(file) ==
        R"({"epoch":3,"loss":0.25,"seed":18446744073709551615,"arguments.folder":"runs/a",)"
        R"("arguments.device":"cuda:1","arguments.dtype":"torch.bfloat16",)"
        R"("saved":"2024-05-06T07:08:09","optimizer.param_groups.0.lr":0.5,)"
        R"("optimizer.param_groups.0.params":[0,1]})");
}

TEST_CASE("a whole module has the names of its state_dict, and then its other tensors",
          "[pytorch]") {
  const TensorFile file = torch_sample("module.pt");
  CHECK(names_held_by(file) == "tied count layers.0.weight layers.0.bias cache.1");
  CHECK(summary_of(file, "tied") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(file.files[0].metadata.empty());
}

TEST_CASE("parameters, subclasses and bare storages are tensors", "[pytorch]") {
  const TensorFile file = torch_sample("subclasses.pt");
  CHECK(names_held_by(file) == "parameter tagged noted storage noted.scale");
  CHECK(summary_of(file, "parameter") == "float32 [2]: 0 1");
  CHECK(summary_of(file, "tagged") == "float32 [2]: 0 1");
  CHECK(summary_of(file, "storage") == "uint8 [2]: 1 2");
}

TEST_CASE("unknown classes are walked, shared values repeat, and cycles end", "[pytorch]") {
  const TensorFile file = torch_sample("objects.pt");
  CHECK(names_held_by(file) ==
        "sample.image slotted.weight pair.0 pair.1 queue.0 lists.a.0 keys.1.2 keys.None keys.train "
        "keys.raw keys.0.5 keys.5 again.image");
  CHECK(metadata_as_json(file) == R"({"sample.label":4,"again.label":4})");
}

TEST_CASE("a CUDA tensor is on the device, and meta and lazy ones are not_init", "[pytorch]") {
  const TensorFile file = torch_sample("devices.pt");
  CHECK(named(file.tensors, "gpu").location() == TensorLocation::Device);
  CHECK(named(file.tensors, "gpu").provenance().device == "cuda:0");
  CHECK(summary_of(file, "gpu") == "float32 [2]: 0 1");
  CHECK(named(file.tensors, "meta").handle().is_not_init());
  CHECK(named(file.tensors, "meta").layout() == Layout({3, 2}, {1, 3}, 0));
  CHECK(named(file.tensors, "lazy").handle().is_not_init());
  CHECK(named(torch_sample("module.pt").tensors, "count").location() == TensorLocation::Host);
}

TEST_CASE("a checkpoint from a big-endian machine is swapped", "[pytorch]") {
  CHECK(summary_of(torch_sample("big_endian.pt"), "big_endian") == "float32 [3]: 0 1 2");
}

TEST_CASE("tensors that are not decoded are listed with a reason, and the rest read", "[pytorch]") {
  const TensorFile file = torch_sample("undecodable.pt");
  CHECK(summary_of(file, "dense") == "float32 [2, 2]: 1 0 0 1");
  CHECK(summary_of(file, "coo") == Containing{"float32 [2, 2]: sparse"});
  CHECK(summary_of(file, "csr") == Containing{"float32 [2, 2]: sparse"});
  CHECK(summary_of(file, "quantised") == Containing{"qint8 [2, 2]: PyTorch's quantised"});
  CHECK(summary_of(file, "nested") == Containing{"nested tensors are not decoded"});
  CHECK(summary_of(file, "jagged") == Containing{"_rebuild_njt can rebuild it"});
  CHECK(summary_of(file, "jagged.offsets") == "int64 [3]: 0 1 3");
  CHECK(summary_of(file, "wrapper") == Containing{"TwoTensor keeps its values in its attributes"});
  CHECK(summary_of(file, "wrapper.b") == "float32 [2]: 0 1");

  const Outcome outcome = run_tenspect({"inspect", file.path, "--stats"});
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.out == Containing{"sparse tensors are not decoded"});
}

TEST_CASE("NumPy arrays inside a checkpoint are tensors, and NumPy scalars metadata", "[pytorch]") {
  const TensorFile file = torch_sample(GENERATE("arrays_protocol2.pt", "arrays_protocol5.pt"));
  CHECK(
      names_held_by(file) ==
      "c fortran permuted big_endian empty bfloat16 void records.id records.xy objects objects.1");
  CHECK(summary_of(file, "c") == "float32 [2, 2, 2]: 0 1 2 3 4 5 6 7");
  CHECK(summary_of(file, "fortran") == "float32 [2, 2, 2]: 0 4 2 6 1 5 3 7");
  CHECK(summary_of(file, "permuted") == "float32 [2, 2, 2]: 0 4 1 5 2 6 3 7");
  CHECK(summary_of(file, "big_endian") == "int16 [2]: 200 -2");
  CHECK(summary_of(file, "empty") == "float64 [0, 2]:");
  CHECK(summary_of(file, "bfloat16") == "bfloat16 [1]: 1.5");
  CHECK(summary_of(file, "void") == Containing{"void16 [1]: raw bytes"});
  CHECK(summary_of(file, "records.xy") == "float32 [1, 2]: 2 3");
  CHECK(summary_of(file, "objects.1") == "float32 [2]: 0 1");
  CHECK(metadata_as_json(file) == R"({"scalars":[-3,true,"é","float16","1.0+2.0j"]})");
}

TEST_CASE("a plain pickle holds its storages in itself", "[pytorch]") {
  const TensorFile file =
      open_bytes(GENERATE("a.pkl", "a.pt", "a"), read_text(data_path("pytorch/plain.pkl")));
  CHECK(file.files[0].format == "pickle");
  CHECK(summary_of(file, "tensor") == "float32 [3, 2]: 0 3 1 4 2 5");
  CHECK(summary_of(file, "array") == "float32 [2, 2, 2]: 0 1 2 3 4 5 6 7");
}

TEST_CASE("a TorchScript archive gives its attributes and its constants", "[pytorch]") {
  const TensorFile file = torch_sample("script.pt");
  CHECK(summary_of(file, "weight") == "float32 [2]: 0 1");
  CHECK(summary_of(file, "history.0") == "float32 [1]: 0");
  CHECK(summary_of(file, "sparse") == Containing{"float32 [2, 2]: sparse"});
  CHECK(summary_of(torch_sample("frozen.pt"), "CONSTANTS.0") == "float32 [2]: 0 1");
}

TEST_CASE("a PyTorch file is told by its content, under any name and from a pipe", "[pytorch]") {
  const std::string bytes =
      read_text(data_path(GENERATE("pytorch/script.pt", "pytorch/views_legacy2.pt")));
  for (const char* name : {"a.bin", "a.pth.tar", "a.npz", "a"}) {
    CHECK(open_bytes(name, bytes).files[0].format == "pytorch");
  }
  const Outcome outcome =
      run_shell("cat views_protocol4.pt | tenspect diff - <(cat views_legacy5.pt) --json",
                data_path("pytorch"));
  CHECK(outcome.exit_code == 0);
  CHECK(json_size_at(outcome.out, "/tensors") == 6);
}

}  // namespace
}  // namespace tenspect::test
