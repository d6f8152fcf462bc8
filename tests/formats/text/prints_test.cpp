#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

/// As a file, which reads the same from a pipe.
std::string pasted(const std::string& text) {
  std::string reading = reading_of("t.txt", text);
  if (!reading.starts_with("error")) {
    CHECK(reading_of("t", text) == reading);
  }
  return reading;
}

bool rounds_to_print(const Tensor& exact, const TensorFile& print) {
  return diff(exact, print.tensors.begin()->tensor, {.allow_rounding = true}).passes();
}

bool rounds_to_text(const std::vector<double>& exact, const std::string& text) {
  const TensorFile print = open_bytes("t.txt", text);
  const Tensor& printed = print.tensors.begin()->tensor;
  return rounds_to_print(tensor_of(printed.dtype(), printed.shape(), exact), print);
}

}  // namespace

TEST_CASE("PyTorch's prints give their dtype, shape and device", "[print]") {
  CHECK(
      pasted(
          "tensor([[ 1.5000, -2.0000],\r\n        [    nan,    -inf]], grad_fn=<MulBackward0>)") ==
      "t float32 [2, 2] 1.5 -2.0 nan -inf");
  CHECK(pasted("Parameter containing:\ntensor([1., 2.], device='cuda:0',\n"
               "       dtype=torch.bfloat16, requires_grad=True)") == "t bfloat16 [2] 1.0 2.0");
  CHECK(pasted("\xef\xbb\xbf  tensor([\xe2\x88\x92"
               "1.5000,\xc2\xa0 2.0000])") == "t float32 [2] -1.5 2.0");
  CHECK(pasted("tensor(7)") == "t int64 [] 7");
  CHECK(pasted("tensor([ True, False])") == "t bool [2] True False");
  CHECK(pasted("tensor([], size=(0, 3))") == "t float32 [0, 3]");
  CHECK(pasted("tensor([1.+2.j])") == Containing{"t complex64 [1]"});
  const TensorFile file = open_bytes("t.txt", "tensor(1.0000e-05, device='cuda:1')");
  CHECK(file.files[0].format == "print");
  CHECK(named(file.tensors, "t").provenance().device == "cuda:1");
  CHECK(named(file.tensors, "t").location() == TensorLocation::Device);
}

TEST_CASE("a launcher's mark may start each line of a print", "[print]") {
  const std::string mark = GENERATE("[rank0]:", "3: ", "web-1  | ", "> ", "E   ");
  CHECK(pasted(mark + "tensor([[1., 2.],\r\n" + mark + "\n" + mark + "  [3., 4.]],\n" + mark +
               " dtype=torch.float16)") == "t float16 [2, 2] 1.0 2.0 3.0 4.0");
  // Another rank's row is no part of it.
  CHECK(pasted(mark + "tensor([[1., 2.],\n[rank1]: [3., 4.]])").starts_with("error"));
}

TEST_CASE("a log may have colours, and prompts without what was typed", "[print]") {
  CHECK(pasted("\x1b[1;32mtensor([\x1b[0m1., nan])\n") == "t float32 [2] 1.0 nan");
  CHECK(pasted("(Pdb) tensor([1., nan])\n(Pdb) ") == "t float32 [2] 1.0 nan");
}

TEST_CASE("the prints of NumPy, JAX and TensorFlow are read", "[print]") {
  CHECK(pasted("array([[1, 2]],\n      dtype=uint8)") == "t uint8 [1, 2] 1 2");
  CHECK(pasted("array([0.5, 1. ])") == "t float64 [2] 0.5 1.0");
  CHECK(pasted("[[ 0.5 -1. ]\n [ 2.   3. ]]\n") == "t float64 [2, 2] 0.5 -1.0 2.0 3.0");
  CHECK(pasted("[[1]\n [2]]") == "t int64 [2, 1] 1 2");
  CHECK(pasted("[1.  -2.5j 3.25+0.j ]") == Containing{"t complex128 [2]"});
  CHECK(pasted("[np.float64(0.5), np.float64(nan)]") == "t float64 [2] 0.5 nan");
  CHECK(pasted("np.float32(0.5)") == "t float32 [] 0.5");
  CHECK(pasted("Array(1.5, dtype=float32, weak_type=True)") == "t float32 [] 1.5");
  CHECK(pasted("tf.Tensor(\n[[1. 2.]], shape=(1, 2), dtype=float32)") ==
        "t float32 [1, 2] 1.0 2.0");
}

TEST_CASE("libtorch's prints are read with their factors and blocks of columns", "[print]") {
  CHECK(pasted("step 3 out: 0.01 *\n 50.0000\n-25.0000\n[ CUDAHalfType{2} ]") ==
        "t float16 [2] 0.5 -0.25");
  CHECK(pasted("Columns 1 to 210 *\n 1 2\n 4 5\n\nColumns 3 to 3-3\n 6\n[ CPUDoubleType{2,3} ]") ==
        "t float64 [2, 3] 10.0 20.0 -3.0 40.0 50.0 6.0");
  CHECK(pasted("1\n[ Variable[CPUBoolType]{} ]") == "t bool [] True");
  CHECK(pasted(" 1 2\n[ CPULongType{2,2} ]") == Containing{"is a part missing?"});
  CHECK(pasted(" 1\n[ CPUComplexFloatType{1} ]") == Containing{"only the real parts"});
}

TEST_CASE("elements with subscripts come in any order, and each exactly once", "[print]") {
  CHECK(pasted("c[1][0] = 3\nc[0][0] = 1\nc[0][1] = 2\nc[1][1] = 4.5f;\n") ==
        "t float64 [2, 2] 1.0 2.0 3.0 4.5");
  CHECK(pasted("a[0]: 1, b(0, 0)=nan\na[ 1]: 2\n") == "a int64 [2] 1 2; b float64 [1, 1] nan");
  CHECK(pasted("[0] 1.5\n[1] 2.5\n") == "t float64 [2] 1.5 2.5");
  CHECK(pasted("out[0] = 1\nout[2] = 3\n") == Containing{"out[1] is not printed"});
  CHECK(pasted("out[0] = 1\nout[0] = 3\n") == Containing{"out[0] is printed twice"});
  CHECK(pasted("out[0] = 1\nout[9000000000000] = 3\n") == Containing{"out[1] is not printed"});
}

TEST_CASE("C's initialisers are read", "[print]") {
  CHECK(pasted("{{1.5f, -2.f}, /* two */ {0x1p-1, NAN},}") == "t float64 [2, 2] 1.5 -2.0 0.5 nan");
  CHECK(pasted("static const int w[2][2] = {\n  1, 2, // first\n  3u, 0xff};") ==
        "t int64 [2, 2] 1 2 3 255");
  CHECK(pasted("float w[4] = {1, 2, 3};") == Containing{"declared as [4], and has 3 values"});
}

TEST_CASE("only a flat C buffer borrows its partner's shape", "[print]") {
  const auto fits = [](const std::string& text) {
    return diff(tensor_of(DType::Float32, {2, 1}, {1, 2}), open_bytes("t", text)).passes();
  };
  CHECK(fits("{1.f, 2.f}"));
  CHECK(fits("out[0] = 1\nout[1] = 2\n"));
  CHECK_FALSE(fits("{{1.f, 2.f}}"));
  CHECK_FALSE(fits("[1. 2.]"));
}

TEST_CASE("several prints take their labels as names", "[print]") {
  const auto names = [](const std::string& text) { return names_held_by(open_bytes("t", text)); };
  CHECK(names(">>> x = torch.tensor([9.])\n>>> x\ntensor([9.])\n>>> print(y)\n[1 2]\n") == "x y");
  CHECK(names("In [1]: q\nOut[1]: tensor([9.])\n\nIn [2]: q + 1\nOut[2]: \ntensor([10.])") ==
        "q 1");
  CHECK(names("OrderedDict([('a.w', tensor([1.])), ('b', tensor(2))])") == "a.w b");
  CHECK(names("{'w': tensor([1.]), 'b': array([2])}") == "w b");
  CHECK(names("```\n(tensor([1.]), tensor([2.]))\n```") == "0 1");
  CHECK(names("[12:30:15.25] layer 1: tensor([1.]) torch.Size([1])\nh = [1 2]") == "layer 1 h");
  CHECK(names("fc.w Parameter containing:\ntensor([1.])\nfc.w tensor([1.])") == "fc.w fc.w#2");
}

TEST_CASE("numbers outside every print count as unread", "[print]") {
  CHECK(besides_tensors("t", "step 3\ntensor([1.])\nloss: nan\n") == Containing{"on line 3"});
  CHECK(besides_tensors("t", "tensor([1., 2.])\n3 4\n") == Containing{"2 numbers outside"});
  CHECK(besides_tensors("t", "tensor([1.])\nThe loss is NaN. It was -0.5.\n") ==
        Containing{"2 numbers outside"});
  CHECK(besides_tensors("t", "12:30:15.25 torch 2.10.0. step 3\ntensor([1.])\n# 0.5\n").empty());
}

TEST_CASE("a print that elides values or is malformed is refused", "[print]") {
  for (const char* text :
       {"tensor([1., 2.,  ..., 3.])", "[[1 2]\n ...\n [3 4]]", "[0.1, 0.2, ..., 0.3]",
        "array([1, ..., 3], shape=(5000,))", "out[0] = 1\nout[1] = 2\n...\n", "{1.5, 2.5...}"}) {
    INFO(text);
    CHECK(pasted(text) == Containing{"elides values"});
  }
  CHECK(pasted("tensor([[1., 2.],\n [3.]])") == Containing{"line 2: a list has 1 item"});
  CHECK(pasted("tensor([[1., 2.],\n [3.,") == Containing{"cut off"});
  CHECK(pasted("masked_array(data=[1, --], mask=[False, True])") == Containing{"hides values"});
  CHECK(pasted("tensor([1., 2., [3.]])") == Containing{"side by side"});
  CHECK(pasted("array([1, None])") == Containing{"\"None\" stands where a number should"});
}

TEST_CASE("tables and JSON are not taken for prints", "[print]") {
  const auto format_of = [](const std::string& text) {
    return open_bytes("t", text).files[0].format;
  };
  CHECK(format_of("[[1, 2],\n [3, NaN]]") == "json");
  CHECK(format_of("[1, 2]\n[3, 4]\n") == "jsonl");
  CHECK(format_of(R"json({"x": [1], "note": "tensor(0.5)"})json") == "json");
  CHECK(format_of("range [0, 1]\nx[0] x[1]\n1.5 2.5\n3.5 4.5\n") == "text");
  CHECK(format_of("# array([1, 2])\n1.5 2.5\n") == "text");
}

TEST_CASE("the printed digits explain a difference, and no larger one", "[print]") {
  for (const auto& [values, print] :
       {std::pair("exact.npy", "torch.txt"), {"wide.npy", "libtorch.txt"}}) {
    const Tensor exact = open(data_path("prints/") + values).tensors.begin()->tensor;
    const TensorFile printed = open(data_path("prints/") + print);
    CHECK(rounds_to_print(exact, printed));
    std::vector<double> moved = doubles_of(exact);
    moved[0] += exact.rank() == 2 ? 2e-4 : 2e-6;
    CHECK_FALSE(rounds_to_print(tensor_of(DType::Float32, exact.shape(), moved), printed));
  }
  CHECK(rounds_to_text({0.50004, 0.25}, "tensor([0.5000, 0.2500])"));
  CHECK_FALSE(rounds_to_text({0.50006, 0.25}, "tensor([0.5000, 0.2500])"));
  CHECK_FALSE(rounds_to_text({1.1, 2}, "tensor([1., 2.])"));
  CHECK(rounds_to_text({1.23454e-9, 1.00004e3}, "tensor([1.2345e-09, 1.0000e+03])"));
  CHECK_FALSE(rounds_to_text({1.2347e-9, 1e3}, "tensor([1.2345e-09, 1.0000e+03])"));
  CHECK_FALSE(rounds_to_text({1.231, 4.56}, "{1.230000f, 4.560000f}"));
  CHECK(rounds_to_text({-3.4028234e38, 0}, "tensor([-3.403e+38, 0.000e+00])"));
}

}  // namespace tenspect::test
