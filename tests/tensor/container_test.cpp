#include <fmt/format.h>

#include "tenspect/container.hpp"

#include <unordered_set>

#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/format.hpp"

namespace tenspect::test {

TEST_CASE("a handle is NotInit until it holds something", "[base][types]") {
  const Handle<int> none;
  const Handle<int> some = Existing{7};
  CHECK(none.is_not_init());
  CHECK(some.is_existing());
  CHECK(some.get() == 7);
  CHECK((none == Handle<int>(NotInit{}) && none != some));
  CHECK(error_of([&] { (void)none.get(); }) == Containing{"not_init"});
}

TEST_CASE("a NotInit tensor can be reshaped and cast, but not read", "[base][types]") {
  const Tensor shape_only(DType::Float32, Layout::column_major({2, 3}));
  const Tensor result = shape_only.reshaped({-1}).cast(DType::BFloat16);
  CHECK(result.shape() == Shape{6});
  CHECK(result.size_bytes() == 12);
  CHECK(error_of([&] { (void)result.values(); }) == Containing{"not_init"});
}

TEST_CASE("locations have TensorRT's values, an order and a hash", "[base][types]") {
  static_assert(std::is_same_v<std::underlying_type_t<TensorLocation>, std::int32_t>);
  CHECK(static_cast<int>(TensorLocation::Device) == 0);
  CHECK(static_cast<int>(TensorLocation::Host) == 1);
  CHECK(std::unordered_set{TensorLocation::Host, parse_location("HOST"), parse_location("device")}
            .size() == 2);
  CHECK(error_of([] { (void)parse_location("disk"); }) == Containing{"use host or device"});
}

TEST_CASE("a container keeps insertion order, and replaces in place", "[base][types]") {
  TensorContainer<int> tensors;
  CHECK(tensors.empty());
  tensors.register_tensor(30, arange(DType::Float32, {2, 3}));
  tensors.register_tensor(10, arange(DType::Int8, {4}));
  tensors.register_tensor(20, arange(DType::Bool, {}));
  const Tensor* const kept = tensors.get(20);
  tensors.register_tensor(30, arange(DType::Int64, {5}));
  CHECK(tensors.ids() == std::vector{30, 10, 20});
  CHECK(tensors.begin()->tensor.dtype() == DType::Int64);
  CHECK(fmt::format("{}", tensors) == Containing{"int64 [5]"});

  CHECK(tensors.remove(10).value().shape() == Shape{4});
  CHECK_FALSE(tensors.remove(10).has_value());
  CHECK(tensors.get(10) == nullptr);
  CHECK(tensors.get(20) == kept);
  CHECK(tensors.size() == 2);
}

TEST_CASE("a container checks the rank when it is asked for one", "[base][types]") {
  NamedTensors tensors;
  tensors.register_tensor("w", arange(DType::Float32, {2, 3}));
  CHECK(tensors.get<2>("w") != nullptr);
  CHECK(tensors.get<2>("absent") == nullptr);
  CHECK(error_of([&] { tensors.remove<1>("w"); }) == "the tensor has rank 2, not 1");
  CHECK(tensors.remove<2>("w").has_value());
  CHECK(tensors.empty());
}

TEST_CASE("copies and moves of a container outlive the original", "[base][types]") {
  const std::string name(100, 'n');
  NamedTensors copy;
  NamedTensors moved;
  {
    NamedTensors original;
    original.register_tensor(name, arange(DType::Float32, {2}));
    copy = original;
    moved = std::move(original);
  }
  CHECK(moved.remove(name).has_value());
  CHECK(doubles_of(named(copy, name)) == std::vector<double>{0, 1});
}

TEST_CASE("a tensor never reaches outside its storage", "[base][types]") {
  const Tensor tensor = arange(DType::Float32, {2, 3});
  CHECK(std::get<double>(tensor.at({1, 2})) == 5);
  CHECK_THROWS_AS(tensor.at({2, 0}), Error);
  CHECK_THROWS_AS(tensor.with_layout(Layout({2, 3}, {3, 1}, 1)), Error);
  CHECK_THROWS_AS(Tensor::from_values(DType::Float64, {2}, std::vector{1.0F, 2.0F}), Error);
  CHECK_THROWS_AS(Tensor(DType::Int8, tensor.layout(), tensor.handle()), Error);
}

}  // namespace tenspect::test
