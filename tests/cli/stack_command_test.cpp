#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// A scratch folder in which to run `stack`, where `data` leads to the samples.
class StackFolder : public TemporaryFolder {
 public:
  [[nodiscard]] Outcome shell(const std::string& script) const {
    return run_shell("data='" + data_path("stack") + "'\n" + script, root());
  }

  [[nodiscard]] Outcome stack(const std::string& arguments) const {
    return shell("tenspect stack " + arguments);
  }

  /// The JSON report, with values, of a run that must succeed.
  [[nodiscard]] std::string report(const std::string& arguments) const {
    const Outcome outcome = stack(arguments + " --json --values");
    INFO(outcome.err);
    REQUIRE(outcome.exit_code == 0);
    return outcome.out;
  }

  /// Standard error of a run that must be refused.
  [[nodiscard]] std::string refusal(const std::string& arguments) const {
    const Outcome outcome = stack(arguments);
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.out.empty());
    return outcome.err;
  }

  /// `0.npy`, `1.npy`, ... in `folder`, each the scalar of its number.
  void save_numbered(const std::string& folder, int count) {
    for (int number = 0; number < count; ++number) {
      save(folder + "/" + std::to_string(number) + ".npy",
           tensor_of(DType::Int32, {}, {static_cast<double>(number)}));
    }
  }
};

/// "NAME=VALUES" for each tensor of a report, or another of their keys.
std::string stacked_summary(const std::string& report, const std::string& key = "values") {
  std::string summary;
  for (std::size_t i = 0; i < json_size_at(report, "/tensors"); ++i) {
    const std::string tensor = "/tensors/" + std::to_string(i) + "/";
    summary += (i == 0 ? "" : " ") + json_string_at(report, tensor + "name") + "=" +
               json_at(report, tensor + key);
  }
  return summary;
}

}  // namespace

TEST_CASE("stack agrees with the recorded answers of NumPy and pad_sequence", "[stack]") {
  const std::vector<std::string> cases = lines_of(read_text(data_path("stack/recorded.jsonl")));
  REQUIRE(cases.size() > 50);
  StackFolder folder;
  for (const std::string& recorded : cases) {
    INFO(recorded);
    folder.write("items.json", json_at(recorded, "/items"));
    const std::string report = folder.report("items.json " + json_string_at(recorded, "/flags"));
    CHECK(json_at(report, "/tensors/0/dtype") == json_at(recorded, "/result/dtype"));
    CHECK(json_at(report, "/tensors/0/shape") == json_at(recorded, "/result/shape"));
    CHECK(json_at(report, "/tensors/0/values") == json_at(recorded, "/result/data"));
  }
}

TEST_CASE("a folder stacks in natural order, whatever its files' layout and byte order",
          "[stack]") {
  const StackFolder folder;
  REQUIRE(folder.stack("$data/frames -o out.npy").exit_code == 0);
  const TensorFile out = open(folder.path("out.npy"));
  CHECK(named(out.tensors, "out").shape() == Shape{3, 2, 3});
  CHECK(doubles_of(named(out.tensors, "out")) == doubles_of(arange(DType::Float32, {18})));
}

TEST_CASE("a folder leaves out what -o names", "[stack]") {
  StackFolder folder;
  folder.save_numbered("in", 3);
  for (int run = 0; run < 2; ++run) {
    CHECK(stacked_summary(folder.report("in -o ./in/all.npy")) == "batch=[0,1,2]");
  }
  folder.save_numbered("more", 3);
  for (int run = 0; run < 2; ++run) {
    CHECK(stacked_summary(folder.report("more --batch-size 2 -o 'more/b{}.npy'")) ==
          "batch=[0,1] batch=[2]");
  }
}

TEST_CASE("numbered inputs are not taken for an earlier run's batches", "[stack]") {
  StackFolder folder;
  folder.save("in/099.npy", arange(DType::Int8, {1}));
  folder.save("in/100.npy", arange(DType::Int8, {1}));
  CHECK(folder.refusal("in --batch-size 1 -o 'in/{}.npy'") ==
        Containing{"in/100.npy: the output would replace this input"});
}

TEST_CASE("--files-from reads lists as people save them", "[stack]") {
  StackFolder folder;
  folder.save_numbered("my set", 3);
  folder.write("list.txt", "\xef\xbb\xbfmy set/2.npy\r\n\r\n  my set/0.npy \r\n");
  CHECK(stacked_summary(folder.report("'my set/1.npy' --files-from list.txt")) == "batch=[1,2,0]");
  CHECK(stacked_summary(folder.report("--files-from - <list.txt")) == "batch=[2,0]");
  CHECK(stacked_summary(folder.report("--files-from <(printf '%s\\0' my*/[12].npy)")) ==
        "batch=[1,2]");
  CHECK(stacked_summary(folder.report("--files-from <(iconv -f UTF-8 -t UTF-16LE list.txt)")) ==
        "batch=[2,0]");
  CHECK(folder.refusal("--files-from 'my set/1.npy'") == Containing{"not a list of paths"});
  CHECK(folder.refusal("--files-from - </dev/null") == Containing{"no items"});
  CHECK(folder.refusal("- --files-from - <list.txt") == Containing{"only once"});
}

TEST_CASE("a glob's matches stack in natural order, and a shared name is kept", "[stack]") {
  const StackFolder folder;
  const std::string experts = " $data/experts.safetensors::";
  const std::string report = folder.report(experts + "'experts.*.w1' --cast int8");
  CHECK(stacked_summary(report, "shape") == "batch=[4,2,2]");
  CHECK(json_at(report, "/tensors/0/values/2") == "[[2,2],[2,2]]");
  CHECK(json_at(report, "/tensors/0/values/3") == "[[10,10],[10,10]]");
  CHECK(json_at(folder.report(experts + "'*.w1' --exclude '*.10.*'"), "/items") == "3");
  CHECK(stacked_summary(folder.report(experts + "experts.1.w1" + experts + "experts.1.w2"),
                        "shape") == "batch=[2,2,2]");
  CHECK(stacked_summary(folder.report(experts + "experts.1.w1" + experts + "experts.1.w1"),
                        "shape") == "experts.1.w1=[2,2,2]");
}

TEST_CASE("many picks from one file keep their order, and a wrong one is named", "[stack]") {
  StackFolder folder;
  std::vector<NamedTensors::Entry> tensors;
  tensors.reserve(10);
  for (int number = 0; number < 10; ++number) {
    tensors.push_back(
        {"t" + std::to_string(number), tensor_of(DType::Int32, {}, {static_cast<double>(number)})});
  }
  folder.save("m.safetensors", tensors);
  CHECK(stacked_summary(folder.report("m.safetensors::t{9..2} m.safetensors::'t[01]'")) ==
        "batch=[9,8,7,6,5,4,3,2,0,1]");
  CHECK(folder.refusal("m.safetensors::t{1..10}") == Containing{"'t10' matches no tensor"});
}

TEST_CASE("JSON items stack name by name, and fields without numbers get one note", "[stack]") {
  StackFolder folder;
  folder.write("items.jsonl",
               R"({"id": "a", "tags": [], "input": {"x": [1, 2], "y": true}, "target": 1})"
               "\n"
               R"({"target": 0, "id": "b", "tags": ["t"], "input": {"y": false, "x": [3, 4]}})");
  CHECK(stacked_summary(folder.report("items.jsonl")) ==
        "input.x=[[1,2],[3,4]] input.y=[true,false] target=[1,0]");
  const std::string notes = folder.stack("items.jsonl").err;
  CHECK(lines_of(notes).size() == 1);
  CHECK(notes == Containing{"id, tags"});
  CHECK(stacked_summary(folder.report("items.jsonl --exclude 'input.*'")) == "target=[1,0]");
  CHECK(folder.stack("items.jsonl --only target").err.empty());
  CHECK(folder.refusal("items.jsonl --only targt") == Containing{"nearest: target"});
  CHECK(folder.refusal("items.jsonl --only id") == Containing{"no tensor to stack"});

  folder.write("pairs.json", "[[[1, 2], 0], [[3, 4], 1]]");
  CHECK(stacked_summary(folder.report("pairs.json --pairs")) == "input=[[1,2],[3,4]] target=[0,1]");
}

TEST_CASE("a JSON field's dtype is inferred over all items and files", "[stack]") {
  StackFolder folder;
  folder.write("a.json", "[1, 2]");
  folder.write("b.json", "[1.5, 2]");
  folder.write("empty.json", "[]");
  folder.write("large.json", "[9007199254740993, 2]");
  CHECK(stacked_summary(folder.report("a.json b.json")) == "batch=[[1.0,2.0],[1.5,2.0]]");
  CHECK(stacked_summary(folder.report("empty.json a.json --concat"), "dtype") ==
        R"(batch="int64")");
  CHECK(json_at(folder.report("large.json a.json"), "/tensors/0/values/0/0") == "9007199254740993");
  CHECK(folder.refusal("b.json large.json") ==
        Containing{"large.json: other items need float64, which cannot hold 9007199254740993"});
  CHECK(folder.stack("b.json large.json --cast f64").exit_code == 0);

  folder.write("gaps.jsonl", "{\"x\": 1}\n{\"x\": null}\n{\"x\": 0.5}\n{\"x\": \"-Infinity\"}\n");
  CHECK(stacked_summary(folder.report("gaps.jsonl")) == R"(x=[1.0,"NaN",0.5,"-Infinity"])");
  folder.write("one.json", R"({"x": 1, "y": 1})");
  folder.write("null.json", R"({"x": 2, "y": null})");
  folder.write("word.json", R"({"x": 3, "y": "one"})");
  CHECK(stacked_summary(folder.report("null.json one.json")) == R"(x=[2,1] y=["NaN",1.0])");
  CHECK(folder.refusal("one.json word.json") ==
        Containing{"word.json: y: cannot stack a bad value: it is the text \"one\""});
}

TEST_CASE("Python numbers beside a pickle's tensors are fields too", "[stack]") {
  const StackFolder folder;
  CHECK(stacked_summary(folder.report("$data/samples --exclude ids")) ==
        "image=[[0,0],[1,1]] label=[3,7] weight=[1.0,0.5]");
  CHECK(stacked_summary(folder.report("$data/samples --only ids --concat")) == "ids=[4,5,6]");
  CHECK(folder.stack("$data/samples --pad ids=0").err == Containing{"numbers: path\n"});
}

TEST_CASE("an empty list is a row of length 0 whatever the others' rank", "[stack]") {
  StackFolder folder;
  folder.write("boxes.json", R"([{"box": []}, {"box": [[1, 2]]}])");
  CHECK(stacked_summary(folder.report("boxes.json --pad 9")) ==
        "box=[[[9,9]],[[1,2]]] box.mask=[[[false,false]],[[true,true]]] box.lengths=[[0,2],[1,2]]");
  CHECK(stacked_summary(folder.report("boxes.json --concat")) == "box=[[1,2]]");
}

TEST_CASE("padding goes by name, with masks and lengths where the format has room", "[stack]") {
  const StackFolder folder;
  const std::string tokens = "$data/tokens.jsonl ";
  const std::string report = folder.report(tokens + "--pad target=-100 --pad 0 -o t.safetensors");
  CHECK(json_at(report, "/tensors/3/values") == "[[8,2,1],[1,-100,-100],[9,1,-100]]");
  const TensorFile out = open(folder.path("t.safetensors"));
  CHECK(out.tensors.size() == 6);
  CHECK(doubles_of(named(out.tensors, "input")) == std::vector<double>{5, 8, 2, 7, 0, 0, 4, 9, 0});
  CHECK(named(out.tensors, "input.mask").dtype() == DType::Bool);
  CHECK(doubles_of(named(out.tensors, "target.lengths")) == std::vector<double>{3, 1, 2});

  CHECK(stacked_summary(
            folder.report(tokens + "--only input --pad-to 2 --truncate --pad-side left")) ==
        "input=[[5,8],[0,7],[4,9]] input.mask=[[true,true],[false,true],[true,true]] "
        "input.lengths=[2,1,2]");
  CHECK(stacked_summary(folder.report(tokens + "--only input --pad 0 --pad-multiple 4 -o t.npy"),
                        "shape") == "input=[3,4]");
  CHECK(folder.refusal(tokens + "--pad 0 -o two.npy") == Containing{"two.npy"});
  CHECK(folder.refusal(tokens + "--pad input=0") == Containing{"(add --pad target=0)"});
  CHECK(folder.refusal(tokens + "--pad inptu=0") == Containing{"nearest: input"});
  CHECK(folder.refusal(tokens + "--pad -1 --cast u8 --dry-run") ==
        Containing{"input: uint8 cannot hold the pad value -1"});
  CHECK(folder.refusal(tokens + "--pad 0 --pad-to 2") ==
        Containing{"0.input: cannot stack int64 [3]: axis 0 is 3, more than the padded length 2 "
                   "(use --pad-to 3)"});
  CHECK(folder.refusal(tokens + "--pad-to 1000000000000 -o huge.npz") == Containing{"limit"});
  CHECK(folder.names() == std::vector<std::string>{"t.npy", "t.safetensors"});
}

TEST_CASE("an engine gets just its tensors, under its names and dtypes", "[stack]") {
  const StackFolder folder;
  const std::string tokens = "$data/tokens.jsonl --only input --pad 0 ";
  const auto dtypes = [&](const std::string& flags) {
    return stacked_summary(folder.report(tokens + flags), "dtype");
  };
  CHECK(dtypes("--no-masks") == R"(input="int64")");
  CHECK(dtypes("--no-masks --batch-size 3") == R"(input="int64" index="int64")");
  CHECK(dtypes("--no-masks --shuffle 1 --exclude index") == R"(input="int64")");
  CHECK(dtypes("--cast i32") == R"(input="int32" input.mask="bool" input.lengths="int32")");
  CHECK(dtypes("--cast u8") == R"(input="uint8" input.mask="bool" input.lengths="int64")");
  CHECK(dtypes("--cast '*.lengths=u8'") ==
        R"(input="int64" input.mask="bool" input.lengths="uint8")");
  CHECK(stacked_summary(folder.report(tokens +
                                      "--cast input.mask=i64 --exclude '*.lengths' "
                                      "--rename '.*mask=attention_mask' --rename put=_ids")) ==
        "in_ids=[[5,8,2],[7,0,0],[4,9,0]] attention_mask=[[1,1,1],[1,0,0],[1,1,0]]");
  CHECK(folder.refusal(tokens + "--rename '[.].*='") == Containing{"collide"});
  CHECK(folder.refusal(tokens + "--cast input.msk=i64") == Containing{"nearest: input.mask"});
}

TEST_CASE("an item whose fields disagree in length, unlike all others, is pointed out", "[stack]") {
  StackFolder folder;
  folder.write("a.jsonl", R"({"ids": [1], "tags": [1], "other": [1, 2]}
{"ids": [1, 2, 3], "tags": [1, 2], "other": [1]}
{"ids": [1, 2], "tags": [1, 2], "other": [1, 2, 3]})");
  CHECK(
      json_at(folder.report("a.jsonl --pad 0"), "/notes") ==
      "[\"a.jsonl::1: 'tags' has length 2 and 'ids' has 3, but their lengths agree in the other 2 "
      "items\"]");
  CHECK(folder.stack("a.jsonl --pad 0 --exclude tags").err.empty());
}

TEST_CASE("a bad value is named as one, and not as a missing field", "[stack]") {
  const auto [value, description] = GENERATE(table<std::string, std::string>({
      {R"("n/a")", R"(the text "n/a")"},
      {"null", "null"},
      {R"([1, "x"])", R"(a list that holds the text "x" at [1] in place of a number)"},
      {R"(["1", "2"])", "a list that is not numbers"},
      {"[[1], [2, 3]]", "a ragged list"},
  }));
  StackFolder folder;
  folder.write("a.jsonl", "{\"x\": [1]}\n{\"x\": " + value + "}\n{\"x\": [2]}\n");
  CHECK(folder.refusal("a.jsonl") == "tenspect: a.jsonl: 1.x: cannot stack a bad value: it is " +
                                         description + ", unlike in the other 2 items\n");
  CHECK(json_string_at(folder.stack("a.jsonl --json").out, "/mismatches/0/aspect") == "value");
}

TEST_CASE("--rows makes an item of each row, under all the other flags", "[stack]") {
  StackFolder folder;
  folder.save("a.npz", {{"x", arange(DType::Int16, {3, 2})}, {"y", arange(DType::Int8, {3})}});
  folder.save("b.npz",
              {{"x", tensor_of(DType::Int16, {1, 1}, {300})}, {"y", arange(DType::Int8, {1})}});
  CHECK(stacked_summary(folder.report("a.npz --rows --batch-size 2")) ==
        "x=[[0,1],[2,3]] y=[0,1] index=[0,1] x=[[4,5]] y=[2] index=[2]");
  CHECK(stacked_summary(folder.report("a.npz b.npz --rows --pad -1 --no-masks --pad-side left")) ==
        "x=[[0,1],[2,3],[4,5],[-1,300]] y=[0,1,2,0]");
  CHECK(stacked_summary(folder.report("a.npz::x --rows --axis 1")) == "x=[[0,2,4],[1,3,5]]");
  folder.save("ten.npy", arange(DType::Int32, {10}));
  CHECK(stacked_summary(folder.report("ten.npy --rows --shuffle 7")) ==
        "batch=[8,1,5,9,0,4,3,2,6,7] index=[8,1,5,9,0,4,3,2,6,7]");
  CHECK(folder.refusal("a.npz b.npz --rows --pad 0 --cast i8 -o c.npz") ==
        Containing{"b.npz: x[0]: cannot cast"});
  folder.save("c.npz", {{"x", arange(DType::Int8, {3})}, {"names", arange(DType::Int8, {2})}});
  CHECK(folder.refusal("c.npz --rows") ==
        Containing{"names: it has 2 rows, and 'x' has 3 (leave it out with --exclude names)"});
  CHECK(folder.refusal("$data/samples --rows") == Containing{"a scalar has no rows"});
  folder.save("none.npy", arange(DType::Int8, {0, 2}));
  CHECK(folder.refusal("none.npy --rows") == Containing{"no row to stack"});
}

TEST_CASE("shuffled rows of a column-major array keep their values", "[stack]") {
  StackFolder folder;
  std::string header = "{'descr': '|i1', 'fortran_order': True, 'shape': (3, 8), }";
  header.resize(118, ' ');
  header.back() = '\n';
  const Layout layout = Layout::column_major({3, 8});
  std::string values(24, '\0');
  for (std::int64_t i = 0; i < 24; ++i) {
    values[layout.position_of({i / 8, i % 8})] = static_cast<char>(i);
  }
  folder.write("columns.npy", std::string("\x93NUMPY\1\0v\0", 10) + header + values);
  folder.save("rows.npy", arange(DType::Int8, {3, 8}));
  const std::string flags = " --rows --shuffle 7 --batch-size 2";
  CHECK(stacked_summary(folder.report("columns.npy" + flags)) ==
        stacked_summary(folder.report("rows.npy" + flags)));
}

TEST_CASE("--bucket batches like lengths, and --shuffle then orders the batches", "[stack]") {
  StackFolder folder;
  folder.write("a.jsonl", "[0, 0, 0]\n[1]\n[2, 2]\n[3]\n[4, 4, 4]\n[5, 5]\n[6]\n");
  const std::string bucketed =
      "a.jsonl --pad 9 --no-masks --exclude index --batch-size 2 --bucket ";
  CHECK(stacked_summary(folder.report(bucketed)) ==
        "batch=[[1],[3]] batch=[[6,9],[2,2]] batch=[[5,5,9],[0,0,0]] batch=[[4,4,4]]");
  CHECK(stacked_summary(folder.report(bucketed + "--drop-last --shuffle 7")) ==
        "batch=[[2,2],[5,5]] batch=[[0,0,0],[4,4,4]] batch=[[1],[3]]");
  CHECK(folder.refusal("a.jsonl --pad 0 --bucket") == Containing{"needs --batch-size"});
}

TEST_CASE("a generated name never replaces a field", "[stack]") {
  StackFolder folder;
  folder.write("items.json", R"([{"index": 5, "x": [1], "x.mask": [1]}])");
  CHECK(folder.refusal("items.json --shuffle 1") == Containing{"--exclude index"});
  CHECK(folder.refusal("items.json --pad x=0") == Containing{"--exclude x.mask"});
}

TEST_CASE("each batch pads to its own longest item, and index gives the rows' origins", "[stack]") {
  const StackFolder folder;
  const std::string batches = "$data/tokens.jsonl --only input --pad 0 --batch-size 2 ";
  CHECK(stacked_summary(folder.report(batches + "-o 'b{}.safetensors'"), "shape") ==
        "input=[2,3] input.mask=[2,3] input.lengths=[2] index=[2] "
        "input=[1,2] input.mask=[1,2] input.lengths=[1] index=[1]");
  CHECK(folder.names() == std::vector<std::string>{"b0.safetensors", "b1.safetensors"});
  CHECK(doubles_of(named(open(folder.path("b1.safetensors")).tensors, "index")) ==
        std::vector<double>{2});
  const std::string report = folder.report(batches + "--drop-last");
  CHECK(json_at(report, "/items") == "2");
  CHECK(json_at(report, "/dropped_items") == "1");
  CHECK(json_at(report, "/batches") == "1");
}

TEST_CASE("a seed gives the same order everywhere", "[stack]") {
  StackFolder folder;
  folder.save_numbered("in", 10);
  CHECK(stacked_summary(folder.report("in --shuffle 7")) ==
        "batch=[8,1,5,9,0,4,3,2,6,7] index=[8,1,5,9,0,4,3,2,6,7]");
  CHECK(stacked_summary(folder.report("in --shuffle 0 --batch-size 4 --drop-last -o '{}.npy'")) ==
        "batch=[6,3,2,9] batch=[8,1,4,7]");
  CHECK(folder.report("in --shuffle 18446744073709551615") == folder.report("in --shuffle -1"));
}

TEST_CASE("flags that make no sense together are refused", "[stack]") {
  StackFolder folder;
  folder.save_numbered("in", 2);
  const auto [flags, message] = GENERATE(table<std::string, std::string>({
      {"--batch-size 1 -o b.npy", "must hold {}"},
      {"-o 'b{}.npy'", "add --batch-size"},
      {"--batch-size 0", "--batch-size"},
      {"--drop-last", "needs --batch-size"},
      {"--batch-size 3 --drop-last", "leaves no batch"},
      {"--pad 0 --truncate", "needs --pad-to"},
      {"--pad zero", "takes a number"},
      {"--axis 1", "use an axis from -1 to 0"},
      {"--concat", "cannot concatenate scalars"},
  }));
  CHECK(folder.refusal("in " + flags) == Containing{message});
}

TEST_CASE("one odd item is told in one line, even when it comes first", "[stack]") {
  StackFolder folder;
  folder.save("batch/0.npy", arange(DType::Float32, {3, 4, 3}));
  for (const std::string name : {"1", "2", "3"}) {
    folder.save("batch/" + name + ".npy", arange(DType::Float32, {3, 4, 4}));
  }
  folder.write("out.npy", "old");
  CHECK(folder.refusal("batch -o out.npy") ==
        "tenspect: batch/0.npy: cannot stack float32 [3, 4, 3]: axis 2 is 3, and 4 in the other 3 "
        "items (add --pad 0)\n");
  CHECK(read_text(folder.path("out.npy")) == "old");
  CHECK(folder.refusal("batch --concat") == Containing{"axis 2 is 3, and 4"});
  folder.save("batch/0.npy", arange(DType::Float32, {4, 4, 3}));
  CHECK(folder.refusal("batch") == Containing{"its axes look permuted"});
  folder.save("batch/0.npy", arange(DType::Float32, {1, 3, 4, 4}));
  CHECK(folder.refusal("batch --pad 0") ==
        Containing{"the rank is 4, and 3 in the other 3 items (reshape it to [3, 4, 4])"});
}

TEST_CASE("odd items are grouped and counted, and the flags named resolve them", "[stack]") {
  const StackFolder folder;
  const std::string text = folder.refusal("$data/clips");
  CHECK(lines_of(text).front() ==
        Containing{"4.npy: cannot stack float64 [2, 8]: the dtype is float64, and float32 in the "
                   "other 7 items (add --cast float64 --pad 0)"});
  CHECK(text == Containing{"3 of 8 items are odd in shape"});
  CHECK(text == Containing{"--pad 0 pads them to [2, 8]"});
  CHECK(text == Containing{"--concat --axis 1"});

  const std::string report = folder.stack("$data/clips --json").out;
  CHECK(json_at(report, "/ok") == "false");
  CHECK(json_size_at(report, "/errors") == 4);
  CHECK(json_string_at(report, "/errors/2/file") == data_path("stack/clips/6.npy"));
  CHECK(json_at(report, "/mismatches/1/odd/0/items") == "2");
  CHECK(json_at(folder.report("$data/clips --cast float32 --pad 0"), "/tensors/0/shape") ==
        "[8,2,8]");
  CHECK(json_at(folder.report("$data/clips --cast float32 --concat --axis 1"),
                "/tensors/0/shape") == "[2,59]");
}

TEST_CASE("items with other names are set against the majority", "[stack]") {
  StackFolder folder;
  const Tensor one = arange(DType::Int8, {1});
  folder.save("in/a.safetensors", {{"x", one}, {"label", one}});
  folder.save("in/b.safetensors", {{"x", one}, {"y", one}});
  folder.save("in/c.safetensors", {{"x", one}, {"y", one}});
  CHECK(folder.refusal("in") ==
        "tenspect: in/a.safetensors: cannot stack an item that has 'label' in place of 'y', unlike "
        "the other 2 items\n");
  CHECK(stacked_summary(folder.report("in --only x"), "shape") == "x=[3,1]");
}

TEST_CASE("--dry-run needs only shapes, and writes nothing", "[stack]") {
  StackFolder folder;
  folder.write("a.json", R"({"shape": [3000000, 1000], "dtype": "bf16", "location": "device"})");
  folder.write("b.json", R"({"shape": [1000000, 1000], "dtype": "bf16", "location": "device"})");
  folder.write("c.json", R"({"shape": [1000000, 1000], "dtype": "bf16"})");
  const std::string report = folder.stack("a.json b.json --pad 0 --dry-run -o out.bin --json").out;
  CHECK(stacked_summary(report, "shape") == "batch=[2,3000000,1000]");
  CHECK(json_at(report, "/tensors/0/bytes") == "12000000000");
  CHECK(json_string_at(report, "/tensors/0/state") == "not_init");
  CHECK(json_string_at(report, "/tensors/0/location") == "device");
  CHECK(json_number_at(report, "/padding_share") == Approx(1.0 / 3));
  CHECK(folder.stack("a.json b.json --pad 0 --dry-run").out == Containing{"33.3% padding"});
  CHECK(json_string_at(folder.stack("b.json c.json --json").out, "/tensors/0/location") == "host");
  CHECK(json_string_at(folder.stack("c.json --location device --json").out,
                       "/tensors/0/location") == "device");
  CHECK(folder.refusal("b.json c.json -o out.bin") == Containing{"b.json: "});
  CHECK(folder.names().size() == 3);
}

TEST_CASE("a failure while writing names the item and leaves no file", "[stack]") {
  StackFolder folder;
  folder.save("in/a.npy", arange(DType::Float32, {2000}));
  folder.save("in/b.npy", tensor_of(DType::Float32, {1}, {1e10}));
  CHECK(folder.refusal("in --concat --cast f16 -o out.npy") == Containing{"in/b.npy"});
  const Outcome full = folder.shell("ulimit -f 4; tenspect stack in --pad 0 -o out.npy");
  CHECK(full.exit_code == 2);
  CHECK(full.err == Containing{"out.npy"});
  CHECK(folder.names() == std::vector<std::string>{"in"});
}

TEST_CASE("a value that a cast cannot hold is traced to its item, and its batch", "[stack]") {
  StackFolder folder;
  std::string lines;
  for (int item = 0; item < 20; ++item) {
    lines += std::string(R"({"x": [1, )") + (item == 18 ? "300" : "2") + "]}\n";
  }
  folder.write("items.jsonl", lines);
  const std::string cast = "items.jsonl --cast u8 -o 'b{}.npz' --batch-size ";
  CHECK(folder.refusal(cast + "3 --shuffle 1") == Containing{"items.jsonl: 18.x: cannot cast"});
  CHECK(folder.names().size() == 1);
  for (const int threads : {1, 4}) {
    CHECK(folder.refusal(cast + "1 --threads " + std::to_string(threads)) ==
          Containing{"18.x: cannot cast"});
    CHECK(folder.names().size() == 1);
  }
}

TEST_CASE("more files than descriptors stack alike on any number of threads", "[stack]") {
  StackFolder folder;
  folder.save_numbered("in", 300);
  const Outcome outcome = folder.shell(
      "ulimit -n 64; for n in 1 5; do tenspect stack in --threads $n -o $n.npy || exit; done");
  REQUIRE(outcome.exit_code == 0);
  CHECK(outcome.err.empty());
  CHECK(doubles_of(named(open(folder.path("5.npy")).tensors, "5")) ==
        doubles_of(arange(DType::Int32, {300})));
  CHECK(read_text(folder.path("1.npy")) == read_text(folder.path("5.npy")));
}

TEST_CASE("batches never replace a folder's numbered items", "[stack]") {
  TemporaryFolder folder;
  const std::string first = read_text(folder.save("0.npy", arange(DType::Int32, {2})));
  folder.save("extra.npy", tensor_of(DType::Int32, {2}, {7, 7}));
  CHECK(run_shell("tenspect stack . --batch-size 1 -o './{}.npy'", folder.root()).err ==
        Containing{"the output would replace this input"});
  CHECK(read_text(folder.path("0.npy")) == first);
}

TEST_CASE("the suggested cast holds every item's values", "[stack]") {
  const auto suggestion = [](DType usual, DType odd) {
    TemporaryFolder folder;
    folder.save("a.safetensors", arange(usual, {2}));
    folder.save("b.safetensors", arange(odd, {2}));
    return run_shell("tenspect stack a.safetensors::a a.safetensors::a b.safetensors::b",
                     folder.root())
        .err;
  };
  CHECK(suggestion(DType::UInt8, DType::Int8) == Containing{"--cast int16)"});
  CHECK(suggestion(DType::Int32, DType::UInt8) == Containing{"--cast int32)"});
  CHECK(suggestion(DType::Float16, DType::BFloat16) == Containing{"--cast float32)"});
  CHECK(suggestion(DType::Float16, DType::Int64) == Containing{"--cast float64)"});
  CHECK(suggestion(DType::Float32, DType::Float64) == Containing{"--cast float64)"});
  CHECK(suggestion(DType::Float32, DType::Complex64) == Containing{"--cast complex64)"});
}

TEST_CASE("a cast that touches no field gets a note", "[stack]") {
  const std::string command = R"(echo '[{"a": [1], "b": 1}]' | tenspect stack - --cast )";
  CHECK(run_shell(command + "f32").err == Containing{"changed no dtype"});
  CHECK(run_shell(command + "i8").err.empty());
}

}  // namespace tenspect::test
