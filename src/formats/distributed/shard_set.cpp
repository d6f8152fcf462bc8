#include "formats/distributed/shard_set.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <random>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/readers.hpp"
#include "io/codecs/codec.hpp"
#include "io/spill.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/chunked_storage.hpp"

namespace tenspect {
namespace {

constexpr Limit kShardExcessLimit{"inflated size in bytes of a shard, beyond its values'",
                                  16 * kMiB};
/// Fetching this much costs no more than the requests that find a part of it.
constexpr std::int64_t kLargestWholeFetchBytes = kMiB;

class ShardSet final : public ChunkSet {
 public:
  ShardSet(DType dtype, std::vector<SavedShard> shards)
      : dtype_(dtype), shards_(std::move(shards)), opened_(shards_.size()) {}

  void for_each_in(const Box& box, const Visitor& visit) const override {
    for (std::size_t number = 0; number < shards_.size(); ++number) {
      const Box& own = shards_[number].box;
      bool meets = true;
      for (std::size_t axis = 0; meets && axis < own.start.size(); ++axis) {
        meets = own.start[axis] < box.start[axis] + box.extent[axis] &&
                box.start[axis] < own.start[axis] + own.extent[axis];
      }
      if (meets) {
        visit(static_cast<std::int64_t>(number), own);
      }
    }
  }

  [[nodiscard]] ChunkContent open(std::int64_t number) const override {
    Opened& opened = opened_[number];
    const std::lock_guard lock(opened.mutex);
    if (!opened.values) {
      opened.values = std::make_unique<Tensor>(parse(shards_[number]));
    }
    return *opened.values;
  }

  void prefetch(const Box& box, ReadPlan& plan) const override {
    for_each_in(box, [&](std::int64_t number, const Box& own) {
      const SavedShard& shard = shards_[number];
      const Box part = box_relative_to(box_intersection(own, box), own.start);
      if (part.extent == own.extent || shard.is_compressed ||
          shard.bytes.size_bytes <= kLargestWholeFetchBytes) {
        shard.bytes.prefetch(plan);
      } else {
        prefetch_box(std::get<Tensor>(open(number)), part, plan);
      }
    });
  }

 private:
  struct Opened {
    std::mutex mutex;
    std::unique_ptr<Tensor> values;
  };

  [[nodiscard]] Tensor parse(const SavedShard& shard) const {
    const Input input =
        make_input("shard", content_of(shard, packed_bytes(dtype_, shard.box.element_count())));
    FileIndex index({}, {}, input.source->size_bytes());
    read_pytorch(input, index);
    const TensorFile file = std::move(index).finish();
    if (file.tensors.size() != 1 || file.tensors.begin()->tensor.dtype() != dtype_ ||
        file.tensors.begin()->tensor.shape() != shard.box.extent) {
      fail("the shard at {} is not the {} {} that the metadata describes",
           list_text(shard.box.start), name_of(dtype_), list_text(shard.box.extent));
    }
    return file.tensors.begin()->tensor;
  }

  DType dtype_;
  std::vector<SavedShard> shards_;
  mutable std::vector<Opened> opened_;
};

}  // namespace

SourcePtr content_of(const SavedShard& shard, std::int64_t values_bytes) {
  if (!shard.is_compressed) {
    return window_source(shard.bytes);
  }
  // The stream does not state its size, and a spill needs it. A spool each would hold a descriptor.
  std::int64_t size_bytes = 0;
  decompress_in_pieces(Codec::Zstd, shard.bytes, [&](std::span<const std::byte> piece) {
    size_bytes += std::ssize(piece);
    require_within(kShardExcessLimit, size_bytes - values_bytes);
  });
  Spill content(size_bytes);
  decompress_in_pieces(Codec::Zstd, shard.bytes,
                       [&](std::span<const std::byte> piece) { content.append(piece); });
  return std::move(content).finish_passing();
}

// Comparing each pair would take minutes for a thousand ranks. Give each coordinate on each axis a
// random number, and each box the product of the differences between its ends. The boxes' products
// add up to the whole shape's if they tile it, and otherwise with a chance of rank / 2^61.
bool tile_exactly(const std::vector<SavedShard>& shards, const Shape& shape) {
  constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
  thread_local std::mt19937_64 random(std::random_device{}());
  std::map<std::pair<std::size_t, std::int64_t>, std::uint64_t> numbers;
  const auto product_of = [&](const Box& box) {
    const auto number_at = [&](std::size_t axis, std::int64_t coordinate) {
      return numbers.try_emplace({axis, coordinate}, random() % kPrime).first->second;
    };
    __uint128_t product = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t start = box.start[axis];
      product *= kPrime + number_at(axis, start + box.extent[axis]) - number_at(axis, start);
      product %= kPrime;
    }
    return static_cast<std::uint64_t>(product);
  };
  std::uint64_t sum = 0;
  for (const SavedShard& shard : shards) {
    const Box& box = shard.box;
    if (box.start.size() != shape.size() || box.extent.size() != shape.size()) {
      return false;
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (box.start[axis] < 0 || box.extent[axis] > shape[axis] - box.start[axis]) {
        return false;
      }
    }
    sum = (sum + product_of(box)) % kPrime;
  }
  return sum == product_of({Index(shape.size()), shape});
}

std::shared_ptr<const Storage> sharded_storage(DType dtype, Shape shape,
                                               std::vector<SavedShard> shards) {
  return chunked_storage(dtype, std::move(shape),
                         std::make_unique<ShardSet>(dtype, std::move(shards)));
}

}  // namespace tenspect
