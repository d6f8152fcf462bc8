// Tensors over a caller's memory and a device's, and reading into both.

#include <algorithm>
#include <complex>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/batch_stacker.hpp"
#include "tenspect/compare.hpp"
#include "tenspect/device.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::test {
namespace {

/// Host memory behind a copy function that counts its calls.
struct CountingDevice {
  explicit CountingDevice(std::size_t count) : values(count) {
    std::iota(values.begin(), values.end(), 0);
  }

  [[nodiscard]] DeviceBuffer buffer() {
    const std::span bytes = std::as_writable_bytes(std::span(values));
    const auto copy = [this, bytes](CopyDirection direction, std::int64_t offset_bytes,
                                    std::span<std::byte> host) {
      std::byte* const device = bytes.subspan(offset_bytes, host.size()).data();
      const bool is_read = direction == CopyDirection::ToHost;
      std::memcpy(is_read ? host.data() : device, is_read ? device : host.data(), host.size());
      ++copies;
      copied_bytes += std::ssize(host);
      largest_bytes = std::max(largest_bytes, std::ssize(host));
    };
    return {std::ssize(bytes), copy, "mock:0"};
  }

  [[nodiscard]] Tensor borrowed(const Layout& layout) const {
    return Tensor::borrow(DType::Int32, layout, std::as_bytes(std::span(values)));
  }

  std::vector<std::int32_t> values;
  std::int64_t copies = 0;
  std::int64_t copied_bytes = 0;
  std::int64_t largest_bytes = 0;
};

}  // namespace

TEST_CASE("a borrowed buffer is read in place, and its owner is kept", "[tensor][buffers]") {
  auto values = std::make_shared<std::vector<float>>(std::vector<float>{1, 2, 3, 4, 5, 6});
  const std::weak_ptr<std::vector<float>> watcher = values;
  const std::span bytes = std::as_bytes(std::span(*values));
  {
    const Tensor turned =
        Tensor::borrow(DType::Float32, Layout({3, 2}, {1, 3}, 0), bytes, values).reshaped({6});
    values->back() = 60;
    values.reset();
    CHECK(turned.to_vector<float>() == std::vector<float>{1, 4, 2, 5, 3, 60});
    CHECK(turned.residence() == TensorLocation::Host);
    CHECK(error_of([&] {
            static_cast<void>(Tensor::borrow(DType::Float32, Layout::contiguous({7}), bytes));
          }).find("needs a storage of 7 elements, but it has 6") != std::string::npos);
  }
  CHECK(watcher.expired());
}

TEST_CASE("any view on the host or a device reads row-major", "[tensor][buffers]") {
  Random random(13);
  for (int round = 0; round < 200; ++round) {
    Shape shape(random.between(0, 4));
    std::generate(shape.begin(), shape.end(), [&] { return random.between(0, 6); });
    const Layout layout = random_layout(random, shape);
    CountingDevice device(layout.storage_end());
    CHECK(device.borrowed(layout).to_vector<std::int64_t>() == positions_of(layout));
    CHECK(Tensor::on_device(DType::Int32, layout, device.buffer()).to_vector<std::int64_t>() ==
          positions_of(layout));
    CHECK(device.copies <= 1);
  }
}

TEST_CASE("to_vector converts values, and refuses those that do not fit", "[tensor][buffers]") {
  const Tensor halves = tensor_of(DType::BFloat16, {3}, {0, 1, 300});
  CHECK(halves.to_vector<double>() == std::vector<double>{0, 1, 300});
  CHECK(halves.to_vector<std::complex<float>>().back() == std::complex<float>(300, 0));
  CHECK(tensor_of(DType::Bool, {2}, {0, 1}).to_vector<bool>() == std::vector{false, true});
  CHECK_THROWS_AS(halves.to_vector<std::uint8_t>(), Error);
  std::vector<std::byte> out(5);
  CHECK(error_of([&] { halves.copy_to(out); }) ==
        "bfloat16 [3] takes 6 bytes, but the buffer has 5");
}

TEST_CASE("copy_to gives packed elements and whole blocks", "[tensor][buffers]") {
  std::vector<std::byte> nibbles(2);
  tensor_of(DType::UInt4, {2, 2}, {1, 2, 3, 4}).with_layout({{2, 2}, {1, 2}, 0}).copy_to(nibbles);
  CHECK(nibbles == std::vector{std::byte{0x31}, std::byte{0x42}});

  // Two Q8_0 blocks, each a float16 scale and 32 codes; the second has the scale 2 and codes of 3.
  std::vector<std::byte> blocks(68, std::byte{3});
  blocks[34] = std::byte{0x00};
  blocks[35] = std::byte{0x40};
  const Tensor second = Tensor::borrow(DType::Q8_0, Layout({32}, {1}, 32), blocks);
  CHECK(second.to_vector<float>() == std::vector<float>(32, 6));
  std::vector<std::byte> out(34);
  second.copy_to(out);
  CHECK(std::equal(out.begin(), out.end(), blocks.begin() + 34));
  CHECK(error_of([&] {
          second.with_layout({{32}, {1}, 16}).copy_to(out);
        }).starts_with("the view breaks q8_0 blocks apart"));
}

TEST_CASE("a view stays on the device, and a label moves nothing", "[tensor][buffers]") {
  CountingDevice device(12);
  const Tensor whole = Tensor::on_device(DType::Int32, Layout::contiguous({3, 4}), device.buffer());
  const Tensor view = whole.reshaped({2, 6}).with_layout({{6, 2}, {1, 6}, 0});
  CHECK(view.location() == TensorLocation::Device);
  CHECK(view.provenance().device == "mock:0");
  CHECK(view.with_location(TensorLocation::Host).residence() == TensorLocation::Device);
  CHECK(view.reshaped({12}).cast(DType::Float32).residence() == TensorLocation::Device);
  CHECK(device.copies == 0);
  CHECK(arange(DType::Int32, {2}).with_location(TensorLocation::Device).residence() ==
        TensorLocation::Host);

  CHECK(statistics(view).zero_count == 1);
  device.values[5] = 0;
  CHECK(statistics(view).zero_count == 2);
}

TEST_CASE("what a device's copy throws reaches the caller", "[tensor][buffers]") {
  const DeviceBuffer lost{16, [](auto&&...) { throw std::range_error("device lost"); }};
  const Tensor tensor = Tensor::on_device(DType::Float32, Layout::contiguous({4}), lost);
  CHECK_THROWS_AS(statistics(tensor), std::range_error);
  CHECK_THROWS_AS(Tensor::on_device(DType::Float32, Layout::contiguous({5}), lost), Error);
  CHECK_THROWS_AS(Tensor::on_device(DType::Float32, Layout::contiguous({4}), {16}), Error);
}

TEST_CASE("every pass reads a device once, in few large copies", "[tensor][buffers]") {
  constexpr std::int64_t kRows = 3000;
  constexpr std::int64_t kColumns = 3100;
  CountingDevice device(kRows * kColumns);
  const Layout layout =
      GENERATE_COPY(Layout::contiguous({kRows, kColumns}), Layout::column_major({kColumns, kRows}),
                    Layout({kRows, kColumns / 2}, {kColumns, 2}, 0));
  const Tensor tensor = Tensor::on_device(DType::Int32, layout, device.buffer());
  const std::vector<std::int32_t> values = device.borrowed(layout).to_vector<std::int32_t>();
  const Tensor expected = Tensor::from_values(DType::Int32, layout.shape(), values);
  TemporaryFolder folder;
  const auto require_few_copies = [&](const char* pass) {
    INFO(pass << " with strides " << layout.strides()[0] << ", " << layout.strides()[1]);
    CHECK(std::exchange(device.copies, 0) <= 40);
    CHECK(std::exchange(device.copied_bytes, 0) <= kRows * kColumns * 4);
    CHECK(std::exchange(device.largest_bytes, 0) <= 8 << 20);
  };
  const auto saves_rightly = [&](const char* name, const Tensor& saved) {
    const TensorFile file = open(folder.save(name, saved));
    return file.tensors.begin()->tensor.to_vector<std::int32_t>() == values;
  };

  CHECK(statistics(tensor).finite->mean == Approx(statistics(expected).finite->mean));
  require_few_copies("statistics");
  CHECK(compare(expected, tensor).is_equal);
  require_few_copies("compare");
  CHECK((tensor.to_vector<std::int32_t>() == values));
  require_few_copies("to_vector");
  CHECK(saves_rightly("x.safetensors", tensor));
  require_few_copies("save by offset");
  CHECK(saves_rightly("x.npz", tensor));
  require_few_copies("save in order");
  CHECK(saves_rightly("x.npy", BatchStacker::stack({tensor}, TensorLocation::Host).tensor));
  require_few_copies("stack");

  CountingDevice target(values.size());
  expected.copy_to(target.buffer());
  CHECK((target.values == values));
  CHECK(target.copies <= 9);
}

}  // namespace tenspect::test
