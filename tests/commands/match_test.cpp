// Ports are made by maps, whose ops map_test.cpp holds to known values, and then found again.

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/quantise.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

using NameSet = std::set<std::string>;

enum class Norms : std::uint8_t { Trained, Fresh };

NamedTensors small_model(std::uint64_t seed = 1, int layers = 3, Norms norms = Norms::Trained) {
  Random random(seed);
  NamedTensors model;
  const auto add = [&](const std::string& name, const Shape& shape, double centre) {
    std::vector<double> values(static_cast<std::size_t>(Layout::contiguous(shape).element_count()));
    const double size = norms == Norms::Fresh && shape.size() == 1 ? 0 : 0.05;
    std::generate(values.begin(), values.end(), [&] { return centre + size * random.normal(); });
    model.register_tensor(name, tensor_of(DType::Float32, shape, values));
  };
  add("embed", {40, 32}, 0);
  add("norm", {32}, 1);
  for (int layer = 0; layer < layers; ++layer) {
    for (const char* module : {"q", "k", "v", "o"}) {
      add(fmt::format("h.{}.{}.weight", layer, module), {32, 32}, 0);
      add(fmt::format("h.{}.{}.bias", layer, module), {32}, 0);
    }
    add(fmt::format("h.{}.ln1", layer), {32}, 1);
    add(fmt::format("h.{}.ln2", layer), {32}, 1);
  }
  return model;
}

/// Every tensor gets another name, and matrices the given dtype.
NamedTensors port_of(const NamedTensors& model, std::vector<MapRule> rules,
                     DType dtype = DType::Float32) {
  rules.push_back({{"h.{rest}"}, "blk.{rest}"});
  NamedTensors port;
  for (const auto& [name, tensor] : apply_map({rules}, model)) {
    port.register_tensor(
        "p." + name,
        quantised(tensor,
                  tensor.rank() > 1 && tensor.shape().back() % 32 == 0 ? dtype : DType::Float32));
  }
  return port;
}

const std::string kRotary = "x.reshape(2, 2, 8, 32).transpose(1, 2).reshape(32, 32)";

MapRule on_weight(const std::string& module, const std::string& ops) {
  return {{"h.{n}." + module + ".weight"}, "blk.{n}." + module + ".weight", ops};
}

MapRule fused(const std::string& leaf, const std::string& ops) {
  return {{"h.{n}.q." + leaf, "h.{n}.k." + leaf, "h.{n}.v." + leaf}, "blk.{n}.qkv." + leaf, ops};
}

DiffResult matched(const NamedTensors& expected, const NamedTensors& actual) {
  return diff(expected, actual, {.match = true});
}

NameSet failing_in(const DiffResult& result) {
  NameSet names;
  for (const TensorDiff& tensor : result.tensors) {
    if (!tensor.passes) {
      names.insert(tensor.name);
    }
  }
  return names;
}

void exchange(NamedTensors& tensors, const std::string& first, const std::string& second) {
  const Tensor kept = named(tensors, first);
  tensors.register_tensor(first, named(tensors, second));
  tensors.register_tensor(second, kept);
}

void change(NamedTensors& tensors, const std::string& name, const std::string& ops) {
  tensors.register_tensor(name, named(apply_map({{{{name}, name, ops}}}, tensors), name));
}

void change_values(NamedTensors& tensors, const std::string& name,
                   const std::function<void(std::vector<double>&)>& edit) {
  std::vector<double> values = doubles_of(named(tensors, name));
  edit(values);
  tensors.register_tensor(name, tensor_of(DType::Float32, named(tensors, name).shape(), values));
}

NamedTensors stored_in(DType dtype, const NamedTensors& tensors) {
  NamedTensors stored;
  for (const auto& [name, tensor] : tensors) {
    stored.register_tensor(name, quantised(tensor, tensor.rank() > 1 ? dtype : DType::Float32));
  }
  return stored;
}

}  // namespace

TEST_CASE("matching finds the ops that made a port, and its map checks that port", "[match]") {
  const MapRule rule = GENERATE(values<MapRule>({
      on_weight("q", "x.t()"),
      on_weight("q", kRotary),
      on_weight("q", kRotary + " / 8"),
      on_weight("q", "x.reshape(4, 8, 2, 16).transpose(1, 2)"),
      on_weight("q", "F.pad(x, (0, 32, 2, 6))"),
      on_weight("q", "x.flip(1)"),
      on_weight("q", "torch.cat([x.chunk(4, 0)[i] for i in (0, 3, 1, 2)])"),
      {{"h.{n}.ln1"}, "blk.{n}.ln1", "x + 1"},
      fused("weight", "torch.cat(x)"),
      fused("weight", "torch.stack(x)"),
      fused("weight", "torch.cat([t.t() for t in x], 1)"),
      fused("weight", "torch.cat([t.reshape(2, 16, 32) for t in x], 1).reshape(96, 32)"),
      fused("weight", "torch.stack(x, 1).reshape(96, 32)"),
      fused("bias", "torch.cat([x[0] * 0.3, x[1], x[2]])"),
      {{"h.0.o.weight", "h.1.o.weight"}, "scanned", "torch.stack(x)"},
  }));
  const DType dtype = GENERATE(DType::BFloat16, DType::Q4_0);
  INFO(rule.ops << " in " << name_of(dtype));
  const NamedTensors model = small_model(1, 2);
  const NamedTensors port = port_of(model, {rule}, dtype);
  const DiffResult result = matched(model, port);
  INFO(result);
  CHECK(result);
  const std::vector<MapRule>& rules = result.rules.value().rules;
  CHECK(std::count_if(rules.begin(), rules.end(), [&](const MapRule& found) {
          return found.from == rule.from && found.to == "p." + *rule.to && found.ops == rule.ops;
        }) == 1);
  CHECK(rules.size() <= 12);
  CHECK(diff(model, port, {.allow_rounding = true, .map = TensorMap::parse(result.rules->json())}));
  CHECK(matched(port, model));
}

TEST_CASE("each planted fault fails just the guilty tensors", "[match]") {
  const DType dtype = GENERATE(DType::Float16, DType::Q8_0, DType::Q4_0);
  const NamedTensors model = small_model();
  const NamedTensors clean = port_of(model, {on_weight("q", kRotary), on_weight("o", "x.t()")});
  const auto guilty_after = [&](const std::function<void(NamedTensors&)>& plant) {
    NamedTensors port = clean;
    plant(port);
    const DiffResult result = matched(model, stored_in(dtype, port));
    UNSCOPED_INFO(name_of(dtype) << "\n" << result);
    return failing_in(result);
  };
  Random random(7);
  CHECK(guilty_after([](NamedTensors& port) {
          exchange(port, "p.blk.0.v.weight", "p.blk.2.v.weight");
        }) == NameSet{"h.0.v.weight", "h.2.v.weight"});
  CHECK(guilty_after([](NamedTensors& port) {
          exchange(port, "p.blk.1.k.weight", "p.blk.1.v.weight");
        }) == NameSet{"h.1.k.weight", "h.1.v.weight"});
  CHECK(guilty_after([&](NamedTensors& port) {
          port.register_tensor("p.blk.1.q.weight", named(model, "h.1.q.weight"));
        }) == NameSet{"h.1.q.weight"});
  CHECK(guilty_after([](NamedTensors& port) { change(port, "p.blk.0.o.weight", "x.t()"); }) ==
        NameSet{"h.0.o.weight"});
  CHECK(guilty_after([](NamedTensors& port) { change(port, "p.blk.2.k.weight", "x * 1.1"); }) ==
        NameSet{"h.2.k.weight"});
  CHECK(guilty_after([](NamedTensors& port) { change(port, "p.blk.2.ln1", "x + 1"); }) ==
        NameSet{"h.2.ln1"});
  CHECK(guilty_after([](NamedTensors& port) { change(port, "p.embed", "x * 0"); }) ==
        NameSet{"embed"});
  CHECK(guilty_after([](NamedTensors& port) { change(port, "p.embed", "x[:39]"); }) ==
        NameSet{"embed"});
  CHECK(guilty_after([](NamedTensors& port) { port.remove("p.blk.1.o.bias"); }) ==
        NameSet{"h.1.o.bias"});
  CHECK(guilty_after([](NamedTensors& port) {
          port.register_tensor("p.blk.2.v.weight", named(port, "p.blk.1.v.weight"));
        }) == NameSet{"h.2.v.weight"});
  CHECK(guilty_after([](NamedTensors& port) {
          port.register_tensor("p.blk.2.w.weight", port.remove("p.blk.2.v.weight").value());
        }) == NameSet{"h.2.v.weight"});
  CHECK(guilty_after([](NamedTensors& port) {
          change_values(port, "p.embed", [](auto& values) { values[777] += 0.1; });
        }) == NameSet{"embed"});
  CHECK(guilty_after([&](NamedTensors& port) {
          change_values(port, "p.blk.0.k.weight", [&](auto& values) {
            std::for_each(values.begin(), values.end(),
                          [&](double& value) { value += 0.006 * random.normal(); });
          });
        }) == NameSet{"h.0.k.weight"});
}

TEST_CASE("a fault in a fused tensor fails the parts that it touches", "[match]") {
  const NamedTensors model = small_model();
  NamedTensors port = port_of(model, {fused("weight", "torch.cat(x)")});
  change(port, "p.blk.1.qkv.weight", "torch.cat([x[:32], x[64:], x[32:64]])");
  change(port, "p.blk.2.qkv.weight", "torch.cat([x[:32] * 0, x[32:]])");
  CHECK(failing_in(matched(model, port)) ==
        NameSet{"h.1.k.weight", "h.1.v.weight", "h.2.q.weight"});

  port = port_of(model, {fused("weight", "torch.cat(x)")});
  NamedTensors split = model;
  for (const char* name : {"h.0.k.weight", "h.1.k.weight", "h.2.k.weight"}) {
    split.remove(name);
  }
  const DiffResult result = matched(port, split);
  CHECK(failing_in(result).size() == 3);
  CHECK(result.text() == Containing{"only a part of it is in ACTUAL"});
  CHECK_FALSE(result.advice);
}

TEST_CASE("layers out of order fail, however few and however they are named", "[match]") {
  const NamedTensors two = small_model(1, 2);
  NamedTensors port = port_of(two, {});
  exchange(port, "p.blk.0.q.weight", "p.blk.1.q.weight");
  CHECK(failing_in(matched(two, port)) == NameSet{"h.0.q.weight", "h.1.q.weight"});

  const NamedTensors model = small_model(1, 4);
  NamedTensors exported;
  for (const auto& [name, tensor] : model) {
    exported.register_tensor(
        tensor.rank() == 2 ? fmt::format("MatMul_{}", 100 + 3 * exported.size()) : name, tensor);
  }
  CHECK(matched(model, exported));
  exchange(exported, "MatMul_142", "MatMul_148");
  CHECK(failing_in(matched(model, exported)) == NameSet{"h.1.k.weight", "h.1.v.weight"});

  port =
      port_of(model, {{{"h.0.ln1", "h.2.ln1", "h.1.ln1", "h.3.ln1"}, "scanned", "torch.stack(x)"}});
  CHECK(failing_in(matched(model, port)) == NameSet{"h.1.ln1", "h.2.ln1"});
}

TEST_CASE("of two layers, the one that does what ports do is right", "[match]") {
  const NamedTensors model = small_model(1, 2);
  const std::string layer = GENERATE("0", "1");
  for (const char* ops : {"x * 2", "x + 0.5", "x.t()"}) {
    INFO(ops);
    NamedTensors port = port_of(model, {});
    change(port, "p.blk." + layer + ".o.weight", ops);
    CHECK(failing_in(matched(model, port)) == NameSet{"h." + layer + ".o.weight"});
  }
  NamedTensors port =
      port_of(model, {on_weight("q", "x / 4"), on_weight("k", "x.t()"), on_weight("v", "x.t()")});
  change(port, "p.blk." + layer + ".q.weight", "x * 4");
  change(port, "p.blk." + layer + ".k.weight", "x.t()");
  CHECK(failing_in(matched(model, port)) ==
        NameSet{"h." + layer + ".q.weight", "h." + layer + ".k.weight"});

  NamedTensors mixed = model;
  exchange(mixed, "h." + layer + ".k.weight", "h." + layer + ".v.weight");
  CHECK(failing_in(matched(model, port_of(mixed, {fused("weight", "torch.cat(x)")}))) ==
        NameSet{"h." + layer + ".k.weight", "h." + layer + ".v.weight"});
}

TEST_CASE("an exchange in two layers fails, inside a join or under counted names", "[match]") {
  const NamedTensors model = small_model(1, 2);
  NamedTensors mixed = model;
  exchange(mixed, "h.0.q.weight", "h.1.q.weight");
  CHECK(failing_in(matched(model, port_of(mixed, {fused("weight", "torch.cat(x)")}))) ==
        NameSet{"h.0.q.weight", "h.1.q.weight"});

  const std::string layer = GENERATE("h.0.", "h.1.");
  mixed = model;
  exchange(mixed, layer + "q.weight", layer + "k.weight");
  NamedTensors exported;
  for (const auto& [name, tensor] : model) {
    const std::size_t number = exported.size() - 2;
    exported.register_tensor(!name.starts_with("h.") ? name
                             : number == 0           ? "dense"
                                                     : fmt::format("dense_{}", number),
                             named(mixed, name));
  }
  CHECK(failing_in(matched(model, exported)) == NameSet{layer + "q.weight", layer + "k.weight"});
}

TEST_CASE("norms that are counted apart from the other layers keep their order", "[match]") {
  const NamedTensors model = small_model();
  NamedTensors port;
  std::map<std::string, int> counts;
  for (const auto& [name, tensor] : model) {
    const std::string kind = name.find(".ln") == std::string::npos ? "dense" : "rms";
    port.register_tensor(fmt::format("{}_{}", kind, counts[kind]++), tensor);
  }
  CHECK(matched(model, port));
  exchange(port, "rms_3", "rms_5");
  CHECK(failing_in(matched(model, port)) == NameSet{"h.1.ln2", "h.2.ln2"});
}

TEST_CASE("layers that a port counts from 1 keep their rules", "[match]") {
  const NamedTensors model = small_model();
  const auto counted_from_one = [](const NamedTensors& source) {
    NamedTensors port;
    for (const auto& [name, tensor] : port_of(source, {fused("weight", "torch.cat(x)")})) {
      std::string renamed = name;
      if (name.starts_with("p.blk.")) {
        ++renamed[6];
      }
      port.register_tensor(renamed, tensor);
    }
    return port;
  };
  NamedTensors port = counted_from_one(model);
  const DiffResult result = matched(model, port);
  CHECK(result);
  CHECK(diff(apply_map(result.rules.value(), model), port));
  port.remove("p.blk.2.ln1");
  CHECK(failing_in(matched(model, port)) == NameSet{"h.1.ln1"});
  NamedTensors mixed = model;
  exchange(mixed, "h.1.k.weight", "h.1.v.weight");
  CHECK(failing_in(matched(model, counted_from_one(mixed))) ==
        NameSet{"h.1.k.weight", "h.1.v.weight"});
}

TEST_CASE("fresh norms are found under other libraries' names, counted or stacked", "[match]") {
  const NamedTensors model = small_model(1, 3, Norms::Fresh);
  const NamedTensors llama = port_of(model, {{{"h.{n}.ln1"}, "h.{n}.input_layernorm"},
                                             {{"h.{n}.ln2"}, "h.{n}.post_attention_layernorm"}});
  NamedTensors port =
      port_of(model, {{{"h.{n}.ln1"}, "blk.{n}.attn_norm"}, {{"h.{n}.ln2"}, "blk.{n}.ffn_norm"}});
  port.remove("p.blk.1.attn_norm");
  CHECK(failing_in(matched(llama, port)) == NameSet{"p.h.1.input_layernorm"});

  std::vector<MapRule> counted;
  counted.reserve(6);
  for (int i = 0; i < 6; ++i) {
    counted.push_back(
        {{fmt::format("h.{}.ln{}", i / 2, i % 2 + 1)}, i == 0 ? "rms" : fmt::format("rms_{}", i)});
  }
  CHECK(matched(model, port_of(model, counted)));
  CHECK(matched(
      model, port_of(model, {{{"h.0.ln1", "h.1.ln1", "h.2.ln1"}, "scanned", "torch.stack(x)"}})));
}

TEST_CASE("names that mean nothing break no rule, but a family must share its ops", "[match]") {
  const NamedTensors model = small_model(1, 2);
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const std::vector<std::size_t> labels = Random(seed).permutation(model.size());
    NamedTensors port;
    for (const auto& [name, tensor] : model) {
      port.register_tensor(fmt::format("t{}", labels[port.size()]), tensor);
    }
    const DiffResult result = matched(model, port);
    INFO(result);
    CHECK(result);
    change(port, fmt::format("t{}", labels[2]), "x * 2");
    CHECK(failing_in(matched(model, port)) == NameSet{"h.0.q.weight"});
  }
}

TEST_CASE("models with different weights match nothing, not even their constants", "[match]") {
  const Norms norms = GENERATE(Norms::Trained, Norms::Fresh);
  const NamedTensors model = small_model(1, 2, norms);
  const DiffResult result = matched(model, port_of(small_model(2, 2, norms), {}, DType::Q4_0));
  CHECK(failing_in(result).size() == model.size());
  CHECK(result.rules.value().rules.empty());
  CHECK_FALSE(result.advice);
}

TEST_CASE("a table that any two models share does not vouch for their constants", "[match]") {
  NamedTensors model = small_model(1, 2, Norms::Fresh);
  NamedTensors other = port_of(small_model(2, 2, Norms::Fresh), {});
  model.register_tensor("positions", arange(DType::Int64, {128}));
  other.register_tensor("p.positions", arange(DType::Int64, {128}));
  CHECK(failing_in(matched(model, other)).size() == model.size() - 1);
}

TEST_CASE("constants follow their module or their family, or are called ambiguous", "[match]") {
  const NamedTensors model = small_model(1, 3, Norms::Fresh);
  NamedTensors port =
      port_of(model, {fused("weight", "torch.cat(x)"), fused("bias", "torch.cat(x)")});
  const DiffResult result = matched(model, port);
  CHECK(result);
  std::map<std::string, Certainty> certainties;
  for (const TensorDiff& tensor : result.tensors) {
    certainties[tensor.name] = tensor.conversion.value().certainty;
  }
  CHECK(certainties.at("h.1.o.bias") == Certainty::Settled);
  CHECK(certainties.at("h.1.ln1") == Certainty::Ambiguous);
  CHECK(matched(port, model));

  change(port, "p.blk.1.ln2", "x * 2");
  port.remove("p.norm");
  CHECK(failing_in(matched(model, port)) == NameSet{"h.1.ln2", "norm"});
}

TEST_CASE("a fresh gain that is stored less 1 is found, but not one that was zeroed", "[match]") {
  NamedTensors gains = small_model(1, 1);
  NamedTensors port = port_of(gains, {});
  gains.register_tensor("norm", tensor_of(DType::Float32, {32}, std::vector<double>(32, 0)));
  port.register_tensor("p.norm", tensor_of(DType::Float32, {32}, std::vector<double>(32, 1)));
  CHECK(matched(gains, port));
  CHECK(failing_in(matched(port, gains)) == NameSet{"p.norm"});
}

TEST_CASE("a tied tensor shares its partner, unless its own copy is wrong", "[match]") {
  NamedTensors model = small_model(1, 1);
  NamedTensors port = port_of(model, {});
  model.register_tensor("head", named(model, "embed"));
  const DiffResult result = matched(model, port);
  CHECK(result);
  CHECK(result.text() == Containing{"head -> p.embed"});
  CHECK(apply_map(result.rules.value(), model).size() == port.size());
  port.register_tensor("p.output", named(small_model(2, 1), "embed"));
  CHECK(failing_in(matched(model, port)) == NameSet{"head"});
  for (const char* name : {"p.output", "p.embed"}) {
    change(port, name, "F.pad(x, (0, 0, 0, 8))");
    CHECK(failing_in(matched(model, port)) == NameSet{"head"});
  }
}

TEST_CASE("only a module that is wholly absent is advised to be excluded", "[match]") {
  NamedTensors model = small_model();
  NamedTensors port = port_of(model, {});
  port.register_tensor("constant", arange(DType::Int64, {3}));
  model.register_tensor("pooler.dense.weight", named(small_model(2), "embed"));
  model.register_tensor("pooler.dense.bias", named(small_model(2), "norm"));
  const DiffResult result = matched(model, port);
  CHECK(result.advice.value().exclude == std::vector<std::string>{"pooler.*"});
  const DiffResult rest = diff(model, port, {.exclude = result.advice->exclude, .match = true});
  CHECK(rest);
  CHECK(diff(model, port, {.map = rest.rules}));

  port.remove("p.blk.1.ln1");
  CHECK_FALSE(matched(model, port).advice);
}

TEST_CASE("a tensor is found among a hundred near copies, whatever its layout", "[match]") {
  Random random(1);
  std::vector<double> base(6 * 40 * 5);
  std::ranges::generate(base, [&] { return random.normal(); });
  NamedTensors copies;
  for (int copy = 0; copy < 100; ++copy) {
    std::vector<double> values = base;
    std::for_each(values.begin() + 1, values.end(),
                  [&](double& value) { value += 0.01 * random.normal(); });
    copies.register_tensor(fmt::format("t{}", copy), tensor_of(DType::Float32, {6, 40, 5}, values));
  }
  const Tensor& last = named(copies, "t99");
  const std::vector<std::size_t> reversed{2, 1, 0};
  const Tensor stored = quantised(last.with_layout(last.layout().permuted(reversed)), last.dtype());
  NamedTensors port;
  port.register_tensor("w", stored.with_layout(stored.layout().permuted(reversed)));
  CHECK(matched(copies, port).rules.value().rules.at(0).from == std::vector<std::string>{"t99"});
}

TEST_CASE("a given tolerance takes the place of rounding", "[match]") {
  const NamedTensors model = small_model(1, 1);
  const NamedTensors port = port_of(model, {}, DType::BFloat16);
  CHECK_FALSE(diff(model, port, {.atol = 1e-6, .match = true}));
  CHECK(diff(model, port, {.atol = 1e-2, .match = true}));
  CHECK(diff(model, port, {.max_rel_rmse = 1e-2, .match = true}));
}

}  // namespace tenspect::test
