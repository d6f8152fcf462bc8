#include "io/read_plan.hpp"

#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <thread>

#include "base/limits.hpp"
#include "io/fake_servers.hpp"
#include "io/remote/cached_file.hpp"
#include "runtime/parallel.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tenspect/batch_stacker.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::test {
namespace {

/// A remote file in which each byte is the number of its page of 4 KiB, modulo 251.
struct PagedFile {
  static constexpr std::int64_t kPageBytes = 4 * kKiB;

  static void fill(std::int64_t offset_bytes, std::span<std::byte> out) {
    while (!out.empty()) {
      const std::int64_t count = std::min(std::ssize(out), kPageBytes - offset_bytes % kPageBytes);
      std::memset(out.data(), static_cast<int>(offset_bytes / kPageBytes % 251), count);
      offset_bytes += count;
      out = out.subspan(count);
    }
  }

  explicit PagedFile(std::int64_t size_bytes)
      : source(std::make_shared<CachedFile>(
            [this, size_bytes](std::int64_t offset_bytes, std::span<std::byte> out, const auto&) {
              std::this_thread::sleep_for(latency);
              ++requests;
              fetched_bytes += std::ssize(out);
              fill(offset_bytes, out);
              return Fetched{size_bytes};
            },
            size_bytes)) {}

  [[nodiscard]] bool reads_rightly(std::int64_t offset_bytes, std::int64_t size_bytes) const {
    std::string expected(static_cast<std::size_t>(size_bytes), '\0');
    fill(offset_bytes, std::as_writable_bytes(std::span(expected)));
    return source->read_string(offset_bytes, size_bytes) == expected;
  }

  [[nodiscard]] Tensor tensor(const Shape& shape, std::int64_t offset_bytes = 0) const {
    const Layout layout = Layout::contiguous(shape);
    return {DType::UInt8, layout,
            Existing{saved_storage(DType::UInt8, {source, offset_bytes, layout.element_count()})}};
  }

  std::chrono::milliseconds latency{0};
  std::atomic<std::int64_t> requests{0};
  std::atomic<std::int64_t> fetched_bytes{0};
  SourcePtr source;
};

}  // namespace

TEST_CASE("a plan merges near ranges in any order, and fetches nothing until it is read",
          "[remote]") {
  const PagedFile file(64 * kMiB);
  ReadPlan plan;
  const std::vector<std::size_t> order = Random(1).permutation(1000);
  for (const std::size_t place : order) {
    file.source->prefetch(static_cast<std::int64_t>(place) * 1000, 900, plan);
  }
  file.source->prefetch(40 * kMiB, 10, plan);
  CHECK(file.requests == 0);
  CHECK(std::ranges::all_of(order, [&](std::size_t place) {
    return file.reads_rightly(static_cast<std::int64_t>(place) * 1000, 900);
  }));
  CHECK(file.reads_rightly(40 * kMiB, 10));
  CHECK(file.requests == 2);
  CHECK(file.fetched_bytes == 999'900 + 10);
}

TEST_CASE("unannounced reads that run straight on take few requests", "[remote]") {
  const PagedFile file(8 * kMiB);
  for (std::int64_t offset = 0; offset < 8 * kMiB; offset += 50'000) {
    REQUIRE(file.reads_rightly(offset, 10));
  }
  CHECK(file.requests <= 7);
}

TEST_CASE("over a slow link, a walk fetches across short hops and not across long ones",
          "[remote]") {
  const auto cost_of_walk = [](std::int64_t hop_bytes, std::int64_t count) {
    PagedFile file(hop_bytes * count);
    file.latency = std::chrono::milliseconds(15);
    for (std::int64_t hop = 0; hop < count; ++hop) {
      REQUIRE(file.reads_rightly(hop * hop_bytes, 10));
    }
    return Transfer{.requests = file.requests, .bytes = file.fetched_bytes};
  };
  CHECK(cost_of_walk(200 * kKiB, 100).requests <= 15);
  CHECK(cost_of_walk(3 * kMiB, 12).bytes < kMiB);
}

TEST_CASE("any reads, beside any plans, are right and fetch no byte twice", "[remote]") {
  constexpr std::int64_t kSize = 100 * kMiB;  // More than the cache has in memory.
  const PagedFile file(kSize);
  std::atomic<int> wrong_count = 0;
  Context(4).run([&] {
    parallel_for(120, [&](std::int64_t seed) {
      Random random(static_cast<std::uint64_t>(seed));
      const std::int64_t size = random.between(1, 6 * kMiB) >> random.between(0, 3);
      const std::int64_t offset = random.between(0, kSize - size);
      ReadPlan plan;
      file.source->prefetch(offset - random.between(0, 1) * 100, size * random.between(0, 3), plan);
      wrong_count += file.reads_rightly(offset, size) ? 0 : 1;
    });
  });
  CHECK(wrong_count == 0);
  CHECK(file.fetched_bytes > 70 * kMiB);
  CHECK(file.fetched_bytes <= kSize);
}

TEST_CASE("the end of a plan, or a cancelled context, ends its requests", "[remote]") {
  std::promise<void> has_started;
  const auto fetch = [&](std::int64_t offset_bytes, auto, const std::atomic<bool>& is_abandoned) {
    if (offset_bytes > 0) {
      has_started.set_value();
      while (true) {
        throw_if_abandoned(is_abandoned);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    return Fetched{4 * kMiB};
  };
  const auto source = std::make_shared<CachedFile>(fetch, 4 * kMiB);
  Context context;
  context.run([&] {
    ReadPlan plan;
    whole(source).prefetch(plan);
    CHECK(source->read_string(0, 1).size() == 1);
    has_started.get_future().wait();
    if (GENERATE(false, true)) {
      context.cancel();
      CHECK(error_of([&] { static_cast<void>(source->read_string(3 * kMiB, 1)); }) == "cancelled");
    }
  });
}

TEST_CASE("lazy tensors announce just what they read", "[remote]") {
  const PagedFile file(64 * kMiB);
  const Tensor first = file.tensor({300, 1000}, kMiB);
  const Tensor second = file.tensor({300, 1000}, 21 * kMiB);
  const Tensor crossed = first.with_layout(first.layout().permuted(std::vector<std::size_t>{1, 0}));
  Tensor lazy = first.cast(DType::Int16);
  std::int64_t part_count = 1;
  SECTION("a cast") {}
  SECTION("a copy") { lazy = crossed.row_major_copy().reshaped({-1}); }
  SECTION("a stack") {
    lazy = BatchStacker::stack({first, second}, TensorLocation::Host).tensor;
    part_count = 2;
  }
  CHECK(statistics(lazy).finite.has_value());
  CHECK(file.requests == part_count);
  CHECK(file.fetched_bytes == part_count * 300'000);
}

TEST_CASE("a remote archive is read rightly, and its members are checked", "[remote]") {
  FakeServers servers;
  NamedTensors tensors;
  for (int number = 0; number < 4; ++number) {
    tensors.register_tensor(std::to_string(number), arange(DType::Float32, {100'000 + number}));
  }
  save(servers.home.path("a.npz"), tensors);
  std::string& content = servers.files["https://web.test/a.npz"];
  content = read_text(servers.home.path("a.npz"));
  servers.run([&] {
    const TensorFile file = open("https://web.test/a.npz");
    CHECK(servers.requests.size() <= 5);
    CHECK((named(file.tensors, "2").to_vector<float>() == named(tensors, "2").to_vector<float>()));
  });
  content[content.find("2.npy")] = '7';
  CHECK(error_of([&] { servers.run([] { static_cast<void>(open("https://web.test/a.npz")); }); }) ==
        Containing{"member '2.npy' is not at byte"});
}

TEST_CASE("the length of a remote legacy storage is checked when it is read", "[remote]") {
  FakeServers servers;
  const std::string path = data_path("pytorch/legacy_protocol1.pt");
  const Tensor local = open(path).tensors.begin()->tensor;
  std::string& content = servers.files["https://web.test/a.pt"] = read_text(path);
  servers.run([&] {
    CHECK(doubles_of(open("https://web.test/a.pt").tensors.begin()->tensor) == doubles_of(local));
  });
  ++content[saved_bytes_of(local)->offset_bytes - 8];
  servers.run([&] {
    const Tensor damaged = open("https://web.test/a.pt").tensors.begin()->tensor;
    CHECK(error_of([&] { static_cast<void>(doubles_of(damaged)); }) ==
          Containing{"the pickle says"});
  });
}

}  // namespace tenspect::test
