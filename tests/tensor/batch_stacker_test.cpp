#include <fmt/format.h>

#include "tenspect/batch_stacker.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <limits>
#include <numeric>

#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/device.hpp"
#include "tenspect/format.hpp"

namespace tenspect::test {
namespace {

constexpr TensorLocation kOnHost = TensorLocation::Host;

struct NaiveStack {
  Shape shape;
  std::vector<double> values;
  std::vector<double> mask;
  std::vector<double> lengths;
};

/// The extents of the item's slot, in the item's own axes.
Shape naive_slot(const std::vector<Tensor>& items, const Tensor& item,
                 const StackOptions& options) {
  Shape slot = item.shape();
  if (!options.padding || slot.empty()) {
    return slot;
  }
  for (std::int64_t axis = 0; axis < std::ssize(slot); ++axis) {
    for (const Tensor& other : items) {
      if (options.joining == Joining::NewAxis || axis != options.axis) {
        slot[axis] = std::max(slot[axis], other.shape()[axis]);
      }
    }
  }
  slot[0] = options.padding->length.value_or(slot[0]);
  while (slot[0] % options.padding->multiple != 0) {
    ++slot[0];
  }
  return slot;
}

/// Fills the result with padding, then places each item's values one at a time.
NaiveStack naive_stack(const std::vector<Tensor>& items, const StackOptions& options) {
  const bool is_new = options.joining == Joining::NewAxis;
  const Padding padding = options.padding.value_or(Padding{});
  NaiveStack result{naive_slot(items, items[0], options)};
  if (is_new) {
    result.shape.insert(result.shape.begin() + options.axis, 0);
  }
  result.shape[options.axis] = 0;
  for (const Tensor& item : items) {
    result.shape[options.axis] += is_new ? 1 : naive_slot(items, item, options)[options.axis];
  }
  const Layout layout = Layout::contiguous(result.shape);
  result.values.assign(layout.element_count(),
                       static_cast<double>(std::get<std::int64_t>(padding.value)));
  result.mask.assign(layout.element_count(), 0);

  std::int64_t start = 0;
  for (const Tensor& item : items) {
    const Shape slot = naive_slot(items, item, options);
    Shape kept = item.shape();
    if (padding.length && !kept.empty()) {
      kept[0] = std::min(kept[0], *padding.length);
    }
    result.lengths.insert(result.lengths.end(), kept.begin(), kept.end());
    const std::vector<double> values = doubles_of(item);
    for (std::int64_t flat = 0; flat < element_count_of(kept); ++flat) {
      Index index = unravel(flat, kept);
      for (std::size_t axis = 0; axis < index.size() && padding.side == PadSide::Left; ++axis) {
        index[axis] += slot[axis] - kept[axis];
      }
      if (is_new) {
        index.insert(index.begin() + options.axis, 0);
      }
      index[options.axis] += start;
      result.values[layout.position_of(index)] = values[flat];
      result.mask[layout.position_of(index)] = 1;
    }
    start += is_new ? 1 : slot[options.axis];
  }
  return result;
}

Tensor random_stack_item(Random& random, DType dtype, const Shape& shape) {
  const Layout layout = random_layout(random, shape);
  std::vector<double> values(layout.storage_end());
  std::generate(values.begin(), values.end(),
                [&] { return static_cast<double>(random.between(0, 100)); });
  return tensor_of(dtype, {std::ssize(values)}, values).with_layout(layout);
}

StackOptions random_stack_options(Random& random, std::int64_t rank) {
  StackOptions options;
  const bool is_new = rank == 0 || random.between(0, 1) == 0;
  options.joining = is_new ? Joining::NewAxis : Joining::ExistingAxis;
  options.axis = random.between(0, is_new ? rank : rank - 1);
  if (random.between(0, 2) > 0) {
    Padding& padding = options.padding.emplace();
    padding.value = random.between(101, 120);
    padding.side = random.between(0, 1) == 0 ? PadSide::Left : PadSide::Right;
    padding.multiple = random.between(1, 3);
    if (random.between(0, 2) == 0) {
      padding.length = random.between(0, 5);
      padding.overlong = Overlong::KeepStart;
    }
  }
  return options;
}

std::vector<Tensor> random_stack_items(Random& random, std::int64_t rank, StackOptions& options) {
  constexpr std::array kDTypes{DType::UInt8, DType::Int16,   DType::BFloat16,  DType::Float32,
                               DType::Int64, DType::Float64, DType::Complex128};
  const auto any_dtype = [&] { return kDTypes[random.between(0, std::ssize(kDTypes) - 1)]; };
  const DType dtype = any_dtype();
  if (random.between(0, 3) == 0) {
    options.dtype = DType::Complex128;
  }
  Shape shape(rank);
  std::generate(shape.begin(), shape.end(), [&] { return random.between(1, 4); });
  std::vector<Tensor> items;
  for (std::int64_t count = random.between(1, 6); count > 0; --count) {
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const bool is_free = options.joining == Joining::ExistingAxis && axis == options.axis;
      if ((options.padding || is_free) && random.between(0, 1) == 0) {
        shape[axis] = random.between(0, 4);
      }
    }
    items.push_back(random_stack_item(random, options.dtype ? any_dtype() : dtype, shape));
  }
  return items;
}

Stacked stack_padded_with(DType dtype, const Scalar& value) {
  StackOptions options;
  options.padding.emplace().value = value;
  return BatchStacker::stack({arange(dtype, {1}), arange(dtype, {2})}, kOnHost, options);
}

TensorGroup group_of_members(std::vector<TensorGroup::Member> members) {
  return TensorGroup(std::move(members));
}

}  // namespace

TEST_CASE("stacks agree with a naive reference over axes, dtypes, layouts and padding", "[stack]") {
  Random random(4);
  for (int trial = 0; trial < 600; ++trial) {
    INFO("trial " << trial);
    const std::int64_t rank = random.between(0, 3);
    StackOptions options = random_stack_options(random, rank);
    const std::vector<Tensor> items = random_stack_items(random, rank, options);
    const NaiveStack expected = naive_stack(items, options);
    const Stacked stacked = BatchStacker::stack(items, kOnHost, options);

    REQUIRE(stacked.tensor.shape() == expected.shape);
    REQUIRE(doubles_of(stacked.tensor) == expected.values);
    REQUIRE(stacked.real_values.has_value() == (options.padding && rank > 0));
    if (stacked.real_values) {
      REQUIRE(doubles_of(stacked.real_values->mask) == expected.mask);
      REQUIRE(doubles_of(stacked.real_values->lengths) == expected.lengths);
      REQUIRE(stacked.real_values->count ==
              std::count(expected.mask.begin(), expected.mask.end(), 1.0));
    }

    Layout box = stacked.tensor.layout();
    for (std::size_t axis = 0; axis < box.rank() && box.element_count() > 0; ++axis) {
      const std::int64_t start = random.between(0, box.shape()[axis] - 1);
      box = box.sliced(axis, start, random.between(1, box.shape()[axis] - start));
    }
    std::vector<double> in_box;
    for (const std::int64_t position : positions_of(box)) {
      in_box.push_back(expected.values[position]);
    }
    REQUIRE(doubles_of(stacked.tensor.with_layout(box)) == in_box);
  }
}

TEST_CASE("items that span several groups interleave on the last axis", "[stack]") {
  constexpr std::int64_t kItems = 37;
  constexpr std::int64_t kLength = 3000;
  const Tensor all = arange(DType::Float64, {kItems, kLength});
  std::vector<Tensor> items;
  for (std::int64_t item = 0; item < kItems; ++item) {
    items.push_back(all.with_layout(all.layout().selected(0, item)));
  }
  const TemporaryFolder folder;
  NamedTensors tensors;
  tensors.register_tensor("batch", BatchStacker::stack(items, kOnHost, {-1}).tensor);
  save(folder.path("last.safetensors"), tensors);
  const bool is_transpose =
      doubles_of(named(open(folder.path("last.safetensors")).tensors, "batch")) ==
      doubles_of(all.with_layout(all.layout().transposed(0, 1)));
  CHECK(is_transpose);
}

TEST_CASE("a stack tells the writer that an item's elements are neighbours", "[stack]") {
  const auto access_strides = [](const Tensor& item, const StackOptions& options) {
    const Tensor stacked = BatchStacker::stack({item, item, item}, kOnHost, options).tensor;
    return readable_storage(stacked).access_strides(stacked.layout());
  };
  const Tensor item = arange(DType::Float32, {4, 5});
  const Strides last = access_strides(item, {-1});
  CHECK(last[1] == 1);
  CHECK(last[0] == 5);
  CHECK(last[2] > 20);
  const Strides fortran = access_strides(item.with_layout(Layout::column_major({4, 5})), {0});
  CHECK(fortran[1] == 1);
  CHECK(fortran[2] == 4);
}

TEST_CASE("batch stacks nested inputs and targets name by name", "[stack]") {
  const auto item = [](const std::vector<double>& ids, double label) {
    const Tensor tokens = tensor_of(DType::Int32, {std::ssize(ids)}, ids);
    return BatchStacker::Item{
        group_of_members({{"text", group_of_members({{"ids", tokens}})},
                          {"weight", tensor_of(DType::Float32, {}, {label / 2})}}),
        tensor_of(DType::Int64, {}, {label})};
  };
  StackOptions padded;
  padded.padding.emplace();
  const auto batch =
      BatchStacker::batch({item({1, 2}, 7), item({3}, 9)}, TensorLocation::Device, padded);
  const Tensor& ids = batch.input.at("text").at("ids").tensor();
  CHECK(ids.shape() == Shape{2, 2});
  CHECK(doubles_of(ids) == std::vector<double>{1, 2, 3, 0});
  CHECK(doubles_of(batch.input.at("weight").tensor()) == std::vector<double>{3.5, 4.5});
  CHECK(doubles_of(batch.target.tensor()) == std::vector<double>{7, 9});
  CHECK(batch.target.tensor().location() == TensorLocation::Device);
  CHECK(error_of([&] { (void)batch.input.at("txt"); }) == Containing{"no member 'txt'"});
  CHECK(error_of([&] { (void)batch.input.tensor(); }) == Containing{"is not one tensor"});
  CHECK(error_of([&] {
          (void)BatchStacker::batch({item({1, 2}, 7), item({3}, 9)}, kOnHost);
        }) == "input.text.ids: cannot stack item 1: axis 0 is 1, and 2 in item 0 (pad them)");
}

TEST_CASE("batch pads and casts by name, and returns masks and lengths", "[stack]") {
  const auto item = [](const std::vector<double>& ids) {
    const Shape shape{std::ssize(ids)};
    const std::vector<double> ones(ids.size(), 1);
    return BatchStacker::Item{group_of_members({{"ids", tensor_of(DType::Int64, shape, ids)},
                                                {"mask", tensor_of(DType::Int64, shape, ones)}}),
                              tensor_of(DType::Int64, shape, ids)};
  };
  BatchOptions options;
  options.pads = parse_pad_rules(std::vector<std::string>{"9", "target=-100"});
  options.casts = parse_cast_rules(std::vector<std::string>{"input.ids=i16"});
  options.padding.length = 2;
  options.padding.overlong = Overlong::KeepStart;
  const auto batch = BatchStacker::batch({item({1, 2, 3, 4}), item({5})}, options);
  const TensorGroup& ids = batch.input.at("ids");
  CHECK(ids.tensor().dtype() == DType::Int16);
  CHECK(doubles_of(ids.tensor()) == std::vector<double>{1, 2, 5, 9});
  CHECK(doubles_of(batch.input.at("mask").tensor()) == std::vector<double>{1, 1, 1, 0});
  CHECK(doubles_of(batch.target.tensor()) == std::vector<double>{1, 2, 5, -100});
  REQUIRE(ids.real_values() != nullptr);
  CHECK(doubles_of(ids.real_values()->mask) == std::vector<double>{1, 1, 1, 0});
  CHECK(doubles_of(ids.real_values()->lengths) == std::vector<double>{2, 1});
  CHECK(ids.real_values()->truncated_items == std::vector<std::size_t>{0});
  CHECK(ids.real_values()->truncated_elements == 2);
  CHECK(BatchStacker::batch({item({1})}, BatchOptions{}).target.real_values() == nullptr);
}

TEST_CASE("a stack of transposed device tensors copies each byte once", "[stack]") {
  constexpr std::int64_t kSide = 1536;
  std::vector<float> values(kSide * kSide);
  std::iota(values.begin(), values.end(), 0.0F);
  const auto bytes = std::as_bytes(std::span(values));
  std::atomic<std::int64_t> copied_bytes = 0;
  const auto copy = [&](CopyDirection, std::int64_t offset_bytes, std::span<std::byte> host) {
    std::memcpy(host.data(), &bytes[offset_bytes], host.size());
    copied_bytes += std::ssize(host);
  };
  const Tensor turned = Tensor::on_device(DType::Float32, Layout({kSide, kSide}, {1, kSide}, 0),
                                          {std::ssize(bytes), copy, "test:0"});
  TemporaryFolder folder;
  const std::string path =
      folder.save("out.npy", BatchStacker::stack({turned, turned}, kOnHost).tensor);
  CHECK(copied_bytes == 2 * std::ssize(bytes));
  const std::vector<float> saved = named(open(path).tensors, "out").to_vector<float>();
  CHECK(saved.at(kSide * kSide + 2 * kSide + 3) == values[3 * kSide + 2]);
}

TEST_CASE("batch pairs members by name, in any order, and refuses other names", "[stack]") {
  const Tensor one = tensor_of(DType::Int8, {}, {1});
  const Tensor two = tensor_of(DType::Int8, {}, {2});
  const BatchStacker::Item first{group_of_members({{"a", one}, {"b", two}}), one};
  const auto batch =
      BatchStacker::batch({first, {group_of_members({{"b", one}, {"a", two}}), one}}, kOnHost);
  CHECK(doubles_of(batch.input.at("a").tensor()) == std::vector<double>{1, 2});
  CHECK(error_of([&] {
          (void)BatchStacker::batch({first, {group_of_members({{"a", one}, {"c", one}}), one}},
                                    kOnHost);
        }) ==
        "input: cannot stack item 1: it has the group {a, c}, and item 0 has the group {a, b}");
  CHECK(error_of([&] {
          (void)BatchStacker::batch({first, {one, one}}, kOnHost);
        }) == Containing{"it has a tensor"});
  CHECK(error_of([&] {
          (void)group_of_members({{"a", one}, {"a", one}});
        }) == Containing{"two members named 'a'"});
  CHECK(error_of([&] { (void)BatchStacker::batch({}, kOnHost); }) == Containing{"no items"});
}

TEST_CASE("a stack with a NotInit item is NotInit, and still has a mask", "[stack]") {
  StackOptions options;
  options.padding.emplace();
  const Stacked stacked = BatchStacker::stack(
      {arange(DType::Float32, {1}), Tensor(DType::Float32, Layout::contiguous({2}))}, kOnHost,
      options);
  CHECK(stacked.tensor.handle().is_not_init());
  CHECK(stacked.tensor.shape() == Shape{2, 2});
  CHECK(doubles_of(stacked.real_values->mask) == std::vector<double>{1, 0, 1, 1});
}

TEST_CASE("a pad value must fit the dtype", "[stack]") {
  const auto error = [](DType dtype, const Scalar& value) {
    return error_of([&] { (void)stack_padded_with(dtype, value); });
  };
  CHECK(error(DType::UInt8, std::int64_t{-1}) == "uint8 cannot hold the pad value -1");
  CHECK(error(DType::Int32, 0.5) == Containing{"int32 cannot hold the pad value 0.5"});
  CHECK(error(DType::Int64, std::numeric_limits<double>::quiet_NaN()) == Containing{"cannot hold"});
  CHECK(error(DType::Bool, std::int64_t{2}) == Containing{"bool cannot hold"});
  CHECK(error(DType::Float16, 1e6) == Containing{"float16 cannot hold"});
  CHECK(error(DType::Float16, 1e-30) == Containing{"it would become 0.0"});
  CHECK(error(DType::BFloat16, std::int64_t{50257}) == Containing{"it would become 50176.0"});
  CHECK(error(DType::Float32, 0.1) == "no error");
  CHECK(error(DType::Float16, -std::numeric_limits<double>::infinity()) == "no error");
  constexpr std::uint64_t kLargest = std::numeric_limits<std::uint64_t>::max();
  CHECK(stack_padded_with(DType::UInt64, kLargest).tensor.at({0, 1}) == Scalar{kLargest});
}

TEST_CASE("items that disagree are refused, and nothing is promoted", "[stack]") {
  const auto error = [](const std::vector<Tensor>& items, const StackOptions& options = {}) {
    return error_of([&] { (void)BatchStacker::stack(items, kOnHost, options); });
  };
  const Tensor pair = arange(DType::Float32, {2});
  CHECK(error({}) == Containing{"no items"});
  CHECK(error({pair, arange(DType::Float64, {2})}) == Containing{"its dtype is float64"});
  CHECK(error({pair, arange(DType::Float32, {1, 2})}) == Containing{"has rank 2"});
  CHECK(error({pair}, {2}) == Containing{"use an axis from -2 to 1"});
  CHECK(error({arange(DType::Int8, {})}, {0, Joining::ExistingAxis}) == Containing{"scalars"});
  StackOptions options;
  options.padding.emplace().length = 1;
  CHECK(error({pair}, options) == Containing{"cannot pad item 0 to 1: axis 0 is 2"});
  options.padding.emplace().multiple = 0;
  CHECK(error({pair}, options) == Containing{"a multiple of 0"});
}

TEST_CASE("the library's types have fmt formatters", "[stack][format]") {
  TensorContainer<int> tensors;
  CHECK(fmt::format("{}", tensors) == "{}");
  tensors.register_tensor(7, arange(DType::Float32, {2, 3}));
  tensors.register_tensor(1, Tensor(DType::Int8, Layout(), NotInit{}, TensorLocation::Device));
  CHECK(fmt::format("{}", tensors) == "{7: float32 [2, 3], 1: int8 [] on device (not_init)}");
  CHECK(fmt::format("{:>10}|{}", DType::BFloat16, kOnHost) == "  bfloat16|host");
  CHECK(fmt::format("{}", Layout::contiguous({2, 3})) == "shape [2, 3], strides [3, 1], offset 0");
  CHECK(fmt::format("{}", ReshapeAction{UpdateStrides{{3, 1}}}) == "UpdateStrides [3, 1]");
  CHECK(fmt::format("{}", ReshapeAction{Recompute{}}) == "Recompute");
  CHECK(fmt::format("{} {}", Handle<int>{}, Handle<int>{Existing{5}}) == "NotInit Existing(5)");
  CHECK(fmt::format("{}", tensors.get(7)->handle()) == "Existing");
}

}  // namespace tenspect::test
