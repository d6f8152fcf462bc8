#include <filesystem>

#include "formats/distributed/shard_set.hpp"
#include "formats/opened_files.hpp"

namespace tenspect::test {
namespace {

TEST_CASE("a distributed checkpoint's tensors are whole again", "[distributed]") {
  const TensorFile file =
      open(data_path(GENERATE("distributed/two_ranks", "distributed/two_ranks/.metadata")));
  CHECK(names_held_by(file) == "model.columns");
  CHECK(named(file.tensors, "model.columns").shape() == Shape{5, 7});
  CHECK(values_named(file, "model.columns") == doubles_of(arange(DType::Float32, {5, 7})));
  CHECK(metadata_as_json(file) == R"({"step":3})");
  CHECK(file.skipped.empty());
}

TEST_CASE("a whole folder has a distributed checkpoint and what lies beside it", "[distributed]") {
  TemporaryFolder folder;
  std::filesystem::copy(data_path("distributed/two_ranks"), folder.path("run"));
  folder.save("run/extra.npy", arange(DType::Float32, {2}));
  std::filesystem::copy(folder.path("run/__0_0.distcp"), folder.path("run/__7_0.distcp"));
  const TensorFile file = open(folder.root(), {.folder_scope = FolderScope::Recursive});
  CHECK(names_held_by(file) == "run.model.columns run.extra");
  CHECK(skipped_in(file) == "run.__7_0");
}

TEST_CASE("a rank's missing file leaves its tensors unread", "[distributed]") {
  TemporaryFolder folder;
  std::filesystem::copy(data_path("distributed/two_ranks"), folder.root());
  std::filesystem::remove(folder.path("__0_0.distcp"));
  CHECK(named(open(folder.root()).tensors, "model.columns").unreadable_reason() ==
        "its shard is in __0_0.distcp, which is missing");
}

TEST_CASE("shards must neither overlap nor leave a gap", "[distributed]") {
  const auto tile = [](const std::vector<Box>& boxes) {
    std::vector<SavedShard> shards;
    shards.reserve(boxes.size());
    for (const Box& box : boxes) {
      shards.push_back({box});
    }
    return tile_exactly(shards, {4, 4});
  };
  const Box top{{0, 0}, {2, 4}};
  CHECK(tile({top, {{2, 0}, {2, 1}}, {{2, 1}, {2, 3}}}));
  CHECK(!tile({top}));
  CHECK(!tile({top, {{1, 0}, {2, 4}}}));
  CHECK(!tile({top, {{2, 0}, {3, 4}}}));
}

}  // namespace
}  // namespace tenspect::test
