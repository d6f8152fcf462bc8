#include <limits>

#include "commands/check/spec.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// "name:rule[index]" of each failure; "ok" or "error" where there is no other answer.
std::string check_verdict(const TemporaryFolder& folder, const std::string& arguments) {
  const Outcome outcome = run_shell("tenspect check --json " + arguments, folder.root());
  CHECK(json_at(outcome.out, "/ok") == (outcome.exit_code == 0 ? "true" : "false"));
  if (outcome.exit_code != 1) {
    return outcome.exit_code == 0 ? "ok"
                                  : "error: " + json_string_at(outcome.out, "/errors/0/message");
  }
  std::string text;
  for (std::size_t i = 0; i < json_size_at(outcome.out, "/failures"); ++i) {
    const std::string failure = "/failures/" + std::to_string(i);
    const std::string index = json_at(outcome.out, failure + "/index");
    text += (i == 0 ? "" : " ") + json_string_at(outcome.out, failure + "/name") + ":" +
            json_string_at(outcome.out, failure + "/rule") + (index == "null" ? "" : index);
  }
  return text;
}

}  // namespace

TEST_CASE("check reports every failure with its first offending index", "[check]") {
  const double infinity = std::numeric_limits<double>::infinity();
  const double nan = std::numeric_limits<double>::quiet_NaN();
  TemporaryFolder folder;
  folder.save("x.safetensors",
              {{"a", tensor_of(DType::Float32, {2, 3}, {0, 2, -1, infinity, 1, 0})},
               {"b", tensor_of(DType::Float16, {2}, {0.5, nan})}});
  CHECK(check_verdict(folder, "x.safetensors --finite --min 0 --max 1 --dtype f32") ==
        "a:finite[1,0] a:min[0,2] a:max[0,1] b:dtype b:finite[1] b:min[1] b:max[1]");
  CHECK(check_verdict(folder, "x.safetensors::a --min -1") == "ok");
  CHECK(check_verdict(folder, "x.safetensors::a --max 2") == "a:max[1,0]");
  CHECK(check_verdict(folder, "x.safetensors --location device --only a") == "a:location");
  CHECK(check_verdict(folder, "x.safetensors") == Containing{"needs a rule"});
  CHECK(check_verdict(folder, "x.safetensors --finite --exclude '*'") == Containing{"no tensor"});
  CHECK(check_verdict(folder, "x.safetensors --min nan") == Containing{"cannot be NaN"});
  CHECK(check_verdict(folder, "x.safetensors --min 2 --max 1") ==
        Containing{"min 2 is above max 1"});
  const Outcome partial =
      run_shell("tenspect check absent.npy x.safetensors --finite", folder.root());
  CHECK(partial.exit_code == 2);
  CHECK(partial.out == Containing{"2 failures, 1 error"});
}

TEST_CASE("an extent may be bounded, in flags and in specs", "[check]") {
  TemporaryFolder folder;
  folder.save("x.npy", arange(DType::Float32, {2, 6}));
  for (const std::string shape : {"B,T<=6", "B, T <= 6", "*>=2,<=6", "2<=B<=2,7>T", "B>1<3,T≤6"}) {
    CHECK(check_verdict(folder, "x.npy --shape '" + shape + "'") == "ok");
  }
  for (const std::string shape : {"B,T<=5", "B>=3,T", "B,T<6", "3<=B,T", "N<=9,N", "...,*>6"}) {
    CHECK(check_verdict(folder, "x.npy --shape '" + shape + "'") == "x:shape");
  }
  for (const std::string shape :
       {"B,T<=", "B,T<=B", "B,3<=5", "B,5<=T<=4", "B,T<0", "B,T=<6", "B,3<="}) {
    CHECK(check_verdict(folder, "x.npy --shape '" + shape + "'") == Containing{"error: "});
  }
  CHECK(check_verdict(folder, "x.npy --shape '>=1,T>0<9' --write-spec s.json") == "ok");
  CHECK(read_text(folder.path("s.json")) == Containing{"[*>=1, 1<=T<=8]"});
  folder.save("long.npy", arange(DType::Float32, {2, 9}));
  CHECK(run_shell("tenspect check long.npy --spec s.json", folder.root()).out ==
        Containing{"axis 1 is 9, above 8"});
}

TEST_CASE("each batch is held against a model's inputs", "[check]") {
  TemporaryFolder folder;
  const Tensor three = arange(DType::Int64, {2, 3});
  const Tensor four = arange(DType::Int64, {2, 4});
  const auto verdict = [&](const std::string& arguments) {
    return check_verdict(folder, arguments + " --fits " + data_path("onnx/encoder.onnx"));
  };
  folder.save("good/0.safetensors", {{"input_ids", three}, {"attention_mask", three}});
  folder.save(
      "good/1.npz",
      {{"input_ids", four}, {"attention_mask", four}, {"scale", arange(DType::Float32, {})}});
  folder.save("good/2/input_ids.npy", three);
  folder.save("good/2/attention_mask.npy", three);
  CHECK(verdict("good") == "ok");
  CHECK(verdict("good/0.safetensors good/1.npz good/2/*.npy") == "ok");
  CHECK(verdict("good/2/input_ids.npy") == "attention_mask:missing");
  CHECK(verdict("good/1.npz --shape '...,T<=3' --exclude scale") ==
        "attention_mask:shape input_ids:shape");

  folder.save("bad/0.npz", {{"input_ids", three.cast(DType::Int32)}, {"attention_mask", four}});
  folder.save("bad/1.npz", {{"input_ids", three}, {"input_ids.mask", three}});
  CHECK(verdict("bad") ==
        "0.input_ids:dtype 0.attention_mask:shape 1.attention_mask:missing 1.input_ids.mask:extra");
  CHECK(verdict("bad/1.npz --exclude '*.mask'") == "attention_mask:missing");
  CHECK(check_verdict(folder, "good --fits bad/0.npz") == Containing{"not one ONNX model"});
}

TEST_CASE("bounds are exact for 64-bit integers, and as printed for float32", "[check]") {
  TemporaryFolder folder;
  folder.save("i.npy", Tensor::from_values<std::int64_t>(DType::Int64, {2}, {0, (1LL << 62) + 1}));
  CHECK(check_verdict(folder, "i.npy --max 4611686018427387905") == "ok");
  CHECK(check_verdict(folder, "i.npy --max 4611686018427387904") == "i:max[1]");
  folder.save("f.npy", tensor_of(DType::Float32, {1}, {0.1}));
  CHECK(check_verdict(folder, "f.npy --min 0.1 --max 0.1") == "ok");
  CHECK(check_verdict(folder, "f.npy --max 0.099999999") == "f:max[0]");
}

TEST_CASE("indices and contiguity follow the layout, and no values never pass", "[check]") {
  TemporaryFolder folder;
  folder.write("t.json", R"({"shape": [2, 2], "strides": [1, 2], "data": [0, 5, 6, 0]})");
  CHECK(check_verdict(folder, "t.json --contiguous --max 1") == "t:contiguous t:max[0,1]");
  folder.write("meta.json", R"({"shape": [2], "dtype": "f32"})");
  CHECK(check_verdict(folder, "meta.json --finite") == Containing{"error: cannot check values"});
  CHECK(check_verdict(folder, "meta.json --write-spec s.json") == "ok");
  CHECK(check_verdict(folder, "meta.json --spec s.json") == "ok");
}

TEST_CASE("a name in a shape takes one value throughout a file", "[check]") {
  TemporaryFolder folder;
  folder.save("x.safetensors",
              {{"a", arange(DType::Int8, {4, 3, 2, 2})}, {"b", arange(DType::Int8, {5})}});
  folder.save("y.npy", arange(DType::Int8, {7}));
  for (const std::string shape :
       {"B,3,H,H", "(4, *, ...)", "...", "...,2", "4,3,...,2,2", "-1x3x2x2", "_,_,:,None"}) {
    CHECK(check_verdict(folder, "x.safetensors::a --shape '" + shape + "'") == "ok");
  }
  for (const std::string shape : {"B,B,*,*", "*,*,*", "...,3", "()", "*,*,*,*,*,..."}) {
    CHECK(check_verdict(folder, "x.safetensors::a --shape '" + shape + "'") == "a:shape");
  }
  CHECK(check_verdict(folder, "x.safetensors y.npy --shape 'B,...'") == "b:shape");
  CHECK(check_verdict(folder, "y.npy --shape '...,1,...'") == Containing{"only one '...'"});
  CHECK(check_verdict(folder, "y.npy --shape '2.5'") == Containing{"'2.5' in a shape"});
}

TEST_CASE("every glob of a spec applies, and what it lacks or misses fails", "[check]") {
  TemporaryFolder folder;
  folder.save("m.safetensors", {{"h.0.weight", arange(DType::Float32, {2, 3})},
                                {"h.1.weight", arange(DType::Float32, {3, 3})},
                                {"step", arange(DType::Int64, {})}});
  folder.write("s.json",
               "\xEF\xBB\xBF{\"tensors\": {\r\n"
               R"("h.*.weight": {"shape": ["D", null], "dtype": "f32", "finite": true},)"
               R"("h.1.*": {"max": 7.5}, "head.*": {}}, "allow_extra": false})");
  CHECK(check_verdict(folder, "m.safetensors --spec s.json") ==
        "h.1.weight:shape h.1.weight:max[2,2] step:extra head.*:missing");
  CHECK(check_verdict(folder, "m.safetensors --spec s.json --only 'h.0.*'") == "head.*:missing");
  CHECK(check_verdict(folder, "m.safetensors --spec s.json --only 'h.0.*' --exclude 'head.*'") ==
        "ok");
  folder.write("open.json", R"({"tensors": {"step": {"shape": []}}})");
  CHECK(check_verdict(folder, "m.safetensors --spec open.json") == "ok");
  for (const char* spec : {R"({"tensors": {}})", R"({"tensors": {"*": {"finite": false}}})"}) {
    folder.write("empty.json", spec);
    CHECK(check_verdict(folder, "m.safetensors --spec empty.json") == Containing{"has no rule"});
  }
}

// This spec is never to be edited: it stands for those that users have stored.
TEST_CASE("a stored spec with every form of every rule keeps its meaning", "[check]") {
  const TemporaryFolder folder;
  const auto verdict = [&](const std::string& file) {
    return check_verdict(folder, "'" + data_path("diff/" + file) + "' --spec '" +
                                     data_path("diff/every_rule.spec.json") + "'");
  };
  CHECK(verdict("reference.safetensors") == "ok");
  CHECK(verdict("broken.safetensors") ==
        "embed:shape logits:finite[2,5] logits:min[2,5] logits:max[2,5] mlp.bias:missing");
}

TEST_CASE("a spec with an unknown key or a wrong type is refused", "[check]") {
  const auto refusal = [](std::string_view json) {
    return error_of([&] { return parse_spec(json); });
  };
  CHECK(refusal(R"({"tensor": {}})") == Containing{R"(unknown key "tensor")"});
  CHECK(refusal(R"({"tensors": {"w": {"finit": true}}})") ==
        Containing{R"(w: unknown key "finit")"});
  CHECK(refusal(R"({"tensors": {"w": {"finite": "yes"}}})") == Containing{"true or false"});
  CHECK(refusal(R"({"tensors": {"w": {"min": 0, "min": 1}}})") == Containing{"comes twice"});
  CHECK(refusal(R"({"tensors": {"w": {"shape": [[1]]}}})") == Containing{"not a list"});
  CHECK(refusal(R"({"tensors": {"w": {"dtype": "flaot32"}}})") == Containing{"flaot32"});
  CHECK(refusal(R"({"tensors": {"w": true}})") == Containing{"an object of rules"});
  CHECK(refusal("[]") == Containing{"a spec is an object"});
  CHECK(refusal(R"({"tensors": {)") == Containing{"not valid JSON"});
  CHECK(refusal("") == Containing{"not valid JSON"});
}

TEST_CASE("a file passes the spec written from it, and a changed one does not", "[check]") {
  TemporaryFolder folder;
  const Tensor vector = arange(DType::Float32, {2});
  const Tensor scalar = arange(DType::Int8, {});
  folder.save("good.safetensors", {{"w[0]", vector},
                                   {"w0", scalar},
                                   {"*", vector},
                                   {"\\*", scalar},
                                   {"line\n\"two\"", arange(DType::Bool, {0, 3})}});
  CHECK(check_verdict(folder, "good.safetensors --write-spec s.json --finite") == "ok");
  const std::string spec = read_text(folder.path("s.json"));
  CHECK(json_at(spec, "/allow_extra") == "false");
  CHECK(spec ==
        Containing{"\n    \"w0\": {\"shape\": \"[]\", \"dtype\": \"int8\", \"finite\": true},\n"});
  CHECK(check_verdict(folder, "good.safetensors --spec s.json") == "ok");
  folder.save("new.safetensors",
              {{"w[0]", scalar}, {"w1", scalar}, {"*", vector}, {"\\*", scalar}});
  CHECK(check_verdict(folder, "new.safetensors --spec s.json --exclude 'line*'") ==
        "w1:extra w[0]:shape w[0]:dtype w0:missing");

  CHECK(check_verdict(folder, "good.safetensors --write-spec good.safetensors") ==
        Containing{"would replace"});
  CHECK(check_verdict(folder, "good.safetensors::w0 --dtype f32 --write-spec s.json") ==
        "w0:dtype");
  CHECK(read_text(folder.path("s.json")) == spec);
  CHECK(check_verdict(folder, "good.safetensors --write-spec -") == Containing{"a file's name"});

  folder.save("monday.npy", vector);
  folder.save("tuesday.npy", vector);
  CHECK(check_verdict(folder, "monday.npy --write-spec day.json") == "ok");
  CHECK(check_verdict(folder, "tuesday.npy --spec day.json") == "ok");
}

TEST_CASE("a dtype that is never decoded survives a spec", "[check]") {
  TensorFile file;
  const auto provenance = std::make_shared<const Provenance>(Provenance{"x", "", "object"});
  file.tensors.register_tensor(
      "labels", Tensor(DType::Opaque, Layout(), NotInit{}, TensorLocation::Host, provenance));
  TemporaryFolder folder;
  write_spec(folder.path("s.json"), file, {}, {});
  const Spec spec = read_spec(folder.path("s.json"));
  CHECK(spec.entries.at(0).rules.dtype == "opaque:object");
  CHECK(check(file, {.spec = folder.path("s.json")}).passes());
}

TEST_CASE("--write-spec replaces a spec, and never a tensor file", "[check]") {
  TemporaryFolder folder;
  folder.save("b.npy", arange(DType::Int32, {2}));
  for (const std::string name : {"a.npy", "a.json"}) {
    const std::string before = read_text(folder.save(name, arange(DType::Int32, {3})));
    CHECK(check_verdict(folder, "--write-spec " + name + " b.npy") ==
          Containing{"names a tensor file"});
    CHECK(read_text(folder.path(name)) == before);
  }
  CHECK(check_verdict(folder, "b.npy --min 0 --write-spec spec.json") == "ok");
  CHECK(check_verdict(folder, "a.npy --write-spec spec.json") == "ok");
}

}  // namespace tenspect::test
