#include "checkpoint/recording.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

TEST_CASE("a recording keeps each tensor as it was when added", "[recording]") {
  const TemporaryFolder folder;
  const std::string path = folder.path(GENERATE("run.safetensors", "run.npz"));
  // More than a spool holds in memory.
  std::vector<float> values(300'000, 1);
  const Tensor lent = Tensor::borrow(DType::Float32, Layout::contiguous({300'000}),
                                     std::as_bytes(std::span(values)));
  Recording recording(path, {{}, {"left_out"}});
  recording.add("z", lent.cast(DType::BFloat16));
  values.back() = 2;
  recording.add("left_out", lent);
  recording.add("a", lent);
  CHECK(folder.names().empty());
  recording.commit();

  const TensorFile file = open(path);
  REQUIRE(file.tensors.size() == 2);
  CHECK(file.tensors.begin()->id == "z");
  CHECK(file.tensors.get("z")->to_vector<float>().back() == 1);
  CHECK(file.tensors.get("a")->to_vector<float>().back() == 2);
}

TEST_CASE("a recording that would be of no use is an error", "[recording]") {
  const TemporaryFolder folder;
  CHECK(error_of([&] { Recording(folder.path("run.npy"), {}).commit(); }) ==
        Containing{"holds one tensor"});
  CHECK(error_of([&] { Recording(folder.path("run.npz"), {}).commit(); }) ==
        Containing{"no tensor was recorded"});
  CHECK(folder.names().empty());
}

}  // namespace
}  // namespace tenspect::test
