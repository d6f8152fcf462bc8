#include <cmath>

#include "formats/numpy/npy_bytes.hpp"
#include "formats/pytorch/pickle_opcodes.hpp"
#include "support/summary.hpp"

// Each part of a pickle or a PyTorch file is a tensor, a number, metadata, or skipped.
namespace tenspect::test::opcodes {
namespace {

std::string real(double number) {
  const std::string bytes = little_endian_bytes(number);
  return "G" + std::string(bytes.rbegin(), bytes.rend());
}

std::string seven() { return numpy_array("u1", {1}, binary("\x07")); }

/// A checkpoint with the tensor "w", and `value` as "x".
std::string file_with(const std::string& value) {
  return zip_bytes(members_for(dict({text("w"), view(), text("x"), value})));
}

Outcome check_finite(const std::string& bytes) {
  TemporaryFolder folder;
  return run_tenspect({"check", folder.write("a.pt", bytes), "--finite"});
}

TEST_CASE("arrays inside other libraries' calls and states are read", "[pytorch]") {
  const TensorFile file = open(data_path("pytorch/wrapped.pt"));
  CHECK(names_held_by(file) == "jax measured slotted array measured.error slotted.extra");
  CHECK(summary_of(file, "jax") == "float32 [2, 2]: 1 2 3 4");
  CHECK(summary_of(file, "measured") == "float32 [2, 2]: 1 2 3 4");
  CHECK(summary_of(file, "measured.error") == "float64 [1]: 0.5");
  CHECK(summary_of(file, "array") == "int16 [2]: 1 -2");
  CHECK(file.skipped.empty());
  CHECK(summary_of(open(data_path("pytorch/dill.pt")), "dill") == "float32 [2, 2]: 1 2 3 4");
}

TEST_CASE("joblib's arrays are read from between the opcodes", "[pytorch]") {
  const TensorFile file = open(data_path("pytorch/arrays.joblib"));
  CHECK(summary_of(file, "c") == "float32 [2, 2]: 1 2 3 4");
  CHECK(summary_of(file, "fortran") == "float32 [2, 2]: 1 3 2 4");
  CHECK(summary_of(file, "objects.1") == "float32 [2, 2]: 1 2 3 4");
  CHECK(metadata_as_json(file) == R"({"after":7})");
}

TEST_CASE("pickle protocols 0 and 1 are read", "[pytorch]") {
  const TensorFile file =
      open(data_path(GENERATE("pytorch/protocol0.pkl", "pytorch/protocol1.pkl")));
  CHECK(summary_of(file, "x") == "uint8 [3]: 10 92 200");
  CHECK(summary_of(file, "é\n名") == "float64 []: 1.5");
  CHECK(summary_of(file, "tensor") == "float32 [2]: 0 1");
  CHECK(metadata_as_json(file) == R"({"seed":18446744073709551615,"flag":true,"rate":0.25})");
  CHECK(summary_of(open(data_path("pytorch/legacy_protocol1.pt")), "legacy_protocol1") ==
        "float32 [2]: 0 1");
}

TEST_CASE("Python 2's quoted strings are unescaped", "[pytorch]") {
  CHECK(summary_of(checkpoint_of(numpy_array("u1", {4}, "S'\\xff\\n\\\\a'\n")), "a") ==
        "uint8 [4]: 255 10 92 97");
  CHECK(refusal_of("S'\\xf'\n") == Containing{"bad escape"});
  CHECK(refusal_of("S'a\n") == Containing{"lacks its quotes"});
}

TEST_CASE("torch.save's protocol 0, which it cannot load, is named", "[pytorch]") {
  CHECK(refusal_of("P('storage', '0')\n") == Containing{"cannot use pickle protocol 0"});
}

TEST_CASE("TorchScript keeps the conjugate and negative bits", "[pytorch]") {
  const TensorFile eager = open(data_path("pytorch/lazy_bits.pt"));
  const TensorFile script = open(data_path("pytorch/script_bits.pt"));
  CHECK(summary_of(script, "neg") == "float32 [2]: -2 4");
  CHECK(summary_of(script, "conj") == summary_of(eager, "conj"));
}

TEST_CASE("a tensor subclass of old PyTorch keeps its view", "[pytorch]") {
  const std::string arguments =
      tuple({storage(), integer(1), integers({2}), integers({2}), "\x89", "N"});
  const std::string tensor =
      call("torch.tensor._rebuild_from_type",
           {global("torch._utils._rebuild_tensor_v2"), global("m.Tagged"), arguments, "}"});
  CHECK(summary_of(checkpoint_of(tensor), "a") == "uint8 [2]: 2 4");
}

TEST_CASE("a compiled module has the names of its state_dict", "[pytorch]") {
  const std::string module =
      with_state(call("m.Layer", {}), dict({text("_parameters"), dict({text("weight"), view()})}));
  CHECK(names_held_by(checkpoint_of(call("torch._dynamo.eval_frame.OptimizedModule",
                                         {module, "N"}))) == "_orig_mod.weight");
}

TEST_CASE("an array of an unknown dtype does not hide its neighbours", "[pytorch]") {
  const TensorFile file = open_bytes("a.pt", file_with(numpy_array("posit8", {1}, binary("a"))));
  CHECK(summary_of(file, "w") == "uint8 [4]: 1 2 3 4");
  CHECK(summary_of(file, "x") == Containing{"'posit8' is not a NumPy dtype"});
}

TEST_CASE("a tuple that resembles an array's state does not hide its neighbours", "[pytorch]") {
  const std::string look_alike =
      tuple({integer(1), integers({2}), call("numpy.dtype", {text("f4")}), "\x88", "N"});
  CHECK(summary_of(open_bytes("a.pt", file_with(look_alike)), "w") == "uint8 [4]: 1 2 3 4");
}

TEST_CASE("a .pkl file may start with a bare string of protocol 0", "[pytorch]") {
  CHECK(names_held_by(open_bytes("a.pkl", "Vtitle\np0\n." + pickle_of(seven()))) == "part2");
}

TEST_CASE("a tensor that no name leads to is listed", "[pytorch]") {
  CHECK(names_held_by(open_bytes("a.pt", file_with(seven() + "0N"))) == "w unnamed.0");
}

TEST_CASE("saves in a row are all read", "[pytorch]") {
  const std::string value = dict({text("x"), seven()});
  const std::string save = GENERATE_COPY(pickle_of(value), file_with(seven()));
  const TensorFile file = open_bytes("a.pkl", save + save + save);
  for (const char* name : {"x", "part2.x", "part3.x"}) {
    CHECK(summary_of(file, name) == "uint8 [1]: 7");
  }
  CHECK(file.skipped.empty());
  CHECK(skipped_in(open_bytes("a.pkl", save + "\xff\xff")) == "-");
}

TEST_CASE("a legacy save is followed past its storages", "[pytorch]") {
  const std::string save = read_text(data_path("pytorch/legacy_protocol1.pt"));
  CHECK(names_held_by(open_bytes("a.pt", save + save)) == "part1 part2");
}

TEST_CASE("members of a checkpoint that its pickle does not use are skipped", "[pytorch]") {
  std::vector<ZipItem> members = members_for(view());
  members.insert(members.end(), {{"a/version", "3\n"},
                                 {"a/data/1", "abcd"},
                                 {"a/.data/0.storage", std::string(4, '\0')},
                                 {"a/extra/config.json", R"({"layers": 3})"},
                                 {"a/extra/mean.npy", npy_of("'u1'", "()", "a")}});
  CHECK(skipped_in(open_bytes("a.pt", zip_bytes(members))) ==
        "data/1 .data/0.storage extra/config.json:other extra/mean.npy");
}

TEST_CASE("bytes in a pickle are skipped if they may be numbers", "[pytorch]") {
  const auto skipped_for = [](const std::string& value) {
    return skipped_in(open_bytes("a.pt", file_with(value)));
  };
  CHECK(skipped_for(binary(file_with("N"))) == "x");
  CHECK(skipped_for(call("m.from_buffer", {binary(little_endian_bytes(1.5F))})) == "x");
  CHECK(skipped_for(binary(little_endian_bytes(0.1F))) == "x");
  CHECK(skipped_for(binary(repeated_bytes(little_endian_bytes(NAN), 8))) == "x");
  CHECK(skipped_for(text("elsewhere") + "Q") == "x");
  CHECK(skipped_for(binary(std::string(32, '\x01'))).empty());
  CHECK(skipped_for(binary(repeated_bytes("some words ", 20))).empty());
}

TEST_CASE("a storage's CRC is checked, unless PyTorch left it at 0", "[pytorch]") {
  std::string bytes = file_with("N");
  ++bytes[bytes.find("\x01\x02\x03\x04")];
  CHECK(check_finite(bytes).err == Containing{"w: the zip file is damaged: a member has CRC"});
  bytes.replace(bytes.rfind("PK\x01\x02") + 16, 4, 4, '\0');
  CHECK(summary_of(open_bytes("a.pt", bytes), "w") == "uint8 [4]: 2 2 3 4");
}

TEST_CASE("Python's numbers are named as tensors are, and are not listed", "[pytorch]") {
  const TensorFile file = open(data_path("pytorch/numbers.pt"));
  CHECK(names_held_by(file) == "w");
  CHECK(joined(file.numbers.ids(), " ") ==
        "epoch best losses numpy complex layer.eps decimal options.lr");
  CHECK(named(file.numbers, "epoch").dtype() == DType::Int64);
  CHECK(named(file.numbers, "losses").shape() == Shape{3});
  CHECK(file.skipped.empty());
}

TEST_CASE("a NaN among Python's numbers fails a check, and an infinity passes", "[pytorch]") {
  const std::string path = data_path("pytorch/numbers.pt");
  const Outcome outcome = run_tenspect({"check", path, "--finite", "--json"});
  CHECK(outcome.exit_code == 1);
  CHECK(json_size_at(outcome.out, "/failures") == 4);
  CHECK(outcome.out == Containing{"the number at [2] is NaN"});
  CHECK(run_tenspect({"check", path, "--finite", "--only", "w", "--only", "best"}).exit_code == 0);
  CHECK(run_tenspect({"check", path, "--shape", "2", "--max", "1"}).exit_code == 0);
}

TEST_CASE("a NaN is found wherever a pickle holds it", "[pytorch]") {
  const auto holders_of = [](const std::string& number) {
    return Values{dict({number, "N"}),
                  tuple({text("a"), number}),
                  number + "0N",
                  number + std::string(1000, '\x85'),
                  with_state(view(), dict({text("scale"), number})),
                  dict({text(std::string(2000, 'k')), number})};
  };
  for (const std::string& value : holders_of(real(0.5))) {
    CHECK(check_finite(file_with(value)).exit_code == 0);
  }
  for (const std::string& value : holders_of(real(std::nan("")))) {
    CHECK(check_finite(file_with(value)).exit_code == 1);
  }
}

TEST_CASE("diff compares the Python numbers that both sides have", "[pytorch]") {
  const auto exit_code_against = [](const std::string& value) {
    TemporaryFolder folder;
    return run_tenspect({"diff", folder.write("a.pt", file_with(real(2))),
                         folder.write("b.pt", file_with(value))})
        .exit_code;
  };
  CHECK(exit_code_against(real(2)) == 0);
  CHECK(exit_code_against("N") == 0);
  CHECK(exit_code_against(real(3)) == 1);
}

}  // namespace
}  // namespace tenspect::test::opcodes
