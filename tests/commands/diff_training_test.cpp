#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/simd_target.hpp"
#include "layout/shape.hpp"
#include "layout/slice.hpp"
#include "support/files.hpp"
#include "support/named_tensors.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

constexpr double kPlantedNan = std::numeric_limits<double>::quiet_NaN();

/// Ones, but for `value` in each of the `slices`.
Tensor ones_but(const Shape& shape, const std::vector<std::string>& slices,
                double value = kPlantedNan) {
  std::vector<double> values(element_count_of(shape), 1);
  for (const std::string& slice : slices) {
    for (const std::int64_t at : positions_of(apply_slice(Layout::contiguous(shape), slice))) {
      values[at] = value;
    }
  }
  return tensor_of(DType::Float32, shape, values);
}

/// Four layers, of which those in `tuned` are a tenth larger.
NamedTensors layers_with(const std::vector<int>& tuned, DType dtype = DType::Float32) {
  NamedTensors model;
  for (int layer = 0; layer < 4; ++layer) {
    const double gain = std::ranges::count(tuned, layer) > 0 ? 1.1 : 1;
    model.register_tensor(fmt::format("h.{}.bias", layer), tensor_of(dtype, {1}, {0.3 * gain}));
    model.register_tensor(fmt::format("h.{}.weight", layer),
                          tensor_of(dtype, {3}, {0.1 * gain, 0.7 * gain, -0.9 * gain}));
  }
  return model;
}

}  // namespace

TEST_CASE("new NaNs are located", "[diff]") {
  const auto text = [](const Shape& shape, const std::vector<std::string>& slices) {
    const std::string report = diff(ones_but(shape, {}), ones_but(shape, slices)).text();
    const std::size_t start = report.find("gained");
    return report.substr(start, report.find('\n') - start);
  };
  CHECK(text({4, 5}, {"2"}) == "gained 5 NaN, which fill row 2");
  CHECK(text({4, 5}, {":, ::3"}) == "gained 8 NaN, which fill 2 columns (0, 3)");
  CHECK(text({4, 5}, {"2", ":, 1"}) == "gained 8 NaN, which fill row 2 and column 1");
  CHECK(text({4, 5}, {"2", "0, 0"}) == "gained 6 NaN, which fill row 2, and lie elsewhere too");
  CHECK(text({4, 5}, {"2, 1:"}) == "gained 4 NaN in [2:3, 1:5], which fill no row or column");
  CHECK(text({4, 5}, {"3, 1"}) == "gained 1 NaN at [3, 1]");
  CHECK(text({4, 5}, {":"}) == "gained 20 NaN, which fill the whole tensor");
  CHECK(text({}, {"..."}) == "gained 1 NaN");
  CHECK(text({9}, {"2:5"}) == "gained 3 NaN in [2:5]");
  CHECK(text({2, 3, 4}, {"..., 1"}) == "gained 6 NaN, which fill slice 1 along axis 2");
  CHECK(text({2, 3, 4}, {"1, 1:"}) ==
        "gained 8 NaN, which fill 2 rows along the last axis, in [1:2, 1:3, :]");
}

TEST_CASE("new NaNs are counted across tiles and layouts, without those that were there",
          "[diff]") {
  const Shape shape{300, 400};
  const Tensor stored = ones_but({400, 300}, {"390", ":, 250"}, -HUGE_VAL);
  const Tensor actual = stored.with_layout(stored.layout().transposed(0, 1));
  const DiffResult result = diff(ones_but(shape, {"0, 390"}, -HUGE_VAL), actual);
  REQUIRE(result.tensors.at(0).gained);
  const GainedNonFinite& gained = *result.tensors[0].gained;
  CHECK(gained.nan_count == 0);
  CHECK(gained.infinity_count == 300 + 400 - 2);
  CHECK(gained.first.index == Index{1, 390});
  CHECK(gained.filled.at(0).indices == Index{250});
  CHECK(gained.filled.at(1).indices == Index{390});
  CHECK_FALSE(diff(actual, ones_but(shape, {})).tensors.at(0).gained);
}

TEST_CASE("new NaNs are located as by their definition, in any shape and dtype", "[diff]") {
  const auto [shape, dtype] = GENERATE(values<std::pair<Shape, DType>>({
      {{5, 33, 1, 7}, DType::BFloat16},
      {{3, 5, 64}, DType::Complex64},
      {{2, 3, 20'001}, DType::Float64},
      {{300, 16, 3}, DType::Float16},
      {{1'500, 47}, DType::Float32},
  }));
  const std::int64_t count = element_count_of(shape);
  Random random(7);
  // Slice 1 of the first and of the last axis, the last row, and scattered values near the start.
  std::vector<double> before(count, 1);
  std::vector<double> after(count, 1);
  for (std::int64_t i = 0; i < count; ++i) {
    const bool is_in_slice =
        i / (count / shape[0]) == 1 || (count < 9'000 && i % shape.back() == 1);
    if (is_in_slice || i >= count - shape.back() || (i > 2 && i < 200 && random.bits() % 2 == 0)) {
      after[i] = random.bits() % 4 == 0 ? HUGE_VAL : kPlantedNan;
      before[i] = random.bits() % 8 == 0 ? HUGE_VAL : 1;
    }
  }
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
  std::optional<Index> first;
  // By axis and index, with the rows as one more axis.
  std::map<std::pair<std::size_t, std::int64_t>, std::pair<bool, bool>> has_finite_and_gained;
  for (std::int64_t i = 0; i < count; ++i) {
    const bool is_gained = after[i] != 1 && after[i] != before[i];
    Index index = unravel(i, shape);
    if (is_gained) {
      ++(std::isnan(after[i]) ? nans : infinities);
      first = first.value_or(index);
    }
    index.push_back(i / shape.back());
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      auto& [has_finite, has_gained] = has_finite_and_gained[{axis, index[axis]}];
      has_finite |= after[i] == 1;
      has_gained |= is_gained;
    }
  }
  std::vector<std::int64_t> filled(shape.size() + 1);
  for (const auto& [set, holds] : has_finite_and_gained) {
    filled[set.first] += !holds.first && holds.second ? 1 : 0;
  }
  const Tensor expected = tensor_of(DType::Float64, shape, before).cast(dtype);
  const Tensor actual = tensor_of(DType::Float64, shape, after).cast(dtype);
  for (const SimdTarget target : runnable_simd_targets()) {
    set_simd_target(target);
    const DiffResult result = diff(expected, actual);
    const GainedNonFinite& gained = *result.tensors.at(0).gained;
    CHECK(gained.nan_count == nans);
    CHECK(gained.infinity_count == infinities);
    CHECK(gained.first.index == first);
    std::vector<std::int64_t> found(shape.size());
    for (const FilledSlices& slices : gained.filled) {
      found[slices.axis] = slices.count;
    }
    found.push_back(gained.filled_rows);
    CHECK(found == filled);
  }
}

TEST_CASE("new NaNs fill no slice that is finite in a tile without any", "[diff]") {
  const Tensor before = ones_but({512, 512}, {});
  for (const bool allow_rounding : {false, true}) {
    const auto text = [&](const std::string& slice) {
      return diff(before, ones_but({512, 512}, {slice}), {.allow_rounding = allow_rounding}).text();
    };
    CHECK(text(":, 3") == Containing{"gained 512 NaN, which fill column 3\n"});
    CHECK(text("256:, 3") == Containing{"gained 256 NaN in [256:512, 3:4], which fill no row"});
  }
}

TEST_CASE("a tensor that gained NaN leads the report, unless an order is given", "[diff]") {
  const NamedTensors before =
      tensors_named({{"a", ones_but({2, 2}, {})}, {"b", ones_but({2, 2}, {})}});
  const NamedTensors after =
      tensors_named({{"a", ones_but({2, 2}, {"0"}, 2)}, {"b", ones_but({2, 2}, {"1"})}});
  CHECK(diff(before, after).text().starts_with("b: gained 2 NaN, which fill row 1\n"));
  CHECK(diff(before, after, {.order = {"a", "b"}}).text().starts_with("a: "));
  CHECK(diff(before, after, {.table = true}).text() == Containing{"which fill row 1"});
}

TEST_CASE("an optimiser's state is shown with its parameter, or with candidates", "[diff]") {
  const auto state_in = [](const std::string& operands, const std::string& key) {
    const Outcome outcome = run_shell(
        "cd data/diff/run && tenspect diff --json --only '*state.2.exp_avg_sq' " + operands);
    return json_at(outcome.out, "/tensors/0/" + key);
  };
  CHECK(state_in("named-100.pt named-200.pt", "parameter") == R"("layers.1.weight")");
  const std::string weights = R"(["layers.0.weight","layers.1.weight"])";
  CHECK(state_in("step-100 step-200", "candidates") == weights);
  CHECK(state_in("step-100/optimizer.pt step-200/optimizer.pt", "candidates") == weights);
  CHECK(state_in("step-100 step-200", "parameter") == "absent");
}

TEST_CASE("a factored state's candidates have its matrix's shape, and no buffer is one", "[diff]") {
  const auto checkpoint = [](double value) {
    TensorFile file;
    file.files.push_back({.metadata = {{"param_groups.0.params", {MetadataValue::List{}}}}});
    const auto add = [&](const std::string& name, const Shape& shape) {
      file.tensors.register_tensor(name, ones_but(shape, {":"}, value));
    };
    add("weight", {6, 4});
    add("bias", {6});
    add("norm.running_var", {6});
    add("state.0.exp_avg_sq_row", {6});
    add("state.0.exp_avg_sq_col", {4});
    add("state.1.row_var", {6, 1});
    add("state.1.col_var", {1, 4});
    add("state.2.variance", {6});
    return file;
  };
  const DiffResult result = diff(checkpoint(1), checkpoint(2), {.only = {"state.*"}});
  REQUIRE(result.tensors.size() == 5);
  for (const TensorDiff& state : result.tensors) {
    CHECK(*state.owner.value().candidates ==
          std::vector<std::string>{state.name.starts_with("state.2") ? "bias" : "weight"});
  }
}

TEST_CASE("the pairs that are expected to change must, and no others", "[diff]") {
  const NamedTensors base = layers_with({});
  const DiffOptions options{.expect_changed = {"h.{1..2}.*", "h.3.*"}};
  CHECK(diff(base, layers_with({1, 2, 3}), options));
  CHECK_FALSE(diff(base, layers_with({0, 1, 2, 3}), options));
  const DiffResult frozen = diff(base, layers_with({1, 3}), options);
  CHECK_FALSE(frozen);
  CHECK(frozen.text() == Containing{"Frozen, though expected to change: h.2\n"});
  CHECK_FALSE(frozen.advice);
  CHECK_FALSE(diff(base, layers_with({1}), {.rtol = 0.2, .expect_changed = {"h.1.*"}}));
  CHECK(error_of([&] {
          static_cast<void>(diff(base, base, {.expect_changed = {"h.1.*", "layers.*"}}));
        }) == Containing{"layers.*"});
}

TEST_CASE("a cast, a new NaN or another shape is not the change that was expected", "[diff]") {
  const DiffOptions all{.ignore_dtype = true, .expect_changed = {"*"}};
  CHECK(diff(layers_with({}), layers_with({0, 1, 2, 3}, DType::BFloat16), all));
  const DiffResult cast = diff(layers_with({}), layers_with({}, DType::BFloat16), all);
  CHECK(std::ranges::none_of(cast.tensors, &TensorDiff::passes));
  CHECK_FALSE(
      diff(layers_with({}), layers_with({0, 1, 2, 3}, DType::BFloat16), {.expect_changed = {"*"}}));
  CHECK_FALSE(diff(ones_but({4}, {}), ones_but({4}, {"1"}), all));
  CHECK_FALSE(diff(ones_but({4}, {}), ones_but({5}, {}), all));
}

TEST_CASE("a module's change is relative to the norm of its floats", "[diff]") {
  NamedTensors base = layers_with({});
  NamedTensors tuned = layers_with({2});
  base.register_tensor("h.2.batches", tensor_of(DType::Int64, {}, {1000}));
  tuned.register_tensor("h.2.batches", tensor_of(DType::Int64, {}, {5000}));
  const std::vector<ModuleChange> modules = diff(base, tuned, {.depth = 2}).modules;
  REQUIRE(modules.size() == 4);
  CHECK(modules[1].rel_change() == 0);
  CHECK(modules[2].prefix == "h.2");
  CHECK(modules[2].changed == 3);
  CHECK(modules[2].rel_change() == Approx(0.1));
  CHECK(diff(base, tuned, {.depth = 1}).modules.at(0).rel_change() == Approx(0.05));
}

}  // namespace tenspect::test
