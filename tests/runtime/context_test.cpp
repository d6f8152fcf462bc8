#include "tenspect/context.hpp"

#include <atomic>
#include <latch>
#include <thread>

#include "runtime/cores.hpp"
#include "runtime/parallel.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/statistics.hpp"
#include "tenspect/threads.hpp"

namespace tenspect::test {

TEST_CASE("two callers each get their own threads at the same time", "[runtime][context]") {
  // No job ends before all five have begun, so this hangs if one caller waits for the other.
  std::latch all_running(5);
  std::atomic<int> jobs_in_own_context{0};
  const auto call = [&](std::size_t threads) {
    Context(threads).run([&] {
      parallel_for(static_cast<std::int64_t>(threads), [&](std::int64_t /*number*/) {
        all_running.arrive_and_wait();
        jobs_in_own_context += thread_count() == threads ? 1 : 0;
      });
    });
  };
  std::thread other(call, 3);
  call(2);
  other.join();
  CHECK(jobs_in_own_context == 5);
}

TEST_CASE("progress and cancellation reach one context only", "[runtime][context]") {
  const Tensor tensor = arange(DType::Float32, {300, 1000});
  const TemporaryFolder folder;
  Context working;
  Context cancelled;
  cancelled.cancel();

  CHECK(working.run([&] { return statistics(tensor); }).zero_count == 1);
  CHECK(working.progress().expected == 1'200'000);
  CHECK(working.progress().done == 1'200'000);
  CHECK(cancelled.progress().done == 0);

  NamedTensors tensors;
  tensors.register_tensor("x", tensor);
  for (const char* name : {"x.npy", "x.npz", "x.safetensors", "x.json"}) {
    try {
      cancelled.run([&] { save(folder.path(name), tensors); });
      FAIL("saved " << name);
    } catch (const Error& error) {
      CHECK(error.kind() == ErrorKind::Cancelled);
    }
  }
  CHECK(folder.names().empty());
  CHECK(statistics(tensor).zero_count == 1);
}

TEST_CASE("a cancelled pass stops at its next job", "[runtime][context]") {
  Context context(1);
  int jobs = 0;
  const auto job = [&](std::int64_t number) {
    ++jobs;
    if (number == 3) {
      context.cancel();
    }
  };
  CHECK(error_of([&] { context.run([&] { parallel_for(100, job); }); }) == "cancelled");
  CHECK(jobs == 4);
}

TEST_CASE("the cgroup's quota is the least among its ancestors", "[runtime][context]") {
  TemporaryFolder root;
  CHECK(!cgroup_quota_cores(root.root()));
  SECTION("version 2") {
    root.write("proc/self/cgroup", "0::/pods/job:7\n");
    root.write("sys/fs/cgroup/pods/job:7/cpu.max", "max 100000\n");
    CHECK(!cgroup_quota_cores(root.root()));
    root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
    CHECK(cgroup_quota_cores(root.root()) == 8);
    root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
    CHECK(cgroup_quota_cores(root.root()) == 3);
  }
  SECTION("version 1, in a container that sees only its own group") {
    root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK(!cgroup_quota_cores(root.root()));
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    CHECK(cgroup_quota_cores(root.root()) == 1);
  }
}

}  // namespace tenspect::test
