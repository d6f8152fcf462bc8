#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "layout/shape.hpp"
#include "layout/slice.hpp"
#include "support/files.hpp"
#include "support/named_tensors.hpp"
#include "support/process.hpp"
#include "support/quantise.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

/// Whole numbers that every dtype here holds, in any layout.
Tensor scattered(Random& random, DType dtype, const Shape& shape, std::int64_t most) {
  const Layout layout = random_layout(random, shape);
  std::vector<double> values(layout.storage_end());
  std::ranges::generate(values, [&] { return random.between(0, most); });
  return tensor_of(dtype, {layout.storage_end()}, values).with_layout(layout);
}

std::vector<double> hidden_states(std::uint64_t seed) {
  Random random(seed);
  std::vector<double> values(2 * 4 * 32);
  std::ranges::generate(values, [&] { return static_cast<float>(random.normal()); });
  return values;
}

Tensor states_of(const std::vector<double>& values) {
  return tensor_of(DType::Float32, {2, 4, 32}, values);
}

/// The last two tokens of the second item are padding.
Tensor padding_mask() { return tensor_of(DType::Int64, {2, 4}, {1, 1, 1, 1, 1, 1, 0, 0}); }

std::vector<double> with_other_padding(std::vector<double> values) {
  std::fill(values.end() - 64, values.end(), 1e6);
  values.back() = std::numeric_limits<double>::quiet_NaN();
  return values;
}

}  // namespace

TEST_CASE("the figures under a mask and a slice are those of the values left", "[diff]") {
  const std::vector dtypes{DType::Float32,    DType::Float64,   DType::BFloat16, DType::Int64,
                           DType::Float8E5M2, DType::Complex64, DType::UInt8};
  const std::vector<std::string> slices{"...", "::-1", "1:, ::2", "..., -1", ":, None, 1"};
  Random random(11);
  for (int trial = 0; trial < 150; ++trial) {
    const Shape shape{random.between(2, 4), random.between(2, 5), random.between(1, 6)};
    const auto any_dtype = [&] { return dtypes[random.between(0, std::ssize(dtypes) - 1)]; };
    const Tensor expected = scattered(random, any_dtype(), shape, 4);
    const Tensor actual = scattered(random, any_dtype(), shape, 4);
    const Shape leading(shape.begin(), shape.begin() + random.between(1, 3));
    const Tensor mask = scattered(random, any_dtype(), leading, 2);
    const std::string& slice = slices[random.between(0, std::ssize(slices) - 1)];
    INFO("trial " << trial << ": " << list_text(shape) << " [" << slice << "]");

    const std::vector<double> before = doubles_of(expected);
    const std::vector<double> after = doubles_of(actual);
    const std::vector<double> flags = doubles_of(mask);
    std::int64_t kept = 0;
    std::int64_t mismatches = 0;
    double squared_error = 0;
    double squared_size = 0;
    for (const std::int64_t at : positions_of(apply_slice(Layout::contiguous(shape), slice))) {
      if (flags[at / (std::ssize(before) / std::ssize(flags))] != 0) {
        ++kept;
        mismatches += before[at] != after[at] ? 1 : 0;
        squared_error += std::pow(after[at] - before[at], 2);
        squared_size += before[at] * before[at];
      }
    }
    const DiffOptions options{.ignore_dtype = true, .slice = slice, .mask = mask};
    if (kept == 0) {
      CHECK(error_of([&] { static_cast<void>(diff(expected, actual, options)); }) ==
            Containing{"the mask is zero"});
      continue;
    }
    const DiffResult result = diff(expected, actual, options);
    const Comparison& figures = result.tensors.at(0).comparison.value();
    CHECK(result.passes() == (mismatches == 0));
    CHECK(result.tensors[0].compared_elements == kept);
    CHECK(result.coverage.expected ==
          Approx(static_cast<double>(kept) / static_cast<double>(before.size())));
    CHECK(figures.mismatches == mismatches);
    CHECK(figures.rmse == Approx(std::sqrt(squared_error / static_cast<double>(kept))));
    CHECK(figures.expected_norm == Approx(std::sqrt(squared_size)));
  }
}

TEST_CASE("a mask hides padding from verdicts, causes, rounding and the table", "[diff]") {
  const std::vector<double> values = hidden_states(1);
  const Tensor expected = states_of(values);
  const DiffOptions options{.mask = padding_mask()};
  CHECK_FALSE(diff(expected, states_of(with_other_padding(values))));
  CHECK(diff(expected, states_of(with_other_padding(values)), options));

  std::vector<double> shifted = values;
  std::ranges::for_each(shifted, [](double& value) { value += 1; });
  CHECK(diff(expected, states_of(with_other_padding(shifted)), options).text() ==
        Containing{"ACTUAL is EXPECTED + 1"});

  std::vector<double> one_wrong = with_other_padding(values);
  one_wrong[5 * 32 + 7] += 1;
  const DiffResult located = diff(expected, states_of(one_wrong), options);
  CHECK(located.tensors.at(0).comparison.value().first_mismatch == Index{1, 1, 7});
  CHECK(located.text() == Containing{"1 of 192 values differs"});
  CHECK_FALSE(located.tensors[0].gained);

  const Tensor moved = expected.with_layout(expected.layout().permuted({0, 2, 1}));
  CHECK(diff(expected, moved.reshaped(expected.shape()), options).text() ==
        Containing{"axes permuted to [0, 2, 1]"});

  CHECK(diff(expected, states_of(with_other_padding(values)).reshaped({8, 32}), options).text() ==
        Containing{"EXPECTED reshaped"});
  CHECK_FALSE(diff(expected, states_of(one_wrong).reshaped({8, 32}), options).tensors.at(0).cause);

  std::vector<double> padded = values;
  std::fill(padded.end() - 64, padded.end(), 9);
  const DiffOptions rounded{.allow_rounding = true, .slice = ":, ::-1", .mask = padding_mask()};
  CHECK(diff(expected, quantised(states_of(padded), DType::Q8_0), rounded));
  padded[3] += 0.1;
  CHECK_FALSE(diff(expected, quantised(states_of(padded), DType::Q8_0), rounded));

  const DiffResult run = diff(expected, states_of(with_other_padding(values)),
                              {.table = true, .mask = padding_mask()});
  CHECK_FALSE(run.run.value().first_divergence);
}

TEST_CASE("a slice and a mask compare outputs that were padded to other lengths", "[diff]") {
  const Tensor longer = states_of(hidden_states(1));
  const Tensor shorter = longer.with_layout(apply_slice(longer.layout(), ":, :3"));
  CHECK(diff(shorter, longer, {.slice = ":, :3"}).coverage.actual == 0.75);
  const DiffResult result = diff(shorter, longer, {.slice = ":, :3", .mask = padding_mask()});
  CHECK(result);
  CHECK(result.tensors.at(0).compared_elements == 5 * 32);
  CHECK(diff(shorter, longer, {.slice = ":, 3"}).tensors.at(0).status == DiffStatus::ShapeDiffers);
}

TEST_CASE("a mask or a slice that compares nothing is refused", "[diff]") {
  const Tensor states = states_of(hidden_states(1));
  const auto refusal = [&](const DiffOptions& options) {
    return error_of([&] { static_cast<void>(diff(states, states, options)); });
  };
  const auto mask_of = [](const Shape& shape, const std::vector<double>& values) {
    return DiffOptions{.mask = tensor_of(DType::Float32, shape, values)};
  };
  CHECK(refusal(mask_of({2}, {0, 0})) == Containing{"zero everywhere"});
  CHECK(refusal(mask_of({2}, {0, -1e9})) == Containing{"looks additive"});
  CHECK(refusal(mask_of({2}, {0, -100})) == Containing{"looks additive"});
  CHECK(refusal(mask_of({4}, {1, 1, 1, 0})) == Containing{"leading axes of no pair"});
  CHECK(refusal({.slice = "2:"}) == Containing{"leaves nothing"});
  CHECK(refusal({.slice = "0, 0, 0, 0"}) == Containing{"too many indices"});
  CHECK(refusal({.slice = "1, 2:", .mask = padding_mask()}) == Containing{"all of the slice"});
  CHECK(refusal({.match = true, .slice = "0"}) == Containing{"drop slice or match"});
  CHECK(refusal({.structure = true, .mask = padding_mask()}) == Containing{"reads no values"});
  CHECK(refusal({.min_coverage = 90}) == Containing{"from 0 to 1"});
}

TEST_CASE("a mask that fits one side hides padding in the part that both have", "[diff]") {
  const Tensor longer = states_of(hidden_states(1));
  const Tensor other = states_of(with_other_padding(hidden_states(1)));
  const Tensor shorter = other.with_layout(apply_slice(other.layout(), ":, :3"));
  for (const DiffResult& result : {diff(longer, shorter, {.mask = padding_mask()}),
                                   diff(shorter, longer, {.mask = padding_mask()})}) {
    const TensorDiff& pair = result.tensors.at(0);
    CHECK_FALSE(pair.passes);
    CHECK((pair.cause && std::holds_alternative<Resized>(*pair.cause)));
    CHECK(pair.compared_elements == 5 * 32);
  }
  const DiffResult item = diff(longer, shorter, {.slice = "1", .mask = padding_mask()});
  CHECK(item.tensors.at(0).compared_elements == 2 * 32);
}

TEST_CASE("a pair that the mask does not fit is compared whole", "[diff]") {
  const Tensor states = states_of(hidden_states(1));
  const NamedTensors expected =
      tensors_named({{"hidden", states}, {"pooled", arange(DType::Float32, {2, 3})}});
  const NamedTensors actual = tensors_named(
      {{"hidden", states}, {"pooled", tensor_of(DType::Float32, {2, 3}, {0, 1, 2, 3, 4, 9})}});
  const DiffResult result = diff(expected, actual, {.mask = padding_mask()});
  CHECK_FALSE(result);
  CHECK(result.notes.at(0) == Containing{"1 tensor without the mask"});
}

TEST_CASE("a map's results are sliced and masked, and its joins blamed by what is left", "[diff]") {
  const NamedTensors parts =
      tensors_named({{"k", tensor_of(DType::Float32, {2, 2}, {1, 2, 3, 4})},
                     {"v", tensor_of(DType::Float32, {2, 2}, {5, 6, 7, 8})}});
  const NamedTensors fused =
      tensors_named({{"kv", tensor_of(DType::Float32, {2, 4}, {1, 2, 5, 0, 0, 4, 7, 8})}});
  DiffOptions options{.map = TensorMap{{{{"k", "v"}, "kv", "torch.cat(x, 1)"}}}};
  options.slice = "0";
  const DiffResult first_row = diff(parts, fused, options);
  CHECK(first_row.tensors.at(0).passes);
  CHECK_FALSE(first_row.tensors.at(1).passes);
  CHECK(first_row.coverage.expected == 0.5);
  options.expect_changed = {"v"};
  CHECK(diff(parts, fused, options));
  options.slice.reset();
  options.mask = tensor_of(DType::Bool, {2}, {0, 1});
  CHECK_FALSE(diff(parts, fused, options));
  options.expect_changed = {"k"};
  CHECK(diff(parts, fused, options));
}

TEST_CASE("a joined tensor that is left out counts against the coverage", "[diff]") {
  const NamedTensors parts = tensors_named({{"k", tensor_of(DType::Float32, {2}, {1, 2})},
                                            {"v", tensor_of(DType::Float32, {2}, {3, 4})}});
  const NamedTensors fused = tensors_named({{"kv", tensor_of(DType::Float32, {4}, {1, 2, 0, 0})}});
  DiffOptions options{.exclude = {"v"}, .map = TensorMap{{{{"k", "v"}, "kv", "torch.cat(x)"}}}};
  CHECK(diff(parts, fused, options).coverage.expected == 0.5);
  options.min_coverage = 1;
  CHECK_FALSE(diff(parts, fused, options));
}

TEST_CASE("too little coverage fails, and no advice pretends otherwise", "[diff]") {
  const Tensor bias = arange(DType::Float32, {2});
  const NamedTensors model =
      tensors_named({{"bias", bias}, {"weight", arange(DType::Float32, {2, 3})}});
  const NamedTensors biases = tensors_named({{"bias", bias}});
  CHECK(diff(model, biases, {.common = true, .min_coverage = 0.25}));
  const DiffResult result = diff(model, biases, {.common = true, .min_coverage = 0.26});
  CHECK_FALSE(result);
  CHECK(result.text() == Containing{"Too little was compared: 25%"});

  const NamedTensors wide = tensors_named({{"bias", bias.cast(DType::Float64)}});
  CHECK(diff(model, wide, {.common = true}).advice);
  CHECK_FALSE(diff(model, wide, {.common = true, .min_coverage = 0.5}).advice);
}

TEST_CASE("a tensor that grew or was cut is compared on the part that both have", "[diff]") {
  std::vector<double> values = hidden_states(1);
  const Tensor small = tensor_of(DType::Float32, {8, 32}, values);
  values.resize(11 * 32);
  const Tensor grown = tensor_of(DType::Float32, {11, 32}, values);
  const DiffResult result = diff(small, grown);
  CHECK_FALSE(result);
  CHECK(result.text() == Containing{"equal on [:8], with 3 more rows, all zero"});
  CHECK(diff(grown, small).text() == Containing{"equal on [:8], with 3 fewer rows, all zero"});
  CHECK(diff(small, small.with_layout(apply_slice(small.layout(), ":, 4:"))).text() ==
        Containing{"equal on [:, -28:], with 4 fewer columns\n"});

  values[40] += 1;
  const DiffResult changed = diff(small, tensor_of(DType::Float32, {11, 32}, values));
  CHECK_FALSE(changed.tensors.at(0).cause);
  CHECK(changed.text() == Containing{"on [:8], which both have, 1 of 256 values differs"});
  CHECK_FALSE(diff(small, tensor_of(DType::Float32, {32, 8}, hidden_states(2))).tensors[0].shared);
}

TEST_CASE("the command takes a mask from a file", "[diff]") {
  TemporaryFolder folder;
  const std::vector<double> values = hidden_states(1);
  folder.save("e.npy", {{"e", states_of(values)}});
  folder.save("a.npy", {{"a", states_of(with_other_padding(values))}});
  folder.save("batch.npz", {{"ids", padding_mask()}, {"mask", padding_mask()}});
  const std::string command = "tenspect diff e.npy a.npy --mask batch.npz";
  CHECK(run_shell(command, folder.root()).err == Containing{"pick one"});
  const Outcome outcome =
      run_shell(command + "::mask --slice 1 --min-coverage 0.5 --json", folder.root());
  CHECK(outcome.exit_code == 1);
  CHECK(json_at(outcome.out, "/ok") == "false");
  CHECK(json_at(outcome.out, "/tensors/0/ok") == "true");
  CHECK(json_at(outcome.out, "/tensors/0/elements") == "64");
  CHECK(json_at(outcome.out, "/tensors/0/expected/shape") == "[2,4,32]");
  CHECK(json_number_at(outcome.out, "/coverage/expected") == 0.25);
  CHECK(json_number_at(outcome.out, "/min_coverage") == 0.5);
}

}  // namespace tenspect::test
