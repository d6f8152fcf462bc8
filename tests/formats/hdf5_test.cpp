#include <cmath>
#include <filesystem>

#include "formats/opened_files.hpp"

namespace tenspect::test {
namespace {

const TensorFile& hdf5_kinds() {
  static const TensorFile file = open(data_path("hdf5/kinds.h5"));
  return file;
}

std::string hdf5_read_error(const TensorFile& file, const std::string& name) {
  return error_of([&] { static_cast<void>(values_named(file, name)); });
}

TEST_CASE("each HDF5 type, layout and filter gives the values that h5py wrote", "[hdf5]") {
  const std::vector<double> grid = doubles_of(arange(DType::Float64, {5, 7}));
  std::size_t count = 0;
  for (const char* name : {"hdf5/kinds.h5", "hdf5/filters.h5", "hdf5/classic.h5"}) {
    const TensorFile file = open(data_path(name));
    for (const NamedTensors::Entry& entry : file.tensors) {
      if (entry.id.starts_with("same.") || file.tensors.size() <= 3) {
        INFO(entry.id);
        CHECK(entry.tensor.shape() == Shape{5, 7});
        CHECK(doubles_of(entry.tensor) == grid);
        ++count;
      }
    }
  }
  CHECK(count == 24);
  for (const char* dtype :
       {"int8", "uint16", "int32", "uint64", "float16", "bfloat16", "complex64"}) {
    CHECK(name_of(named(hdf5_kinds().tensors, std::string("same.") + dtype).dtype()) == dtype);
  }
  CHECK(named(hdf5_kinds().tensors, "flags").dtype() == DType::Bool);
}

TEST_CASE("what an HDF5 file never wrote has the fill value", "[hdf5]") {
  CHECK(values_named(hdf5_kinds(), "holes") == std::vector<double>{7, 7, 1, 1, 7, 7});
  CHECK(values_named(hdf5_kinds(), "unwritten") == std::vector<double>{3, 3});
}

TEST_CASE("a long HDF5 index is read with the values", "[hdf5]") {
  CHECK(values_named(hdf5_kinds(), "long") == doubles_of(arange(DType::UInt8, {200})));
}

TEST_CASE("HDF5 attributes are metadata", "[hdf5]") {
  CHECK(
      metadata_as_json(hdf5_kinds()) ==
      R"({"best":true,"epoch":3,"rates":[0.5,0.25],"title":"run","same.bfloat16.dtype":"bfloat16"})");
}

TEST_CASE("the floats in HDF5 attributes of any type are plain numbers", "[hdf5]") {
  const TensorFile file = open(data_path("hdf5/attributes.h5"));
  CHECK(joined(file.numbers.ids(), " ") == "loss ragged record wave");
  CHECK(std::isnan(doubles_of(named(file.numbers, "loss")).at(0)));
  CHECK(std::isnan(doubles_of(named(file.numbers, "ragged")).at(2)));
  CHECK(std::isnan(doubles_of(named(file.numbers, "record")).at(1)));
  CHECK(doubles_of(named(file.numbers, "wave")) == std::vector<double>{1, 2});
}

TEST_CASE("Keras' index stands for its shards", "[hdf5]") {
  TemporaryFolder folder;
  std::filesystem::copy_file(data_path("hdf5/classic.h5"), folder.path("m_0.weights.h5"));
  folder.write("m.weights.json", R"({"metadata": {"total_size": 140.0},
                                     "weight_map": {"/": ["m_0.weights.h5"]}})");
  CHECK(names_held_by(open(folder.path("m.weights.json"))) == "grid");
  folder.write("n.weights.json", R"({"weight_map": {"/": ["m_0.weights.h5", "m_1.weights.h5"]}})");
  CHECK(refusal_of_path(folder.path("n.weights.json")) == Containing{"1 of 2 shards is missing"});
}

TEST_CASE("an HDF5 dataset that cannot be read says why, and spoils no other", "[hdf5]") {
  CHECK(hdf5_read_error(hdf5_kinds(), "zfp") == Containing{"filter 32013 (H5Z-ZFP"});
  CHECK(hdf5_read_error(hdf5_kinds(), "text") == Containing{"strings"});
  CHECK(named(hdf5_kinds().tensors, "vast").unreadable_reason() ==
        Containing{"limit on declared work"});
}

TEST_CASE("nothing in an HDF5 file leads to another file", "[hdf5]") {
  CHECK(skipped_in(hdf5_kinds()) == "out.link same.top:other");
  CHECK(hdf5_read_error(hdf5_kinds(), "out.raw") == Containing{"external storage"});
  CHECK(hdf5_read_error(hdf5_kinds(), "out.virtual") == Containing{"another file, 'classic.h5'"});
  CHECK(hdf5_read_error(hdf5_kinds(), "out.virtual_of_raw") == Containing{"no values of its own"});
}

TEST_CASE("a user block may hold any text", "[hdf5]") {
  std::string bytes = read_text(data_path("hdf5/kinds.h5"));
  bytes.replace(0, 5, GENERATE("<?xml", "MATLA"));
  CHECK(values_named(open_bytes("a.mat", bytes), "flags") == std::vector<double>{1, 0});
}

TEST_CASE("a Keras model opens as its weights", "[hdf5]") {
  const TensorFile file = open(data_path("hdf5/model.keras"));
  CHECK(file.files.at(0).format == "keras");
  CHECK(values_named(file, "dense.0") == std::vector<double>{0, 1, 2, 3, 4, 5, 6});
  CHECK(file.skipped.empty());
}

TEST_CASE("a damaged HDF5 chunk is named", "[hdf5]") {
  std::string bytes = read_text(data_path("hdf5/classic.h5"));
  CHECK(refusal_of_bytes("a.h5", bytes.substr(0, 3000)) == Containing{"cut off"});
  ++bytes.back();
  CHECK(hdf5_read_error(open_bytes("a.h5", bytes), "grid") ==
        Containing{"chunk [1, 1]: the compressed data is damaged"});
}

}  // namespace
}  // namespace tenspect::test
