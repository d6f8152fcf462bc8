#include <string>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr const char* kSampleWeight = "float32 [2, 3] 0.0 1.0 2.0 3.0 4.0 5.0";

std::string sample_reading(const std::string& name) {
  return described(open(data_path("json/" + name)));
}

}  // namespace

TEST_CASE("a KServe body lists its tensors by name", "[json]") {
  const TensorFile file = open(data_path("json/kserve.json"));
  CHECK(described(file) ==
        std::string("pixels ") + kSampleWeight + "; prompt string [1] unreadable");
  CHECK(metadata_as_json(file) == R"({"id":"42","outputs.0.name":"scores"})");
  CHECK(json_reading(R"({"outputs": [{"name": "y", "shape": [2, 1], "datatype": "BF16",
                                      "data": [[1], [2]]}]})") == "y bfloat16 [2, 1] 1.0 2.0");
  CHECK(json_reading(R"({"inputs": [{"name": "x", "shape": [3], "datatype": "BOOL",
                                     "data": [true]}]})") == Containing{"x: shape [3] needs 3"});
}

TEST_CASE("Triton's binary data follows its JSON", "[json]") {
  CHECK(sample_reading("triton_binary.json") ==
        std::string("scores ") + kSampleWeight + "; ids int64 [2] 7 -8");
  std::string body = read_text(data_path("json/triton_binary.json"));
  body.pop_back();
  CHECK(json_reading(body) == Containing{"ids: needs 16 bytes of binary data"});
}

TEST_CASE("TF Serving rows are stacked where they can be", "[json]") {
  CHECK(json_reading(R"({"instances": [[1, 2], [3, 4]]})") == "instances int64 [2, 2] 1 2 3 4");
  CHECK(json_reading(R"({"instances": [{"a": [1, 2], "s": "x"}, {"a": [3, 4], "s": "y"}]})") ==
        "instances.a int64 [2, 2] 1 2 3 4");
  CHECK(json_reading(R"({"predictions": [{"a": [1, 2]}, {"a": [3]}]})") ==
        "predictions.0.a int64 [2] 1 2; predictions.1.a int64 [1] 3");
}

TEST_CASE("ndarray and OpenCV objects are one tensor", "[json]") {
  CHECK(sample_reading("ndarray.json") == "ndarray float64 [2, 3] 0.0 1.0 2.0 3.0 4.0 5.0");
  CHECK(json_reading(R"({ // a comment
                         "m": {"type_id": "opencv-matrix", "rows": 1, "cols": 1, "dt": "3f",
                               "data": [1., .Nan, -.Inf]}})") ==
        "m float32 [1, 1, 3] 1.0 nan -inf");
}

TEST_CASE("Burn JSON records read the same in each release, and gzipped", "[json]") {
  for (const char* name : {"burn.json", "burn.json.gz", "burn_v0_13.json"}) {
    CHECK(sample_reading(name) == std::string("linear.weight ") + kSampleWeight);
  }
  CHECK(json_reading(R"({"metadata": {"float": "half::binary16::f16", "int": "i16"},
                         "item": {"w": {"value": [15360], "shape": [1]}}})") ==
        "w float16 [1] 1.0");
}

TEST_CASE("Burn TensorData holds bytes, not values", "[json]") {
  CHECK(json_reading(R"({"bytes": [0, 0, 128, 63], "shape": [1], "dtype": "F32"})") ==
        "t float32 [1] 1.0");
  CHECK(json_reading(R"({"bytes": [1, 0, 0, 0], "shape": [1], "dtype": {"Bool": "U32"}})") ==
        "t bool [1] True");
  CHECK(json_reading(R"({"bytes": [0, 0], "shape": [1], "dtype": "F32"})") ==
        Containing{"needs 4 bytes"});
}

TEST_CASE("Polygraphy's arrays are embedded NumPy and PyTorch files", "[json]") {
  CHECK(sample_reading("polygraphy_outputs.json") ==
        std::string("scores ") + kSampleWeight + "; ids int64 [2] 7 -8");
  CHECK(sample_reading("polygraphy_inputs.json") ==
        std::string("0.x ") + kSampleWeight + "; 1.x float32 [2, 3] 1.0 2.0 3.0 4.0 5.0 6.0");
  CHECK(json_reading(R"({"array": "WzFd", "polygraphy_class": "ndarray"})") ==
        Containing{"neither a NumPy nor a PyTorch file"});
}

TEST_CASE("KServe's gRPC messages are read in both of protobuf's spellings", "[json]") {
  const auto input = [](const std::string& members, const std::string& rest = "") {
    return json_reading(R"({"inputs": [{"name": "x", )" + members + "}]" + rest + "}");
  };
  CHECK(
      input(R"("datatype": "FP32", "shape": [2, 1], "contents": {"fp32_contents": [3, "NaN"]})") ==
      "x float32 [2, 1] 3.0 nan");
  CHECK(input(R"("datatype": "INT64", "shape": ["2"],
                 "contents": {"boolContents": [], "int64Contents": ["9007199254740993", "-1"]})") ==
        "x int64 [2] 9007199254740993 -1");
  CHECK(input(R"("datatype": "INT8", "contents": {"intContents": [4]})") == "x int8 [] 4");
  CHECK(input(R"("datatype": "FP32", "shape": ["1"])", R"(, "rawInputContents": ["AACAPw=="])") ==
        "x float32 [1] 1.0");
  CHECK(input(R"("datatype": "FP32", "shape": [2])", R"(, "raw_input_contents": ["AACAPw=="])") ==
        Containing{"needs 8 bytes"});
  CHECK(input(R"("datatype": "BYTES", "shape": -1, "data": "hi")") == "x string [1] unreadable");
}

TEST_CASE("numbers that a dialect leaves aside are skipped as numbers", "[json]") {
  const std::string outputs =
      R"({"outputs": [{"name": "y", "shape": [], "datatype": "FP32", "data": [1]}], )";
  CHECK(besides_tensors("t.json", outputs + R"("logits": [0.5]})") == Containing{"logits: "});
  CHECK(besides_tensors("t.json", outputs + R"("parameters": {"loss": NaN}})") ==
        Containing{"parameters: "});
  CHECK(besides_tensors("t.json", outputs + R"("parameters": {"top_k": 5}, "id": null})").empty());
  CHECK(json_reading(R"({"predictions": [{"p": null}, {"p": null}]})") ==
        "predictions.p float64 [2] nan nan");
}

TEST_CASE("values that fill a shape are one tensor, under other programs' keys", "[json]") {
  for (const char* members :
       {R"("value": [1, 2, 3, 4], "shape": [2, 2])",
        R"("values": [1, 2, 3, 4], "dims": ["2", "2"])",
        R"("data": [1, 2, 3, 4], "shape": [2, 2], "device": "cpu", "requires_grad": false)",
        R"("data": [1, 3, 2, 4], "shape": [2, 2], "order": "F")",
        R"("__ndarray__": [[1, 2], [3, 4]], "shape": [2, 2], "dtype": "int64")"}) {
    INFO(members);
    CHECK(json_reading(std::string(R"({"w": {)") + members + "}}") == "w int64 [2, 2] 1 2 3 4");
  }
  CHECK(json_reading(R"({"value": [1], "shape": [5]})") == "value int64 [1] 1; shape int64 [1] 5");
}

TEST_CASE("the type codes in ONNX's and TensorFlow's JSON are not tensors", "[json]") {
  CHECK(json_reading(R"({"irVersion": "9", "graph": {}})") == Containing{"an ONNX model in JSON"});
  CHECK(json_reading(R"({"dims": ["1"], "data_type": 1, "float_data": [2]})") ==
        Containing{"an ONNX tensor in JSON"});
  CHECK(besides_tensors("t.json", R"({"y": {"dtype": "DT_FLOAT", "floatVal": [1]}})") ==
        Containing{"y: it is a TensorFlow TensorProto"});
}

}  // namespace tenspect::test
