#include <sys/stat.h>

#include "formats/opened_files.hpp"
#include "support/process.hpp"

namespace tenspect::test {
namespace {

std::string proto_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) {
    bytes += static_cast<char>(value | 0x80U);
  }
  return bytes + static_cast<char>(value);
}

std::string proto_number(std::uint64_t field, std::int64_t value) {
  return proto_varint(field * 8) + proto_varint(static_cast<std::uint64_t>(value));
}

std::string proto_bytes(std::uint64_t field, const std::string& body) {
  return proto_varint(field * 8 + 2) + proto_varint(body.size()) + body;
}

constexpr std::int64_t kOnnxFloat = 1;
constexpr std::int64_t kOnnxInt64 = 7;

/// A `TensorProto` of one axis, less its values.
std::string onnx_vector(const std::string& name, std::int64_t type, std::int64_t size) {
  return proto_number(1, size) + proto_number(2, type) + proto_bytes(8, name);
}

std::string onnx_one_float(const std::string& name, float value) {
  return onnx_vector(name, kOnnxFloat, 1) + proto_bytes(9, little_endian_bytes(value));
}

std::string onnx_model_of(const std::string& graph) {
  return proto_number(1, 10) + proto_bytes(7, graph);
}

std::string onnx_initializer(const std::string& tensor) { return proto_bytes(5, tensor); }

std::string onnx_tensor_refusal(const std::string& tensor) {
  return refusal_of_bytes("m.onnx", onnx_model_of(onnx_initializer(tensor)));
}

/// A model of one tensor `w` with two floats.
std::string onnx_external_model(const std::vector<std::pair<std::string, std::string>>& entries) {
  std::string tensor = onnx_vector("w", kOnnxFloat, 2);
  for (const auto& [key, value] : entries) {
    tensor += proto_bytes(13, proto_bytes(1, key) + proto_bytes(2, value));
  }
  return onnx_model_of(onnx_initializer(tensor + proto_number(14, 1)));
}

/// A model in a subfolder, with three floats beside it in w.bin and in the folder above.
struct OnnxExternalFolder {
  TemporaryFolder folder;

  std::string model(const std::vector<std::pair<std::string, std::string>>& entries) {
    const std::string floats =
        little_endian_bytes(1.0F) + little_endian_bytes(2.0F) + little_endian_bytes(3.0F);
    folder.write("w.bin", floats);
    folder.write("m/w.bin", floats);
    return folder.write("m/model.onnx", onnx_external_model(entries));
  }
};

/// A `ValueInfoProto`. `type` is a `TypeProto`.
std::string onnx_value(const std::string& name, const std::string& type) {
  return proto_bytes(1, name) + proto_bytes(2, type);
}

/// Each of `extents` is a `Dimension`.
std::string onnx_tensor_type(std::int64_t type, const std::vector<std::string>& extents) {
  std::string shape;
  for (const std::string& extent : extents) {
    shape += proto_bytes(1, extent);
  }
  return proto_bytes(1, proto_number(1, type) + proto_bytes(2, shape));
}

}  // namespace

TEST_CASE("a graph's inputs and outputs are listed with all that they leave open", "[onnx]") {
  const std::string image = onnx_tensor_type(
      kOnnxFloat, {proto_bytes(2, "n + 1"), proto_number(1, 3), proto_number(1, -1), ""});
  TemporaryFolder folder;
  const std::string model = folder.write(
      "m.onnx",
      onnx_model_of(
          onnx_initializer(onnx_one_float("w", 1)) + proto_bytes(11, onnx_value("image", image)) +
          proto_bytes(11, onnx_value("w", proto_bytes(1, proto_number(1, kOnnxFloat)))) +
          proto_bytes(11,
                      onnx_value("text", proto_bytes(9, proto_bytes(1, onnx_tensor_type(8, {}))))) +
          proto_bytes(12, onnx_value("boxes", proto_bytes(4, proto_bytes(1, image))))));
  const std::string json = run_tenspect({"inspect", model, "--json"}).out;
  CHECK(json_at(json, "/files/0/inputs/0/shape") == R"(["n + 1",3,null,null])");
  CHECK(json_at(json, "/files/0/inputs/0/optional") == "false");
  CHECK(json_at(json, "/files/0/inputs/1/shape") == "null");
  CHECK(json_at(json, "/files/0/inputs/1/optional") == "true");
  CHECK(json_at(json, "/files/0/inputs/2/shape") == "[]");
  CHECK(json_string_at(json, "/files/0/inputs/2/dtype") == "string");
  CHECK(json_at(json, "/files/0/inputs/2/optional") == "true");
  CHECK(json_string_at(json, "/files/0/outputs/0/dtype") == "sequence");

  // It needs one input, so each unnamed tensor is taken for that.
  folder.save("good.npy", Tensor::from_values<float>(DType::Float32, {1, 3, 1, 1}, {1, 2, 3}));
  folder.save("grey.npy", Tensor::from_values<float>(DType::Float32, {1, 1, 1, 1}, {1}));
  CHECK(run_shell("tenspect check . --fits m.onnx", folder.root()).out ==
        "./grey.npy: grey: shape: shape [1, 1, 1, 1] does not fit [n + 1, 3, *, *]: axis 1 is 1, "
        "not 3\n2 tensors checked: 1 failure\n");

  folder.write("list.onnx", onnx_model_of(proto_bytes(11, onnx_value("xs", proto_bytes(4, "")))));
  CHECK(run_shell("tenspect check good.npy --fits list.onnx", folder.root()).err ==
        Containing{"'xs' is of type sequence"});
}

TEST_CASE("every ONNX type agrees with the onnx package, raw and listed", "[onnx]") {
  const TensorFile file = open(data_path("onnx/types.onnx"));
  int compared = 0;
  for (const auto& entry : file.tensors) {
    const std::string dtype = entry.id.substr(0, entry.id.find('.'));
    INFO(entry.id);
    if (dtype.starts_with("float6_") && entry.id.ends_with(".raw")) {
      CHECK(entry.tensor.unreadable_reason() == Containing{"float6"});
    } else if (!entry.id.ends_with(".values")) {
      ++compared;
      CHECK(entry.tensor.dtype_name() == dtype);
      CHECK(doubles_of(entry.tensor) == values_named(file, dtype + ".values"));
    }
  }
  CHECK(compared == 50);
}

TEST_CASE("ONNX constants are named by their output", "[onnx]") {
  const TensorFile file = open(data_path("onnx/branches.onnx"));
  CHECK(values_named(file, "scale") == std::vector<double>{0.5});
  CHECK(values_named(file, "one_float") == std::vector<double>{1.5});
  CHECK(values_named(file, "floats") == std::vector<double>{1, 2});
  CHECK(values_named(file, "one_int") == std::vector<double>{-7});
  CHECK(values_named(file, "ints") == std::vector<double>{-1, 0x1p40});
  CHECK(named(file.tensors, "one_int").shape().empty());
  CHECK(values_named(file, "lookup.table") == std::vector<double>{7, 8});
  CHECK(file.tensors.size() == 16);
}

TEST_CASE("ONNX subgraphs and functions prefix only the names that repeat", "[onnx]") {
  const TensorFile file = open(data_path("onnx/branches.onnx"));
  CHECK(values_named(file, "bias") == std::vector<double>{1});
  CHECK(values_named(file, "choose.then_branch.bias") == std::vector<double>{2});
  CHECK(values_named(file, "choose.else_branch.bias") == std::vector<double>{3});
  CHECK(values_named(file, "only_then") == std::vector<double>{20});
  CHECK(values_named(file, "Scale.scale") == std::vector<double>{4});
}

TEST_CASE("ONNX tensors of one name in one graph are numbered", "[onnx]") {
  const TensorFile file =
      open_bytes("m.onnx", onnx_model_of(onnx_initializer(onnx_one_float("w", 1)) +
                                         onnx_initializer(onnx_one_float("w", 2)) +
                                         onnx_initializer(onnx_one_float("w#2", 3))));
  CHECK(names_held_by(file) == "w w#3 w#2");
  CHECK(values_named(file, "w#3") == std::vector<double>{2});
  CHECK(notes_on(file) == Containing{"share a name"});
}

TEST_CASE("ONNX strings and sparse tensors are listed with the reason", "[onnx]") {
  const TensorFile file = open(data_path("onnx/branches.onnx"));
  for (const char* name : {"labels", "words"}) {
    CHECK(named(file.tensors, name).shape() == Shape{2});
    CHECK(named(file.tensors, name).unreadable_reason() == Containing{"strings"});
  }
  CHECK(named(file.tensors, "sparse").shape() == Shape{2, 3});
  CHECK(named(file.tensors, "sparse").unreadable_reason() == Containing{"sparse"});
}

TEST_CASE("ONNX tensors of an unknown type or without values are listed with the reason",
          "[onnx]") {
  const TensorFile file =
      open_bytes("m.onnx", onnx_model_of(onnx_initializer(onnx_vector("new", 99, 2)) +
                                         onnx_initializer(onnx_vector("bare", kOnnxFloat, 2))));
  CHECK(named(file.tensors, "new").unreadable_reason() == Containing{"type 99 is unknown"});
  CHECK(named(file.tensors, "bare").unreadable_reason() == Containing{"no values"});
}

TEST_CASE("an ONNX model's own fields are its metadata", "[onnx]") {
  CHECK(metadata_as_json(open(data_path("onnx/branches.onnx"))) ==
        R"({"ir_version":10,"producer_name":"make.py","opset_import.ai.onnx":21,"task":"test"})");
}

TEST_CASE("a lone ONNX tensor has its own name, or else the file's stem", "[onnx]") {
  CHECK(values_named(open(data_path("onnx/input_0.pb")), "input_0") ==
        std::vector<double>{1, 2, 3, 4});
  CHECK(values_named(open(data_path("onnx/scalar.pb")), "loss") == std::vector<double>{2.5});
}

TEST_CASE("ONNX is told by its content", "[onnx]") {
  const std::string path = GENERATE("onnx/branches.onnx", "onnx/input_0.pb", "onnx/scalar.pb");
  CHECK(open_bytes("download", read_text(data_path(path))).files.at(0).format == "onnx");
}

TEST_CASE("ONNX fields may be in any order, packed or not, and among unknown ones", "[onnx]") {
  const std::string tensor = proto_bytes(7, proto_varint(1) + proto_varint(300)) +
                             proto_bytes(900, "unknown") + proto_number(7, -3) +
                             proto_bytes(7, proto_varint(4)) + proto_number(2, kOnnxInt64) +
                             proto_bytes(1, proto_varint(2) + proto_varint(2));
  const TensorFile file = open_bytes("t.pb", tensor);
  CHECK(named(file.tensors, "t").shape() == Shape{2, 2});
  CHECK(values_named(file, "t") == std::vector<double>{1, 300, -3, 4});
}

TEST_CASE("a long ONNX list is read from any place", "[onnx]") {
  Random random(1);
  std::vector<double> values;
  std::string packed;
  for (int i = 0; i < 5000; ++i) {
    const std::int64_t value = random.between(-1000, 1'000'000) >> random.between(0, 20);
    values.push_back(static_cast<double>(value));
    packed += proto_varint(static_cast<std::uint64_t>(value));
  }
  const TensorFile file =
      open_bytes("t.pb", onnx_vector("w", kOnnxInt64, 5000) + proto_bytes(7, packed));
  CHECK(values_named(file, "w") == values);
  for (const std::int64_t start : {1023, 1024, 4998}) {
    CHECK(doubles_of(named(file.tensors, "w").with_layout(Layout({2}, {1}, start))) ==
          std::vector<double>{values[start], values[start + 1]});
  }
}

TEST_CASE("ONNX external data is read from beside the model", "[onnx]") {
  const TensorFile file = open(data_path("onnx/external/model.onnx"));
  CHECK(values_named(file, "weight") == std::vector<double>{0, 1, 2, 3, 4, 5});
  CHECK(values_named(file, "bias") == std::vector<double>{6, 7});
  CHECK(file.files.at(1).path == data_path("onnx/external/weights.bin"));
  CHECK(open(data_path("onnx/external")).notes.empty());
}

TEST_CASE("ONNX external data needs no offset and no length", "[onnx]") {
  OnnxExternalFolder files;
  CHECK(values_named(open(files.model({{"location", "./w.bin"}})), "w") ==
        std::vector<double>{1, 2});
  CHECK(values_named(open(files.model({{"location", "w.bin"}, {"offset", "4"}, {"length", "0"}})),
                     "w") == std::vector<double>{2, 3});
}

TEST_CASE("an output never replaces ONNX external data", "[onnx]") {
  OnnxExternalFolder files;
  const std::string model = files.model({{"location", "w.bin"}});
  const std::string data = files.folder.path("m/w.bin");
  CHECK(run_tenspect({"convert", model, "-o", data}).exit_code == 2);
  CHECK(read_text(data).size() == 12);
}

TEST_CASE("ONNX: external data outside the model's folder is refused", "[onnx]") {
  OnnxExternalFolder files;
  for (const std::string& location :
       {std::string("../w.bin"), std::string("a/../../w.bin"), files.folder.path("w.bin")}) {
    CHECK(refusal_of_path(files.model({{"location", location}})) == Containing{"outside"});
  }
}

TEST_CASE("ONNX: only values need the external data", "[onnx]") {
  OnnxExternalFolder files;
  const TensorFile file = open(files.model({{"location", "gone.bin"}}));
  CHECK(named(file.tensors, "w").shape() == Shape{2});
  CHECK(named(file.tensors, "w").unreadable_reason() == Containing{"m/gone.bin is missing"});
  CHECK(refusal_of_path(files.model({})) == Containing{"no file is named"});
}

TEST_CASE("ONNX: a pipe as external data is not waited for", "[onnx]") {
  OnnxExternalFolder files;
  const std::string model = files.model({{"location", "pipe"}});
  REQUIRE(::mkfifo(files.folder.path("m/pipe").c_str(), 0600) == 0);
  CHECK(notes_on(open(model)) == Containing{"m/pipe is missing"});
}

TEST_CASE("ONNX: cut-off external data is named", "[onnx]") {
  OnnxExternalFolder files;
  CHECK(refusal_of_path(files.model({{"location", "w.bin"}, {"offset", "8"}})) ==
        Containing{"w.bin: w: the file is cut off"});
}

TEST_CASE("ONNX: an external offset that is no size is refused", "[onnx]") {
  OnnxExternalFolder files;
  for (const char* offset : {"-4", "four", "99999999999999999999"}) {
    CHECK(refusal_of_path(files.model({{"location", "w.bin"}, {"offset", offset}})) ==
          Containing{"not a number of bytes"});
  }
}

TEST_CASE("ONNX: an external length that disagrees with the shape is refused", "[onnx]") {
  OnnxExternalFolder files;
  CHECK(refusal_of_path(files.model({{"location", "w.bin"}, {"length", "12"}})) ==
        Containing{"float32 [2] needs 8 bytes, but the file gives it 12"});
}

TEST_CASE("ONNX: raw data that disagrees with the shape is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal(onnx_vector("w", kOnnxFloat, 2) + proto_bytes(9, "abc")) ==
        Containing{"w: float32 [2] needs 8 bytes, but the file gives it 3"});
}

TEST_CASE("ONNX: a list that disagrees with the shape is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal(onnx_vector("w", kOnnxInt64, 1LL << 40) + proto_number(7, 1)) ==
        Containing{"but the file lists 1"});
  // A long one is counted only when it is read.
  const TensorFile file =
      open_bytes("t.pb", onnx_vector("w", kOnnxInt64, 2) + proto_bytes(7, std::string(5000, '\1')));
  CHECK(error_of([&] { static_cast<void>(values_named(file, "w")); }) ==
        Containing{"need 2 numbers, but the file lists 5,000"});
}

TEST_CASE("ONNX: a negative extent is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal(onnx_vector("w", kOnnxFloat, -1)) == Containing{"negative"});
}

TEST_CASE("ONNX: a rank past the limit is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal(proto_bytes(1, std::string(65, '\1'))) == Containing{"limit on rank"});
}

TEST_CASE("ONNX: a tensor without a type is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal(proto_bytes(8, "w")) == Containing{"has no data_type"});
}

TEST_CASE("ONNX: a cut-off file is named as such", "[onnx]") {
  CHECK(refusal_of_bytes("m.onnx", read_text(data_path("onnx/types.onnx")).substr(0, 1000)) ==
        Containing{"cut off: it has 1,000 bytes"});
  CHECK(refusal_of_bytes("t.pb", onnx_vector("w", kOnnxFloat, 2)) == Containing{"cut off"});
}

TEST_CASE("ONNX: a field that runs past its message is refused", "[onnx]") {
  const std::string model = onnx_model_of(onnx_initializer("\x4a\x05") + proto_bytes(2, "graph"));
  CHECK(refusal_of_bytes("m.onnx", model) == Containing{"past the end of its message"});
}

TEST_CASE("ONNX: a number of more than ten bytes is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal('\x08' + std::string(11, '\x80')) == Containing{"too long"});
}

TEST_CASE("ONNX: an unknown wire type is refused", "[onnx]") {
  CHECK(onnx_tensor_refusal("\x0f") == Containing{"starts no Protocol Buffers field"});
}

TEST_CASE("ONNX: subgraphs nested too deeply are refused", "[onnx]") {
  std::string graph;
  for (int i = 0; i < 200; ++i) {
    graph = proto_bytes(1, proto_bytes(5, proto_bytes(6, graph)));
  }
  CHECK(refusal_of_bytes("m.onnx", onnx_model_of(graph)) == Containing{"limit on nesting"});
}

TEST_CASE("ONNX: too many tensors are refused", "[onnx]") {
  CHECK(refusal_of_bytes("m.onnx", onnx_model_of(repeated_bytes(onnx_initializer(""), 500'001))) ==
        Containing{"limit on tensors in an ONNX model"});
}

TEST_CASE("ONNX: the tensors of a sequence or an optional are read", "[onnx]") {
  const std::string optional =
      proto_bytes(1, "maybe") + proto_number(2, 1) + proto_bytes(3, onnx_one_float("", 1));
  CHECK(values_named(open_bytes("o.pb", optional), "maybe") == std::vector<double>{1});
  const TensorFile sequence = open_bytes("s.pb", optional + proto_bytes(3, onnx_one_float("", 2)));
  CHECK(names_held_by(sequence) == "maybe.0 maybe.1");
  CHECK(values_named(sequence, "maybe.1") == std::vector<double>{2});
  const std::string nested =
      proto_bytes(1, "maybe") + proto_number(2, 3) + proto_bytes(5, optional);
  CHECK(values_named(open_bytes("n.pb", nested), "maybe") == std::vector<double>{1});
  const std::string map = proto_bytes(1, "maybe") + proto_number(2, 4) + proto_bytes(6, "");
  CHECK(refusal_of_bytes("n.pb", map) == Containing{"ONNX sequence, map or optional"});
  const std::string int8 = proto_bytes(1, "\2") + proto_number(2, 3) + proto_bytes(5, "\x10\1");
  CHECK(values_named(open_bytes("t.pb", int8), "t") == std::vector<double>{16, 1});
}

TEST_CASE("ONNX: a node's floats and fill value are plain numbers", "[onnx]") {
  const auto node = [](const std::string& op_type, const std::string& attribute) {
    return proto_bytes(1,
                       proto_bytes(3, "n") + proto_bytes(4, op_type) + proto_bytes(5, attribute));
  };
  const std::string floats = little_endian_bytes(1.5F) + little_endian_bytes(2.5F);
  const TensorFile file = open_bytes(
      "m.onnx", onnx_model_of(node("LinearRegressor",
                                   proto_bytes(1, "coefficients") + proto_bytes(7, floats)) +
                              node("ConstantOfShape", proto_bytes(1, "value") +
                                                          proto_bytes(5, onnx_one_float("", 3)))));
  CHECK(file.tensors.empty());
  CHECK(doubles_of(named(file.numbers, "n.coefficients")) == std::vector<double>{1.5, 2.5});
  CHECK(doubles_of(named(file.numbers, "n.value")) == std::vector<double>{3});
}

TEST_CASE("a failed download is not read as external data", "[onnx]") {
  TemporaryFolder folder;
  const std::string model =
      folder.write("model.onnx", read_text(data_path("onnx/external/model.onnx")));
  folder.write("weights.bin",
               "version https://git-lfs.github.com/spec/v1" + std::string(5000, ' '));
  CHECK(refusal_of_path(model) == Containing{"weights.bin: "});
  CHECK(refusal_of_path(model) == Containing{"a Git LFS pointer"});
  folder.write("weights.bin", "<script>" + std::string(5000, ' '));
  CHECK(refusal_of_path(model) == Containing{"an HTML page"});
}

}  // namespace tenspect::test
