#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "base/checked.hpp"
#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/chunk_cache.hpp"
#include "tensor/storage/chunked_storage.hpp"
#include "tenspect/compare.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::test {
namespace {

/// Each int32 is its own row-major position. It counts how often each chunk is decoded.
class CountedChunks final : public ChunkSet {
 public:
  CountedChunks(const Shape& shape, Shape chunk)
      : dense_(Layout::contiguous(shape)),
        chunk_(std::move(chunk)),
        cells_(shape, chunk_),
        counts_(cells_.size()) {}

  void for_each_in(const Box& box, const Visitor& visit) const override {
    ++search_count;
    for (std::int64_t number = 0; number < cells_.size(); ++number) {
      if (box_intersection(cells_[number], box).element_count() > 0) {
        visit(number, {cells_[number].start, chunk_});
      }
    }
  }
  [[nodiscard]] ChunkContent open(std::int64_t number) const override {
    return EncodedChunk{[this, number](std::span<std::byte> out, std::span<std::byte> /*work*/) {
      ++counts_[number];
      const Box box{cells_[number].start, chunk_};
      std::vector<std::int32_t> row(chunk_.back());
      for (std::int64_t first = 0; first < box.element_count(); first += chunk_.back()) {
        const Index index = box.index_of(first);
        std::iota(row.begin(), row.end(),
                  std::inner_product(index.begin(), index.end(), dense_.strides().begin(),
                                     std::int64_t{0}));
        std::memcpy(&out[4 * first], row.data(), 4 * row.size());
      }
    }};
  }
  void prefetch(const Box& /*box*/, ReadPlan& /*plan*/) const override {}
  [[nodiscard]] std::optional<Shape> grid() const override { return chunk_; }

  /// Since the last call.
  [[nodiscard]] int most_decodings() const {
    int most = 0;
    for (std::atomic<int>& count : counts_) {
      most = std::max(most, count.exchange(0));
    }
    return most;
  }

  mutable std::atomic<int> search_count{0};

 private:
  Layout dense_;
  Shape chunk_;
  Tiling cells_;
  mutable std::vector<std::atomic<int>> counts_;
};

struct CountedTensor {
  CountedTensor(const Shape& shape, const Shape& chunk) {
    auto made = std::make_unique<CountedChunks>(shape, chunk);
    chunks = made.get();
    tensor = {DType::Int32, Layout::contiguous(shape),
              Existing{chunked_storage(DType::Int32, shape, std::move(made))}};
  }

  const CountedChunks* chunks = nullptr;
  Tensor tensor{DType::Int32, Layout()};
};

TEST_CASE("any view of any grid of chunks has the right values", "[chunked]") {
  Random random(3);
  for (int trial = 0; trial < 150; ++trial) {
    Shape shape(random.between(1, 3));
    Shape chunk(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = random.between(1, 9);
      chunk[axis] = random.between(2, 10);
    }
    const CountedTensor counted(shape, chunk);
    Layout view =
        trial % 5 == 0 ? Layout::contiguous({element_count_of(shape)}) : counted.tensor.layout();
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      const std::int64_t start = random.between(0, view.shape()[axis] - 1);
      const std::int64_t step = random.between(1, 3);
      view = random.between(0, 2) == 0
                 ? view.sliced(axis, start, start / step + 1, -step)
                 : view.sliced(axis, start, divide_rounding_up(view.shape()[axis] - start, step),
                               step);
    }
    view = view.permuted(random.permutation(view.rank()));
    const std::vector<std::int64_t> positions = positions_of(view);
    std::vector<std::int32_t> values(positions.size());
    read_whole(counted.tensor.with_layout(view), reinterpret_cast<std::byte*>(values.data()));
    INFO(list_text(shape) << " in " << list_text(chunk) << ", trial " << trial);
    REQUIRE(std::ranges::equal(values, positions));
  }
}

TEST_CASE("a slice with steps is read by chunks, not by rows", "[chunked]") {
  const CountedTensor counted({100, 30}, {100, 1});
  const Layout view = counted.tensor.layout().sliced(0, 1, 33, 3).sliced(1, 29, 7, -4);
  std::vector<std::int32_t> values(view.element_count());
  read_whole(counted.tensor.with_layout(view), reinterpret_cast<std::byte*>(values.data()));
  CHECK(std::ranges::equal(values, positions_of(view)));
  CHECK(counted.chunks->search_count == 1);
  CHECK(counted.chunks->most_decodings() == 1);
}

TEST_CASE("tiles with a phase cover their shape once", "[chunked]") {
  Random random(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape{random.between(1, 9), random.between(1, 9)};
    const Shape tile{random.between(1, 12), random.between(1, 12)};
    const Index phase{random.between(0, tile[0] - 1), random.between(0, tile[1] - 1)};
    const Tiling tiles(shape, tile, phase);
    std::int64_t count = 0;
    for (std::int64_t number = 0; number < tiles.size(); ++number) {
      const Box box = tiles[number];
      REQUIRE(tiles.elements_before(box) == count);
      REQUIRE((box.start[0] == 0 || (box.start[0] + phase[0]) % tile[0] == 0));
      REQUIRE(box.extent[0] <= tile[0] - (box.start[0] + phase[0]) % tile[0]);
      count += box.element_count();
    }
    REQUIRE(count == element_count_of(shape));
  }
}

TEST_CASE("each pass decodes each chunk once", "[chunked]") {
  const Shape shape{700, 900};
  const CountedTensor counted(shape, GENERATE(Shape{64, 100}, Shape{700, 30}, Shape{300, 400}));
  const Tensor& tensor = counted.tensor;
  CHECK(statistics(tensor).finite->mean == Approx((700 * 900 - 1) / 2.0));
  CHECK(counted.chunks->most_decodings() == 1);

  const Tensor slice = tensor.with_layout(tensor.layout().sliced(0, 17, 600).sliced(1, 33, 800));
  CHECK(std::get<std::int64_t>(statistics(slice).finite->min) == 17 * 900 + 33);
  CHECK(counted.chunks->most_decodings() == 1);

  const CountedTensor fresh(shape, *counted.chunks->grid());
  const CountedTensor other(shape, {77, 513});
  CHECK(compare(fresh.tensor, other.tensor, {}).is_equal);
  CHECK(fresh.chunks->most_decodings() == 1);
  CHECK(other.chunks->most_decodings() == 1);

  TemporaryFolder folder;
  for (const char* name : {"by_offset.npy", "in_order.npz"}) {
    const Tensor saved = open(folder.save(name, fresh.tensor)).tensors.begin()->tensor;
    CHECK(fresh.chunks->most_decodings() == 1);
    CHECK(compare(saved, other.tensor, {}).is_equal);
    CHECK(other.chunks->most_decodings() == 1);
  }
}

TEST_CASE("chunks that reads keep crossing go to a file, and are not decoded again", "[chunked]") {
  constexpr std::size_t kChunkBytes = 12 << 20;
  ChunkCache cache;
  std::vector<int> decodings(4);
  for (int sweep = 0; sweep < 5; ++sweep) {
    for (std::int64_t number = 0; number < 4; ++number) {
      const SourcePtr chunk = cache.keep(number, kChunkBytes, 5, 1, [&](std::span<std::byte> out) {
        ++decodings[number];
        std::memset(out.data(), 'a' + static_cast<int>(number), out.size());
      });
      CHECK(chunk->read_string(kChunkBytes - 1, 1)[0] == 'a' + number);
    }
  }
  CHECK(decodings == std::vector{2, 2, 1, 1});
  CHECK(!cache.take(3, 1));
}

}  // namespace
}  // namespace tenspect::test
