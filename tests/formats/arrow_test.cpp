#include <cmath>

#include "formats/opened_files.hpp"
#include "tenspect/check.hpp"

namespace tenspect::test {
namespace {

using Doubles = std::vector<double>;

Outcome on_arrow_samples(const std::string& command) {
  return run_shell("tenspect " + command, data_path("arrow"));
}

}  // namespace

TEST_CASE("each row of an Arrow file is an item, and each list an axis", "[arrow]") {
  const TensorFile file = open(data_path("arrow/shapes.feather"));
  CHECK(file.item_count == std::size_t{3});
  CHECK(names_held_by(file) ==
        "0.flag 0.half 0.ids 0.box 0.cube 0.who.age 1.flag 1.half 1.ids 1.box 1.cube 1.who.age "
        "2.flag 2.half 2.ids 2.cube 2.who.age 2.box.0 2.box.1");
  CHECK(named(file.tensors, "2.flag").at({}) == Scalar(true));
  CHECK(named(file.tensors, "1.flag").at({}) == Scalar(false));
  CHECK(named(file.tensors, "2.half").dtype() == DType::Float16);
  CHECK(values_named(file, "2.half") == Doubles{-2});
  CHECK(named(file.tensors, "1.ids").shape() == Shape{0});
  CHECK(named(file.tensors, "2.ids").dtype() == DType::UInt16);
  CHECK(values_named(file, "2.ids") == Doubles{3});
  CHECK(named(file.tensors, "0.box").shape() == Shape{0, 2});
  CHECK(values_named(file, "1.box") == Doubles{1, 2, 3, 4});
  CHECK(values_named(file, "2.box.1") == Doubles{6, 7});
  CHECK(named(file.tensors, "1.cube").shape() == Shape{3, 1, 2});
  CHECK(values_named(file, "1.cube") == Doubles{6, 9, 7, 10, 8, 11});
  CHECK(metadata_as_json(file) == R"({"0.who.name":"a","1.who.name":null,"2.who.name":"c"})");
  CHECK(file.skipped.empty());
  CHECK(on_arrow_samples("inspect shapes.feather").out.find("storage") == std::string::npos);
}

TEST_CASE("Arrow's nulls are NaN, and a type that is not read is named", "[arrow]") {
  const TensorFile file = open(data_path("arrow/gaps.arrow"));
  CHECK(named(file.tensors, "0.count").dtype() == DType::Float64);
  CHECK(std::isnan(values_named(file, "2.count").at(0)));
  CHECK(values_named(file, "3.count") == Doubles{4});
  CHECK(values_named(file, "2.kind") == Doubles{9});
  CHECK(values_named(file, "3.kind") == Doubles{7});
  CHECK(named(file.tensors, "2.pair").dtype() == DType::Float32);
  CHECK(std::isnan(values_named(file, "2.pair").at(1)));
  CHECK(file.numbers.ids() == std::vector<std::string>{"3.pair"});
  CHECK(metadata_as_json(file) == Containing{R"("0.note":"short","1.note":"longer than a view")"});
  CHECK(skipped_in(file) == "0.day");
  CHECK(notes_on(file) == Containing{"the Arrow type date is not read"});

  const std::string path = data_path("arrow/gaps.arrow");
  CHECK(check(path, {.finite = true}).failures.size() == 3);
  CHECK(check(path, {.min = 0.0}).failures.size() == 3);
  CHECK(check(path, {.min = 0.0, .exclude = {"*.count", "*.pair"}}).errors.size() == 1);
  CHECK(check(path, {.min = 0.0, .exclude = {"*.count", "*.pair", "*.day"}}).passes());
  CHECK(on_arrow_samples("stack gaps.arrow").err ==
        Containing{"gaps.arrow: 3.pair: cannot stack a bad value: it is null"});
  CHECK(on_arrow_samples("stack gaps.arrow --only day").err == Containing{"type date is not read"});
}

TEST_CASE("an Arrow stream or file that is cut off or goes on is told of", "[arrow]") {
  const std::string stream = read_text(data_path("arrow/gaps.arrow"));
  CHECK(open_bytes("piped", stream).item_count == std::size_t{4});
  CHECK(notes_on(open_bytes("a.arrow", stream.substr(0, stream.size() - 8))) ==
        Containing{"no end mark"});
  CHECK(refusal_of_bytes("a.arrow", stream.substr(0, stream.size() - 20)) == Containing{"cut off"});
  CHECK(skipped_in(open_bytes("a.arrow", stream + stream)) == "- 0.day");
  const std::string file = read_text(data_path("arrow/shapes.feather"));
  CHECK(refusal_of_bytes("a.arrow", file.substr(0, file.size() - 1)) == Containing{"no footer"});
  CHECK(refusal_of_bytes("a.feather", "FEA1\x01\x02\x03\x04") == Containing{"Feather version 1"});
}

TEST_CASE("an Arrow column is decompressed only if its values are read", "[arrow]") {
  // The last zstd frame is that of the labels.
  std::string stream = read_text(data_path("arrow/long.arrow"));
  stream.at(stream.rfind("\x28\xb5\x2f\xfd")) = 'x';
  const TensorFile file = open_bytes("a.arrow", stream);
  CHECK(values_named(file, "ids") == Doubles{1, 2, 3});
  CHECK(check(file, {.finite = true}).errors.size() == 1);
}

TEST_CASE("a long Arrow table is listed column by column, and its items keep their names",
          "[arrow]") {
  const TensorFile file = open(data_path("arrow/long.arrow"));
  CHECK(names_held_by(file) == "ids ids.lengths label");
  CHECK(values_named(file, "ids") == Doubles{1, 2, 3});
  CHECK(named(file.tensors, "ids.lengths").at({50'000}) == Scalar(std::int64_t{1}));
  CHECK(named(file.tensors, "label").shape() == Shape{50'001});
  CHECK(json_at(on_arrow_samples("inspect long.arrow::50000.ids --values --json").out,
                "/tensors/0/values") == "[3]");
  const CheckResult result = check(data_path("arrow/long.arrow"), {.max = 2.0});
  CHECK(result.tensor_count == 100'002);
  REQUIRE(result.failures.size() == 1);
  CHECK(result.failures[0].name == "50000.ids");
}

TEST_CASE("a saved dataset stands for its shards, and not for what else it left", "[arrow]") {
  const TemporaryFolder folder;
  const Outcome outcome = run_shell("cp -r '" + data_path("arrow/tokens") + R"(' set
    cp set/data-00000-of-00002.arrow set/cache-0123456789abcdef.arrow
    cp set/data-00000-of-00002.arrow set/data-00000-of-00003.arrow
    tenspect check set --min 1 >&2 &&
    tenspect stack set --pad 0 --json --values)",
                                    folder.root());
  INFO(outcome.err);
  REQUIRE(outcome.exit_code == 0);
  CHECK(outcome.err == Containing{"12 tensors checked"});
  CHECK(json_at(outcome.out, "/tensors/0/values/5") == "[101,2000,102,0,0,0,0,0]");
  CHECK(json_at(outcome.out, "/tensors/2/values") == "[3,8,2,7,8,3]");

  const Outcome cut =
      run_shell("rm set/data-00001-of-00002.arrow; tenspect stack set --pad 0", folder.root());
  CHECK(cut.exit_code == 2);
  CHECK(cut.err == Containing{"the shard 'data-00001-of-00002.arrow' is missing"});
}

TEST_CASE("stack joins the splits of a dataset only if each is named", "[arrow]") {
  TemporaryFolder folder;
  const std::string split = data_path("arrow/tokens");
  const auto stack = [&](const std::string& operands) {
    return run_shell("tenspect stack --pad 0 " + operands, folder.root());
  };
  folder.write("all/set/dataset_dict.json", R"({"splits": ["train"]})");
  REQUIRE(run_shell("cp -r '" + split + "' all/set/train", folder.root()).exit_code == 0);
  CHECK(stack("all --recursive").exit_code == 0);

  folder.write("all/set/dataset_dict.json", R"({"splits": ["train", "test"]})");
  REQUIRE(run_shell("cp -r '" + split + "' all/set/test", folder.root()).exit_code == 0);
  for (const std::string operands : {"all/set", "all/set --recursive", "all --recursive"}) {
    CHECK(stack(operands).err == Containing{"has the splits train, test"});
  }
  CHECK(stack("all/set/train all/set/test").out == Containing{"[12, 8]"});
}

TEST_CASE("a null in place of an item's list breaks a bound, in JSON Lines too", "[arrow]") {
  const TemporaryFolder folder;
  const Outcome outcome = run_shell(R"(mkdir set; echo '{"a": [1, 2]}
{"a": null}' > set/rows.jsonl; tenspect check set/rows.jsonl --max 3; tenspect check set --min 0)",
                                    folder.root());
  CHECK(outcome.exit_code == 1);
  CHECK(outcome.out == Containing{"1.a: max: the number is NaN"});
  CHECK(outcome.out == Containing{"1.a: min: the number is NaN"});
}

}  // namespace tenspect::test
