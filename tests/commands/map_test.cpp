#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect::test {
namespace {

using Numbers = std::vector<double>;

/// "a" is [[0, 1, 2], [3, 4, 5]], and "b" is [[6, 7, 8]].
NamedTensors small_pair() {
  NamedTensors tensors;
  tensors.register_tensor("a", arange(DType::Float32, {2, 3}));
  tensors.register_tensor("b", tensor_of(DType::Float32, {1, 3}, {6, 7, 8}));
  return tensors;
}

Tensor made_by(const std::vector<std::string>& from, const std::string& ops) {
  return named(apply_map({{{from, "out", ops}}}, small_pair()), "out");
}

NamedTensors scalars_named(const std::vector<std::string>& names) {
  NamedTensors tensors;
  for (const std::string& name : names) {
    tensors.register_tensor(name, arange(DType::Float32, {1}));
  }
  return tensors;
}

}  // namespace

TEST_CASE("a rule's ops give what PyTorch gives", "[map]") {
  CHECK(doubles_of(made_by({"a"}, "x.t().reshape(-1)")) == Numbers{0, 3, 1, 4, 2, 5});
  CHECK(doubles_of(made_by({"a"}, "x.chunk(3, 1)[2]")) == Numbers{2, 5});
  CHECK(doubles_of(made_by({"a"}, "(1 - x.t() * 2).reshape(6)[1:4] / 4")) ==
        Numbers{-1.25, -0.25, -1.75});
  CHECK(doubles_of(made_by({"a"}, "F.pad(x, (-1, 1, 1, 0), value=9)")) ==
        Numbers{9, 9, 9, 1, 2, 9, 4, 5, 9});
  CHECK(doubles_of(made_by({"a"}, "rearrange(x.flip(1), 'r c -> (c r)')")) ==
        Numbers{2, 5, 1, 4, 0, 3});
  CHECK(doubles_of(made_by({"b", "a"}, "torch.cat(x).t()")) == Numbers{6, 0, 3, 7, 1, 4, 8, 2, 5});
  CHECK(
      doubles_of(made_by({"a", "b"}, "p, q = x; torch.stack([p[1], -q[0], torch.zeros(3)], 1)")) ==
      Numbers{3, -6, 0, 4, -7, 0, 5, -8, 0});
  CHECK(made_by({"a"}, "x.bfloat16() + 0.3").dtype() == DType::BFloat16);
  CHECK(doubles_of(made_by({"b"}, "x.bfloat16() + 0.3")) == Numbers{6.3125, 7.3125, 8.3125});
  CHECK(doubles_of(made_by({"b"}, "x.char() * 3 - 20")) == Numbers{-2, 1, 4});
  CHECK(doubles_of(made_by({"b"}, "x.long() / 4")) == Numbers{1.5, 1.75, 2});
  CHECK(doubles_of(made_by({"b"}, "x.double() + 0.1")) == Numbers{6 + 0.1, 7 + 0.1, 8 + 0.1});
  CHECK(made_by({"b"}, "(x.to(torch.complex64) * 2 + 1)").at({0, 1}) == Scalar(Complex{15, 0}));
}

TEST_CASE("a tile that cuts through heads is read right", "[map]") {
  NamedTensors tensors;
  tensors.register_tensor("w", arange(DType::Float32, {18, 5}));
  const Tensor made =
      named(apply_map({{{{"w"}, "w", "x.reshape(3, 2, 3, 5).permute(3, 0, 2, 1).reshape(5, 18)"}}},
                      tensors),
            "w");
  for (std::int64_t first = 0; first < 18; ++first) {
    for (std::int64_t count = 1; first + count <= 18; ++count) {
      Numbers wanted;
      for (std::int64_t row = 1; row < 4; ++row) {
        for (std::int64_t column = first; column < first + count; ++column) {
          const std::int64_t source = column / 6 * 6 + column % 2 * 3 + column % 6 / 2;
          wanted.push_back(static_cast<double>(5 * source + row));
        }
      }
      const Tensor tile = made.with_layout(made.layout().sliced(0, 1, 3).sliced(1, first, count));
      std::vector<float> read(wanted.size());
      read_all(tile, std::as_writable_bytes(std::span(read)).data());
      REQUIRE(Numbers(read.begin(), read.end()) == wanted);
    }
  }
}

TEST_CASE("ops that a map cannot run are refused", "[map]") {
  CHECK(error_of([&] { static_cast<void>(made_by({"a"}, "x.exp()")); }) ==
        Containing{"rule 1 of the map: a map runs layout ops"});
  CHECK(error_of([&] { static_cast<void>(made_by({"a"}, "x.t().view(-1)")); }) ==
        Containing{"needs a copy"});
  CHECK(error_of([&] { static_cast<void>(made_by({"a"}, "x[0] = 1; x")); }) ==
        Containing{"in place"});
  CHECK(error_of([&] { static_cast<void>(made_by({"a"}, "x.chunk(2)")); }) ==
        Containing{"2 tensors"});
  CHECK_THROWS(made_by({"a"}, "x.div(2, rounding_mode='floor')"));
  CHECK_THROWS(made_by({"a"}, "x.reshape(4)"));
  CHECK_THROWS(made_by({"a"}, "y.t()"));
  CHECK_THROWS(made_by({"a", "b"}, "x[0] + x[1]"));
}

TEST_CASE("a map renames by patterns, drops nulls and keeps the rest", "[map]") {
  const TensorMap map = TensorMap::parse(R"({"version": 1, "rules": [
    {"from": "h.{n}.w", "to": "blk.{n}.w"},
    {"from": "h.{n}.mlp.w", "to": "blk.{n}.ffn"},
    {"from": "net.{rest}", "to": "{rest}"},
    {"from": "head", "to": null},
    {"from": "odd{{n}}", "to": "even"}]})");
  CHECK(apply_map(map, scalars_named({"h.10.w", "h.2.mlp.w", "head", "net.a.b", "kept", "odd{n}"}))
            .ids() == std::vector<std::string>{"blk.10.w", "blk.2.ffn", "a.b", "kept", "even"});
  CHECK(TensorMap::parse(map.json()).rules == map.rules);
  CHECK(error_of([&] {
          static_cast<void>(apply_map(map, scalars_named({"kept", "net.kept"})));
        }) == Containing{"two tensors the name 'kept'"});
  CHECK(error_of([&] {
          static_cast<void>(apply_map({{{{"q.{n}", "k.{n}"}, "qk.{n}", "torch.cat(x)"}}},
                                      scalars_named({"q.0", "k.0", "k.1"})));
        }) == Containing{"no tensor 'q.1'"});
}

TEST_CASE("a map that is not sound is refused, with the rule at fault", "[map]") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {R"({"version": 2, "rules": [], "new": 1})", "version is '2'"},
      {R"({"rules": []})", "'version' is missing"},
      {R"([])", "the map is a list"},
      {R"({"version": 1, "rules": [{"from": "a", "to": "b", "op": "x"}]})", "rule 1: the key 'op'"},
      {R"({"version": 1, "rules": [{"from": "a"}]})", "'to' is missing"},
      {R"({"version": 1, "rules": [{"from": "a", "to": "b.{n}"}]})", "placeholder {n}"},
      {R"({"version": 1, "rules": [{"from": "a{", "to": "b"}]})", "brace"},
      {R"({"version": 1, "rules": [{"from": ["a", "b"], "to": "c"}]})", "a list needs ops"},
  }));
  CHECK(error_of([json = text] { static_cast<void>(TensorMap::parse(json)); }) ==
        Containing{message});
}

TEST_CASE("diff applies a map to EXPECTED, and blames the source that differs", "[map]") {
  const auto against = [](const Numbers& values) {
    NamedTensors actual;
    actual.register_tensor("ab", tensor_of(DType::Float32, {3, 3}, values));
    return diff(small_pair(), actual, {.map = TensorMap{{{{"a", "b"}, "ab", "torch.cat(x).t()"}}}});
  };
  CHECK(against({0, 3, 6, 1, 4, 7, 2, 5, 8}));
  const DiffResult result = against({0, 3, 6, 1, 4, 9, 2, 5, 8});
  REQUIRE(result.tensors.size() == 2);
  CHECK(result.tensors[0].passes);
  CHECK(result.tensors[1].name == "b");
  CHECK(result.tensors[1].comparison.value().first_mismatch == Index{1, 2});
}

TEST_CASE("a map is never written over an operand", "[map]") {
  TemporaryFolder folder;
  folder.save("e.json", {{"a", arange(DType::Float32, {64})}});
  folder.save("a.npz", {{"b", arange(DType::Float32, {8, 8})}});
  CHECK(
      run_shell("tenspect diff e.json a.npz --match --write-map e.json", folder.root()).exit_code ==
      2);
  CHECK(run_shell("tenspect diff e.json a.npz --write-map m.json", folder.root()).exit_code == 2);
  CHECK(run_shell("tenspect diff e.json a.npz --match --write-map m.json && tenspect diff e.json "
                  "a.npz --map m.json",
                  folder.root())
            .exit_code == 0);
}

}  // namespace tenspect::test
