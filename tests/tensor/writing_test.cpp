#include "tensor/passes/writing.hpp"

#include <array>

#include "base/byte_order.hpp"
#include "layout/dtype_table.hpp"
#include "support/conditions.hpp"
#include "support/elements.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect::test {
namespace {

/// A tensor beside its elements, which are moved naively as the tensor changes.
struct MirroredTensor {
  Tensor tensor;
  /// Unpacked, in the order of the tensor's storage.
  std::string storage;

  [[nodiscard]] std::string elements() const {
    return picked_elements(storage, unpacked_width(tensor.dtype()), tensor.layout());
  }
};

std::string packed_naively(DType dtype, const std::string& elements) {
  const std::int64_t per_byte = info_of(dtype).block_elements;
  if (per_byte == 1) {
    return elements;
  }
  std::string packed(packed_bytes(dtype, std::ssize(elements)), '\0');
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    char& byte = packed[i / per_byte];
    byte = static_cast<char>(byte | elements[i] << (i % per_byte * 8 / per_byte));
  }
  return packed;
}

MirroredTensor random_mirrored(Random& random, DType dtype, const Layout& layout) {
  const std::int64_t count = layout.storage_end();
  std::string storage = random_bytes(random, count * static_cast<int>(unpacked_width(dtype)));
  if (const std::int64_t per_byte = info_of(dtype).block_elements; per_byte > 1) {
    for (char& code : storage) {
      code = static_cast<char>(code & ((1 << 8 / per_byte) - 1));
    }
  }
  const Tensor flat = Tensor::from_bytes(dtype, {count}, bytes_of(packed_naively(dtype, storage)));
  return {flat.with_layout(layout), std::move(storage)};
}

Shape random_regrouping(Random& random, std::int64_t count) {
  Shape shape(random.between(1, 4), 1);
  for (std::int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) {
      shape[random.bits() % shape.size()] *= factor;
    }
  }
  return shape;
}

/// A permutation, perhaps a slice, and a copy under a new shape.
void take_random_step(Random& random, MirroredTensor& mirrored) {
  Layout view = mirrored.tensor.layout().permuted(random.permutation(mirrored.tensor.rank()));
  if (view.rank() > 0 && random.between(0, 1) == 0) {
    const std::int64_t extent = view.shape()[0];
    const std::int64_t step = random.between(1, 2);
    const std::int64_t count = std::max<std::int64_t>((extent - random.between(0, 1)) / step, 1);
    view = random.between(0, 1) == 0 ? view.sliced(0, 0, count, step)
                                     : view.sliced(0, extent - 1, count, -step);
  }
  mirrored.tensor = mirrored.tensor.with_layout(view);
  mirrored = {
      mirrored.tensor.row_major_copy().reshaped(random_regrouping(random, view.element_count())),
      mirrored.elements()};
}

void check_written_every_way(const MirroredTensor& mirrored) {
  const Tensor& tensor = mirrored.tensor;
  CAPTURE(name_of(tensor.dtype()), tensor.shape(), tensor.layout().strides());
  const std::string elements = mirrored.elements();
  const std::string packed = packed_naively(tensor.dtype(), elements);

  std::string gathered(elements.size(), '\0');
  read_all(tensor, reinterpret_cast<std::byte*>(gathered.data()));
  REQUIRE((gathered == elements));

  std::string streamed;
  stream_packed(tensor, [&](std::span<const std::byte> bytes) { streamed += text_of(bytes); });
  REQUIRE((streamed == packed));

  TemporaryFolder folder;
  REQUIRE((read_text(folder.save("out.bin", tensor)) == packed));
}

constexpr std::array kDTypeOfEachWidth{DType::UInt8, DType::Int16,      DType::Float32,
                                       DType::Int64, DType::Complex128, DType::UInt4,
                                       DType::UInt2};

}  // namespace

TEST_CASE("a random layout is read and written row-major at every width", "[base][copy]") {
  Random random(11);
  for (const DType dtype : kDTypeOfEachWidth) {
    for (int round = 0; round < 25; ++round) {
      const Layout layout = random_layout(random, random_shape(random, 8000));
      check_written_every_way(random_mirrored(random, dtype, layout));
    }
  }
}

TEST_CASE("lazy copies of lazy copies give what eager ones do", "[base][copy]") {
  Random random(12);
  for (const DType dtype : kDTypeOfEachWidth) {
    for (int round = 0; round < 25; ++round) {
      const Shape shape = random_regrouping(random, round % 2 == 0 ? 360 : 1024);
      MirroredTensor mirrored = random_mirrored(random, dtype, random_layout(random, shape));
      for (std::int64_t steps = random.between(1, 4); steps > 0; --steps) {
        take_random_step(random, mirrored);
      }
      check_written_every_way(mirrored);
      const Layout last_view = mirrored.tensor.layout().transposed(0, mirrored.tensor.rank() - 1);
      check_written_every_way({mirrored.tensor.with_layout(last_view), mirrored.storage});
    }
  }
}

TEST_CASE("a tensor of many blocks is written whole on any number of threads", "[base][copy]") {
  Random random(13);
  const auto check = [&](std::size_t threads, DType dtype, const Layout& layout) {
    with_threads(threads, [&] { check_written_every_way(random_mirrored(random, dtype, layout)); });
  };
  check(5, DType::Int64, Layout::contiguous({3, 150'001}));
  check(1, DType::Int64, Layout::strided({401, 1001}, {-1003, 1}));
  check(3, DType::Float32, Layout::contiguous({3, 401, 501}).permuted({1, 2, 0}));
  check(2, DType::UInt4, Layout::column_major({601, 703}));
  check(4, DType::Int16, Layout({700, 1001}, {0, 1}, 0));
  // More than the largest block that a transposing write takes.
  check(2, DType::Complex128, Layout::column_major({1301, 1409}));
}

TEST_CASE("a cast and a copy compose in either order", "[base][copy]") {
  const Tensor matrix = arange(DType::Int16, {2, 3});
  const Tensor transposed = matrix.with_layout(matrix.layout().transposed(0, 1));
  const std::vector<double> expected{0, 3, 1, 4, 2, 5};
  CHECK(doubles_of(transposed.cast(DType::Float64).reshaped({-1})) == expected);
  CHECK(doubles_of(transposed.reshaped({-1}).cast(DType::UInt4)) == expected);
}

TEST_CASE("a cast does not judge the elements that a view skips", "[base][copy]") {
  const Tensor mixed = tensor_of(DType::Float32, {4}, {1, 1e9, 2, 1e9});
  CHECK(doubles_of(mixed.with_layout(Layout({2}, {2}, 0)).cast(DType::Int8)) ==
        std::vector<double>{1, 2});
}

}  // namespace tenspect::test
