#include "formats/pytorch/pickle_opcodes.hpp"
#include "support/summary.hpp"
#include "support/tensors.hpp"

namespace tenspect::test::opcodes {
namespace {

/// The format before PyTorch 1.6, with `keys` as its list of storages and `data` after it.
std::string legacy_file(const std::string& value, const Values& keys = {text("0")},
                        const std::string& data = little_endian_bytes(4, 8) + "\x01\x02\x03\x04") {
  return pickle_of("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") + pickle_of(integer(1001)) +
         pickle_of("}") + pickle_of(value) + pickle_of(tuple(keys)) + data;
}

std::string as_w(const std::string& value) { return dict({text("w"), value}); }

TEST_CASE("a checkpoint that was unzipped and zipped again is read", "[pytorch]") {
  std::vector<ZipItem> members = members_for(as_w(view({2}, {2}, 1)), ZipMethod::Deflated);
  members.insert(members.begin(), {{"a/", ""}, {"a/version", "3\n"}});
  CHECK(summary_of(open_bytes("a.zip", zip_bytes(members, ZipRecords::Zip64)), "w") ==
        "uint8 [2]: 2 4");
}

TEST_CASE("the parameters of early versions of PyTorch are read", "[pytorch]") {
  const std::string parameter = "torch.nn.parameter.Parameter";
  const TensorFile file =
      checkpoint_of(tuple({call(parameter, {view({1}), "\x88"}),
                           with_state(call(parameter, {}), tuple({view({2}), "NN\x88\x89"}))}));
  CHECK(summary_of(file, "0") == "uint8 [1]: 1");
  CHECK(summary_of(file, "1") == "uint8 [2]: 1 2");
}

TEST_CASE("a legacy view of a storage shifts its tensors", "[pytorch]") {
  const std::string part =
      tuple({text("storage"), global("torch.ByteStorage"), text("0"), text("cpu"), integer(4),
             tuple({text("1"), integer(1), integer(3)})}) +
      "Q";
  CHECK(summary_of(open_bytes("a.pt", legacy_file(view({2}, {1}, 1, part))), "a") ==
        "uint8 [2]: 3 4");
}

TEST_CASE("an XLA tensor that was saved as float32 is bfloat16 on the device", "[pytorch]") {
  const std::string array = numpy_array("f4", {1}, binary(little_endian_bytes(0x3fc00000, 4)));
  const TensorFile file =
      checkpoint_of(call("torch._utils._rebuild_device_tensor_from_numpy",
                         {array, global("torch.bfloat16"), text("xla:0"), "\x89"}));
  CHECK(summary_of(file, "a") == "bfloat16 [1]: 1.5");
  CHECK(named(file.tensors, "a").location() == TensorLocation::Device);
}

TEST_CASE("a dtype that PyTorch adds later is listed by its name", "[pytorch]") {
  const std::string tensor =
      call("torch._utils._rebuild_tensor_v3",
           {storage(), integer(0), integers({4}), integers({1}), "\x89N", global("torch.posit8")});
  CHECK(summary_of(checkpoint_of(tensor), "a") ==
        "posit8 [4]: this dtype of PyTorch's is not decoded");
}

TEST_CASE("a broadcast view past the limit on work is listed and not read", "[pytorch]") {
  CHECK(summary_of(checkpoint_of(view({1LL << 50U}, {0})), "a") ==
        Containing{"limit on declared work"});
}

TEST_CASE("a view that reaches past its storage is refused", "[pytorch]") {
  const std::string tensor = GENERATE(view({5}), view({2}, {4}), view({4}, {1}, 1));
  CHECK(refusal_of(as_w(tensor)) == Containing{"a.pt: w: "});
  CHECK(refusal_of(tensor) == Containing{"needs 5 bytes, but its storage has 4"});
}

TEST_CASE("a view that starts before its storage is refused", "[pytorch]") {
  CHECK(refusal_of(as_w(GENERATE(view({1}, {1}, -1), view({2}, {-1})))) == Containing{"a.pt: w: "});
}

TEST_CASE("a view whose positions overflow is refused", "[pytorch]") {
  CHECK(refusal_of(as_w(view({5}, {1LL << 62U}))) == Containing{"a.pt: w: "});
}

TEST_CASE("a view with fewer strides than axes is refused", "[pytorch]") {
  CHECK(refusal_of(view({2, 2}, {1})) == Containing{"stride"});
}

TEST_CASE("a view whose rank is past the limit is refused", "[pytorch]") {
  CHECK(refusal_of(view(Shape(65, 1), Strides(65, 1))) == Containing{"limit on rank"});
}

TEST_CASE("a tensor with too few arguments is refused", "[pytorch]") {
  CHECK(refusal_of(as_w(call("torch._utils._rebuild_tensor_v2", {storage()}))) ==
        Containing{"w: the pickle is damaged: a tuple has length 1"});
}

TEST_CASE("a tensor over something that is no storage is refused", "[pytorch]") {
  CHECK(refusal_of(view({4}, {1}, 0, "N")) == Containing{"where a storage should"});
}

TEST_CASE("a tensor whose storage is missing is refused", "[pytorch]") {
  CHECK(refusal_of(as_w(view({4}, {1}, 0, storage("../data.pkl")))) ==
        Containing{"w: its storage '../data.pkl' is not in the file"});
}

TEST_CASE("a storage of another size than its reference says is refused", "[pytorch]") {
  CHECK(refusal_of(view({4}, {1}, 0, storage("0", 9))) ==
        Containing{"has 4 bytes, and 9 elements of uint8 take 9"});
}

TEST_CASE("two storages with one key are refused", "[pytorch]") {
  std::vector<ZipItem> members = members_for(view());
  members.push_back({"a/data/0", "abcd"});
  CHECK(file_refusal_of(zip_bytes(members)) == Containing{"two members named 'a/data/0'"});
}

TEST_CASE("an unknown byte order is refused", "[pytorch]") {
  std::vector<ZipItem> members = members_for(view());
  members.push_back({"a/byteorder", "middle"});
  CHECK(file_refusal_of(zip_bytes(members)) == Containing{"byte order is 'middle'"});
}

TEST_CASE("a parameter that wraps itself is refused", "[pytorch]") {
  const std::string parameter =
      global("torch._utils._rebuild_parameter") + remembered("]", 0) + "R";
  CHECK(refusal_of(remembered(parameter, 1) + recalled(0) + recalled(1) + "a0") ==
        Containing{"limit on wrappers"});
}

TEST_CASE("a pickled array with too few bytes is refused", "[pytorch]") {
  CHECK(refusal_of(numpy_array("f4", {2}, binary("abcd"))) ==
        Containing{"needs 8 bytes, and has 4"});
}

TEST_CASE("pickled bytes with a character above 255 are refused", "[pytorch]") {
  CHECK(refusal_of(numpy_array("u1", {1}, call("_codecs.encode", {text("名")}))) ==
        Containing{"character above 255"});
}

TEST_CASE("a pickled dtype that holds itself is refused", "[pytorch]") {
  const std::string dtype = with_state(
      remembered(call("numpy.dtype", {text("V1")}), 0),
      tuple({integer(3), text("|"), "NN", dict({text("a"), tuple({recalled(0), integer(0)})})}));
  CHECK(refusal_of(call("numpy._core.numeric._frombuffer",
                        {binary("x"), dtype, integers({1}), text("C")})) ==
        Containing{"limit on nesting"});
}

TEST_CASE("a legacy file that is cut off says so at any length", "[pytorch]") {
  const std::string bytes = legacy_file(view());
  for (std::size_t size = 14; size < bytes.size(); ++size) {
    CHECK(file_refusal_of(bytes.substr(0, size)) == Containing{"cut off"});
  }
}

TEST_CASE("a legacy storage that no tensor explains is refused", "[pytorch]") {
  CHECK(file_refusal_of(legacy_file(view(), {text("7")})) ==
        Containing{"storage '7' has no known dtype"});
}

TEST_CASE("a legacy storage of negative length is refused", "[pytorch]") {
  CHECK(file_refusal_of(legacy_file(view(), {text("0")}, std::string(8, '\xff'))) ==
        Containing{"-1 bytes"});
}

TEST_CASE("PyTorch's first format, a tar archive, is named", "[pytorch]") {
  CHECK(file_refusal_of(std::string(1024, '\0').replace(257, 5, "ustar")) ==
        Containing{"tar archive"});
}

TEST_CASE("a .pt file of other content is refused", "[pytorch]") {
  CHECK(file_refusal_of(std::string(64, '\x7f')) == Containing{"not a PyTorch file"});
}

}  // namespace
}  // namespace tenspect::test::opcodes
