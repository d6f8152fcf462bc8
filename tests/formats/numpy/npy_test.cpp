#include "formats/numpy/npy_bytes.hpp"
#include "formats/opened_files.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/summary.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

TensorFile npy_sample(const std::string& stem) { return open(data_path("numpy/" + stem + ".npy")); }

std::string npy_summary(const std::string& bytes) {
  return summary_of(open_bytes("a.npy", bytes), "a");
}

std::string npy_error_of(const std::string& bytes) { return refusal_of_bytes("a.npy", bytes); }

/// Zeros and ones, which every dtype holds.
std::vector<double> random_bits(Random& random, const Shape& shape) {
  std::vector<double> values(static_cast<std::size_t>(element_count_of(shape)));
  for (double& value : values) {
    value = static_cast<double>(random.between(0, 1));
  }
  return values;
}

TEST_CASE("a .npy file of any version gives NumPy's values", "[numpy]") {
  CHECK(npy_sample("float32").naming == Naming::FromStem);
  CHECK(summary_of(npy_sample("float32"), "float32") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(npy_sample("version2"), "version2") == "int16 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(npy_sample("version3"), "名") == "uint8 [1]: 1");
  CHECK(summary_of(npy_sample("version3"), "a\n'b\"") == "uint8 [1]: 2");
}

TEST_CASE("Fortran order shows as strides, and big-endian values are swapped", "[numpy]") {
  const TensorFile file = npy_sample("fortran_big_endian");
  CHECK(named(file.tensors, "fortran_big_endian").layout().strides() == Strides{1, 2});
  CHECK(summary_of(file, "fortran_big_endian") == "float64 [2, 3]: 0 1 2 3 4 5");
  CHECK(npy_summary(npy_of("'>c8'", "()", std::string("\x3f\x80\0\0\x40\0\0\0", 8))) ==
        "complex64 []: 1+2j");
}

TEST_CASE("the types that ml_dtypes saves are read, and V2 with a note", "[numpy]") {
  const TensorFile file = npy_sample("bfloat16");
  CHECK(summary_of(file, "bfloat16") == "bfloat16 [2]: 1.5 -2");
  CHECK(file.notes.at(0) == Containing{"V2 as bfloat16"});
  CHECK(npy_summary(npy_of("'<f1'", "(1,)", "<")) == "float8_e5m2 [1]: 1");
}

TEST_CASE("packed records give one tensor for each field", "[numpy]") {
  const TensorFile file = npy_sample("records");
  CHECK(names_held_by(file) == "id label xy inner.n inner.z");
  CHECK(summary_of(file, "id") == "uint8 [2]: 1 2");
  CHECK(summary_of(file, "label") == "string [2]: strings have no numeric values");
  CHECK(summary_of(file, "xy") == "float32 [2, 2]: 0.5 1.5 2.5 3.5");
  CHECK(summary_of(file, "inner.n") == "int16 [2]: -1 -2");
  CHECK(summary_of(file, "inner.z") == "complex64 [2]: 1+2j 3-4j");
  const Tensor& xy = named(file.tensors, "xy");
  CHECK(doubles_of(xy.with_layout(xy.layout().transposed(0, 1))) ==
        std::vector{0.5, 2.5, 1.5, 3.5});
}

TEST_CASE("aligned records are views, without their padding or titles", "[numpy]") {
  const TensorFile file = npy_sample("aligned_records");
  CHECK(names_held_by(file) == "é x");
  CHECK(summary_of(file, "é") == "uint8 [3, 2]: 0 3 1 4 2 5");
  CHECK(summary_of(file, "x") == "float64 [3, 2]: 0 1.5 0.5 2 1 2.5");
  CHECK(named(file.tensors, "x").layout() == Layout({3, 2}, {2, 6}, 1));
}

TEST_CASE("records that hold an object are listed, and none of their fields is read", "[numpy]") {
  const TensorFile file =
      open_bytes("a.npy", npy_of("[('o', '|O'), ('x', '<f4')]", "(9,)", "\x80\x02N."));
  CHECK(summary_of(file, "x") ==
        "float32 [9]: records that hold Python objects are saved as a pickle");
}

TEST_CASE("a .npy header is read however it is spelled", "[numpy]") {
  const std::string header =
      GENERATE("{'shape':(1,2),'fortran_order':False,'descr':'u1'}",
               "{\"descr\": \"|u1\", \"fortran_order\": False, \"shape\": (1L, 2L,), }  \r\n",
               "{u'descr': u'B', 'fortran_order': True, 'shape': [1, 2]}",
               "{'descr': 'uint8',\n 'fortran_order': False,\t'shape': ( 1 , 2 )}");
  CHECK(npy_summary(npy_with_header(header, "\x05\x06")) == "uint8 [1, 2]: 5 6");
}

TEST_CASE("an empty array may have huge other axes", "[numpy]") {
  CHECK(npy_summary(npy_of("'<f8'", "(1000000000000, 0)")) == "float64 [1000000000000, 0]:");
}

TEST_CASE("every array that was saved into one .npy file is read", "[numpy]") {
  const std::string one = npy_of("'u1'", "()", "\x01");
  const TensorFile file = open_bytes("a.npy", one + npy_of("'u1'", "(2,)", "\x02\x03"));
  CHECK(summary_of(file, "part1") == "uint8 []: 1");
  CHECK(summary_of(file, "part2") == "uint8 [2]: 2 3");
  CHECK(file.skipped.empty());
}

TEST_CASE("an object array does not hide the array that was saved after it", "[numpy]") {
  const std::string bytes = npy_of("'O'", "()", "\x80\x02N.") + npy_of("'u1'", "()", "\x01");
  CHECK(summary_of(open_bytes("a.npy", bytes), "part2") == "uint8 []: 1");
}

TEST_CASE("bytes after the array of a .npy file are skipped as numbers", "[numpy]") {
  const std::string tail = GENERATE(std::string("xyz"), npy_of("'u1'", "(9,)", "cut"));
  const TensorFile file = open_bytes("a.npy", npy_of("'u1'", "()", "\x01") + tail);
  CHECK(summary_of(file, "a") == "uint8 []: 1");
  CHECK(skipped_in(file) == "-");
}

TEST_CASE("a .npy file that names bfloat16 needs no note", "[numpy]") {
  const TensorFile file = open_bytes("a.npy", npy_of("'bfloat16'", "()", "\xc0\x3f"));
  CHECK(summary_of(file, "a") == "bfloat16 []: 1.5");
  CHECK(file.notes.empty());
}

TEST_CASE("a .npy file is read from a pipe", "[numpy]") {
  const Outcome outcome =
      run_shell("cat data/numpy/version2.npy | tenspect inspect - --values --json");
  CHECK(json_at(outcome.out, "/tensors/0/values") == "[[0,1,2],[3,4,5]]");
}

TEST_CASE("a written .npy file has the bytes that NumPy writes", "[numpy]") {
  TemporaryFolder folder;
  CHECK(read_text(folder.save("a.npy", arange(DType::Float32, {2, 3}))) ==
        read_text(data_path("numpy/float32.npy")));
}

TEST_CASE("every dtype that NumPy has survives a .npy file, in any shape", "[numpy]") {
  TemporaryFolder folder;
  Random random(1);
  int dtype_count = 0;
  for (const DTypeInfo& info : dtype_table()) {
    if (!npy_holds(info.dtype)) {
      continue;
    }
    ++dtype_count;
    for (const Shape& shape : {Shape{}, Shape{5}, Shape{0, 3}, Shape{2, 3, 4}}) {
      const Tensor saved = tensor_of(info.dtype, shape, random_bits(random, shape));
      const Tensor read = named(open(folder.save("a.npy", saved)).tensors, "a");
      CHECK(read.dtype() == info.dtype);
      CHECK(read.shape() == shape);
      CHECK((read.values() == saved.values()));
    }
  }
  CHECK(dtype_count == 14);
}

TEST_CASE("bfloat16 into a .npy file is an error that suggests a cast", "[numpy]") {
  TemporaryFolder folder;
  CHECK(error_of([&] { folder.save("a.npy", arange(DType::BFloat16, {2})); }) ==
        Containing{"add cast=float32"});
}

TEST_CASE("a .npy file without its magic is refused", "[numpy]") {
  CHECK(npy_error_of(std::string(64, '\x7f')) == Containing{"not a .npy file"});
}

TEST_CASE("a .npy file of an unknown version is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'u1'", "(0,)").replace(6, 1, "\x04")) == Containing{"version 4"});
}

TEST_CASE("a .npy file that is cut off says so at any length", "[numpy]") {
  const std::string bytes = read_text(data_path("numpy/float32.npy"));
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    CHECK(npy_error_of(bytes.substr(0, size)) == Containing{"cut off"});
  }
  CHECK(npy_error_of(bytes.substr(0, 150)) ==
        Containing{"needs 24 bytes after the header, and it has 22"});
}

TEST_CASE("a .npy header that lacks a key is refused", "[numpy]") {
  CHECK(npy_error_of(npy_with_header("{'descr': 'u1', 'shape': ()}", "x")) ==
        Containing{"no 'fortran_order'"});
}

TEST_CASE("a .npy header with an open quote is refused", "[numpy]") {
  CHECK(npy_error_of(npy_with_header("{'descr")) == Containing{"a closing quote"});
}

TEST_CASE("a .npy header with text after its dict is refused", "[numpy]") {
  CHECK(npy_error_of(npy_with_header("{} {}")) == Containing{"expected its end"});
}

TEST_CASE("a .npy header that holds code is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("print(1)", "()")) ==
        Containing{"expected a value but found print(1)"});
}

TEST_CASE("a .npy header with a bad escape is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'\\xzz'", "()")) == Containing{"a character's code"});
}

TEST_CASE("a .npy order that is not a bool is refused", "[numpy]") {
  CHECK(npy_error_of(npy_with_header("{'descr': 'u1', 'fortran_order': 'F', 'shape': ()}", "x")) ==
        Containing{"neither True nor False"});
}

TEST_CASE("an unknown NumPy dtype is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'<i3'", "()", "abc")) == Containing{"'<i3' is not a NumPy dtype"});
}

TEST_CASE("a NumPy field without a type is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("[('a',)]", "()")) == Containing{"a field is not (name, type)"});
}

TEST_CASE("NumPy fields that spell one name are numbered", "[numpy]") {
  const std::string bytes = npy_of("[('x.y', 'u1'), ('x', [('y', 'u1')])]", "()", "ab");
  CHECK(names_held_by(open_bytes("a.npy", bytes)) == "x.y x.y#2");
}

TEST_CASE("a .npy shape that is not integers is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'u1'", "('2',)", "ab")) == Containing{"not a tuple of integers"});
}

TEST_CASE("a negative .npy extent is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'u1'", "(-1, -2)", "ab")) == Containing{"negative"});
}

TEST_CASE("a .npy extent above 63 bits is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'u1'", "(18446744073709551617,)", "a")) == Containing{"fits 63 bits"});
}

TEST_CASE("a .npy size that would wrap to zero is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("'<f8'", "(2305843009213693952,)")) == Containing{"overflows"});
}

TEST_CASE("a .npy rank past the limit is refused", "[numpy]") {
  std::string ones;
  for (int axis = 0; axis < 64; ++axis) {
    ones += "1,";
  }
  const TensorFile at_limit =
      open_bytes("a.npy", npy_of("[('a', 'u1'), ('b', '<u2')]", "(" + ones + ")", "\x01\x02\x01"));
  CHECK(summary_of(at_limit, "b") == Containing{"]: 258"});
  CHECK(npy_error_of(npy_of("'u1'", "(" + ones + "1)", "a")) == Containing{"limit on rank"});
}

TEST_CASE("a .npy header nested past the limit is refused", "[numpy]") {
  CHECK(npy_error_of(npy_with_header(std::string(100'000, '('))) == Containing{"limit on nesting"});
}

TEST_CASE("a .npy header larger than the limit is refused unread", "[numpy]") {
  CHECK(npy_error_of(npy_with_header("{}").replace(8, 4, "\xff\xff\xff\xff")) ==
        Containing{"limit on .npy header size"});
}

TEST_CASE("more NumPy fields than the limit are refused", "[numpy]") {
  CHECK(npy_error_of(npy_of(npy_fields(16'385), "(0,)")) == Containing{"limit on fields"});
}

TEST_CASE("a NumPy field name past the limit is refused", "[numpy]") {
  CHECK(npy_error_of(npy_of("[('" + std::string(1025, 'a') + "', 'u1')]", "(0,)")) ==
        Containing{"limit on NumPy field name"});
}

}  // namespace
}  // namespace tenspect::test
