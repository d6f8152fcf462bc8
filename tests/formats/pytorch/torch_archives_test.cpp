#include <fmt/format.h>

#include "formats/numpy/npy_bytes.hpp"
#include "formats/pytorch/pickle_opcodes.hpp"
#include "formats/text/reading.hpp"
#include "support/summary.hpp"
#include "tenspect/check.hpp"

namespace tenspect::test::opcodes {
namespace {

std::string save_of(const std::string& name) {
  return zip_bytes(members_for(dict({text(name), view()})));
}

/// A .pt2 whose weight "w" has `meta`, and lies in the member "weight_0".
std::string export_with(const std::string& meta, const std::string& bytes,
                        std::vector<ZipItem> more = {}) {
  more.push_back({"m/archive_format", "pt2"});
  more.push_back({"m/data/weights/weight_0", bytes});
  more.push_back({"m/data/weights/model_weights_config.json",
                  R"({"config": {"w": {"path_name": "weight_0", )" + meta + "}}}"});
  return zip_bytes(more);
}

std::string raw_meta(int dtype, int offset = 0) {
  return fmt::format(
      R"("use_pickle": false, "tensor_meta": {{"dtype": {}, "sizes": [{{"as_int": 2}}], )"
      R"("strides": [{{"as_int": 1}}], "storage_offset": {{"as_int": {}}}, "layout": 7, )"
      R"("device": {{"type": "cuda", "index": 1}}}})",
      dtype, offset);
}

TEST_CASE("a .pt2 gives its weights and constants, over shared storages", "[pytorch]") {
  const TensorFile file = open(data_path("pytorch/exported.pt2"));
  CHECK(file.files[0].format == "pt2");
  CHECK(summary_of(file, "weight") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(file, "column") == "float32 [2]: 1 4");
  CHECK(summary_of(file, "table") == "bfloat16 [3]: 0 1 2");
  CHECK(saved_bytes_of(named(file.tensors, "weight"))->source ==
        saved_bytes_of(named(file.tensors, "column"))->source);
  CHECK(skipped_in(file) == "data/sample_inputs/model.pt:other");
}

TEST_CASE("a NaN or an infinity in the example inputs of a .pt2 fails a check", "[pytorch]") {
  const std::string value =
      GENERATE(std::string("\xff\xff\xff\x7f"), std::string("\0\0\x80\x7f", 4));
  const std::string inputs = zip_bytes(
      members_for(dict({text("x"), numpy_array("f4", {1}, binary(value)), text("y"), view()})));
  TemporaryFolder folder;
  folder.write("config.json", "{}");
  folder.write("m.pt2", zip_bytes({{"m/archive_format", "pt2"},
                                   {"m/data/weights/model.pt", save_of("w")},
                                   {"m/data/sample_inputs/model.pt", inputs}}));
  CHECK(names_held_by(open(folder.path("m.pt2"))) == "w");
  CHECK(names_held_by(open(folder.path("m.pt2"), {.scrutiny = Scrutiny::FindNonFinite})) ==
        "w example_inputs.x");
  CHECK(check(folder.root(), {.finite = true}).failures.size() == 1);
}

TEST_CASE("the older layouts of a .pt2 are read", "[pytorch]") {
  const ZipMethod method = GENERATE(ZipMethod::Stored, ZipMethod::Deflated);
  CHECK(names_held_by(
            open_bytes("m.pt2", zip_bytes({{"serialized_exported_program.json", "{}"},
                                           {"serialized_state_dict.pt", save_of("w"), method},
                                           {"serialized_constants.pt", ""},
                                           {"version", "8.2"}}))) == "w");
  CHECK(names_held_by(open_bytes("m.pt2", zip_bytes({{"m/archive_format", "pt2"},
                                                     {"m/data/weights/a.pt", save_of("w"), method},
                                                     {"m/data/weights/b.pt", save_of("w")},
                                                     {"m/data/constants/a.pt", save_of("c")}}))) ==
        "a.w b.w a.c");
}

TEST_CASE("each entry of a .pt2 is read or refused by itself", "[pytorch]") {
  const TensorFile file = open_bytes("m.pt2", export_with(raw_meta(1, 1), "\1\2\3"));
  CHECK(described(file) == "w uint8 [2] 2 3");
  CHECK(named(file.tensors, "w").provenance().device == "cuda:1");
  CHECK(
      named(open_bytes("m.pt2", export_with(raw_meta(1), "")).tensors, "w").handle().is_not_init());
  CHECK(reading_of("m.pt2", export_with(raw_meta(99), "\1\2")) ==
        "w scalar_type_99 [2] unreadable");
  CHECK(reading_of("m.pt2", export_with(raw_meta(7), "\1\2")) == Containing{"its storage has 2"});
  CHECK(names_held_by(open_bytes("m.pt2", export_with(R"("use_pickle": true)", save_of("a")))) ==
        "w.a");
  CHECK(skipped_in(open_bytes("m.pt2",
                              export_with(raw_meta(1), "\1\2",
                                          {{"m/data/weights/weight_1", "\1"},
                                           {"m/data/aotinductor/model/model.so", "\177ELF\2"}}))) ==
        "data/weights/weight_1 data/aotinductor/model/model.so");
}

TEST_CASE("a .pt2 may not stand for much more work than its size", "[pytorch]") {
  CHECK(reading_of("m.pt2", export_with(R"("use_pickle": true}, "v": {"path_name": "weight_0", )"
                                        R"("use_pickle": true)",
                                        save_of("a"))) == Containing{"two entries refer"});
  CHECK(reading_of("m.pt2", zip_bytes({{"m/archive_format", "pt2"},
                                       {"m/data/weights/model_weights_config.json",
                                        std::string(std::size_t{2} << 20U, ' '),
                                        ZipMethod::Deflated}})) == Containing{"inflated size"});
}

TEST_CASE("the one model of a package keeps its names", "[pytorch]") {
  const TensorFile file = open(data_path("pytorch/package.pt"));
  CHECK(file.files[0].format == "torch-package");
  CHECK(names_held_by(file) == "weight bias");
  CHECK(summary_of(file, "weight") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(metadata_as_json(file) == R"({"model.settings.rate":0.5})");
  CHECK(skipped_in(file) == "model/notes.txt:other");
}

TEST_CASE("several pickles of a package go under their resources' names", "[pytorch]") {
  const std::vector<ZipItem> saved = members_for(dict({text("w"), view()}));
  // As torch.fx packages a module.
  const std::string reduced =
      "(" + text("reduce_package") + "K\1cf\ng\n(" + dict({text("v"), view()}) + "ttQ.";
  CHECK(names_held_by(open_bytes("p.pt", zip_bytes({{"p/.data/0.storage", saved.at(1).content},
                                                    {"p/.data/extern_modules", "torch"},
                                                    {"p/a/data.pkl", saved.at(0).content},
                                                    {"p/a/b/traced.pkl", reduced}}))) ==
        "a.data.w a.b.traced.v");
}

TEST_CASE("joblib's compressors are read, under any name", "[pytorch]") {
  const std::string method = GENERATE("zlib", "bz2", "lzma", "xz", "lz4");
  const std::string bytes = read_text(data_path("pytorch/" + method + ".joblib"));
  for (const std::string path : {"m.joblib", "m.sav", "m.pkl.z"}) {
    CHECK(reading_of(path, bytes) == "w float32 [3] 0.0 1.0 2.0; half bfloat16 [2] 1.5 -2.0");
  }
  CHECK(reading_of("m.joblib", bytes.substr(0, bytes.size() - 9)) == Containing{"cut off"});
  CHECK(reading_of("t.txt", "x^2,y\n1,2\n") == "t int64 [2] 1 2");
}

TEST_CASE("an object array that holds arrays gives way to them", "[pytorch][numpy]") {
  const TensorFile file = open(data_path("numpy/dict.npy"));
  CHECK(described(file) == "w float32 [2] 0.0 1.0; inner.b float32 [2] 1.0 2.0");
  CHECK(joined(file.numbers.ids(), " ") == "loss");
  CHECK(metadata_as_json(file) == R"({"loss":0.5,"name":"run"})");
  CHECK(file.skipped.empty());
  CHECK(described(open(data_path("numpy/ragged.npz"))) ==
        "rows.0.0 float32 [2] 0.0 1.0; rows.0.1 float32 [1] 0.0; plain float32 [2] 0.0 1.0");
  const std::string bytes = read_text(data_path("numpy/dict.npy"));
  CHECK(names_held_by(open_bytes("m.npy", bytes + bytes)) == "w inner.b part2.w part2.inner.b");
}

}  // namespace
}  // namespace tenspect::test::opcodes
