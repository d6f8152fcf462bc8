#include <string>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("nested lists are one tensor", "[json]") {
  CHECK(json_reading("[[1, 2], [3, 4]]") == "t int64 [2, 2] 1 2 3 4");
  CHECK(json_reading("-2.5") == "t float64 [] -2.5");
  CHECK(json_reading("[]") == "t float64 [0]");
  CHECK(json_reading("[[], []]") == "t float64 [2, 0]");
  CHECK(json_reading("\xef\xbb\xbf\r\n[\r\n\t[1 ,2]\r\n]\r\n\r\n") == "t int64 [1, 2] 1 2");
  CHECK(reading_of("t", "[1, 2]") == "t int64 [2] 1 2");
}

TEST_CASE("a tensor object states its dtype and shape over flat or nested data", "[json]") {
  for (const char* text : {R"({"dtype": "f32", "shape": [2, 2], "data": [1, 2, 3, 4]})",
                           R"({"data": [[1, 2], [3, 4]], "dtype": "torch.float32"})",
                           R"({"data": [1, 2, 3, 4], "shape": [-1, 2], "dtype": "F32"})",
                           R"({"dtype": "f32", "shape": "2x2", "data": [[1, 2], [3, 4]]})"}) {
    CHECK(json_reading(text) == "t float32 [2, 2] 1.0 2.0 3.0 4.0");
  }
  CHECK(json_reading(R"({"name": "w", "data": 5})") == "w int64 [] 5");
  CHECK(json_reading(R"({"data": "NaN"})") == "t float64 [] nan");
}

TEST_CASE("a tensor object can be a view of its data", "[json]") {
  CHECK(json_reading(R"({"shape": [3, 2], "strides": [1, 3], "data": [1, 2, 3, 4, 5, 6]})") ==
        "t int64 [3, 2] 1 4 2 5 3 6");
  CHECK(json_reading(R"({"shape": [3], "strides": [-1], "data": [1, 2, 3]})") ==
        "t int64 [3] 3 2 1");
  CHECK(json_reading(R"({"shape": [2], "strides": [0], "offset": 1, "data": [1, 2]})") ==
        "t int64 [2] 2 2");
}

TEST_CASE("a tensor object that contradicts itself gives the numbers", "[json]") {
  CHECK(json_reading(R"({"w": {"shape": [2, 2], "data": [1, 2, 3]}})") ==
        "error: t.json: w: shape [2, 2] needs 4 values, but the data has 3");
  CHECK(json_reading(R"({"shape": [2, 3], "data": [[1, 2], [3, 4], [5, 6]]})") ==
        Containing{"shape is [2, 3], but the data nests as [3, 2]"});
  CHECK(json_reading(R"({"shape": [2], "strides": [2], "data": [1, 2]})") ==
        Containing{"needs 3 values, but the data has 2"});
  CHECK(json_reading(R"({"shape": [2], "strides": [1, 1], "data": [1, 2]})") ==
        Containing{"has rank 1, but strides [1, 1] has 2"});
  CHECK(json_reading(R"({"shape": [1.5], "data": [1]})") == Containing{"integers, not 1.5"});
  CHECK(json_reading(R"({"data": [1, "x"]})") == Containing{"the text \"x\" at [1]"});
}

TEST_CASE("named JSON tensors nest freely, beside metadata", "[json]") {
  const TensorFile file = open(data_path("json/named.json"));
  CHECK(described(file) ==
        "encoder.weight float64 [2, 2] 0.5 nan -1e-07 inf; encoder.mask bool [2] True False; "
        "view int64 [3, 2] 1 4 2 5 3 6; cache bfloat16 [8, 128] unreadable; "
        "phase complex64 [2] 1.0+0.0j 0.0-1.0j; seed uint64 [] 18446744073709551615");
  CHECK(named(file.tensors, "cache").handle().is_not_init());
  CHECK(named(file.tensors, "cache").location() == TensorLocation::Device);
  CHECK(metadata_as_json(file) == R"({"title":"a small model"})");
  CHECK(json_reading(R"({"h": [{"w": 1}, {"w": 2}]})") == "h.0.w int64 [] 1; h.1.w int64 [] 2");
  CHECK(json_reading(R"({"data": {"w": 1}})") == "data.w int64 [] 1");
}

TEST_CASE("JSON that may not be read as it was meant gets a note", "[json]") {
  const TensorFile stray = open_bytes("t.json", R"({"dtype": "f32", "data": [1], "label": 2})");
  CHECK(described(stray) == "data int64 [1] 1; label int64 [] 2");
  CHECK(notes_on(stray) == Containing{"it also has the key \"label\""});
  CHECK(notes_on(open_bytes("t.json", R"({"words": ["a", "2"], "id": "7"})")).empty());
}

TEST_CASE("a list that mixes numbers and text is listed with its reason", "[json]") {
  const TensorFile file = open_bytes("t.json", R"({"a": [[1], ["n/a"]], "b": 2})");
  CHECK(described(file) == "a object [2] unreadable; b int64 [] 2");
  CHECK(named(file.tensors, "a").unreadable_reason() == Containing{"\"n/a\" at [1][0]"});
}

TEST_CASE("two JSON tensors never share a name", "[json]") {
  CHECK(json_reading(R"({"m": {"a": 1, "a": 2}})") == Containing{"the key \"m.a\" is repeated"});
  CHECK(json_reading(R"({"a.b": 1, "a": {"b": 2}})") == Containing{"a.b: two tensors have"});
}

TEST_CASE("a list of objects and JSON Lines are the same items", "[json]") {
  const std::string list = R"([{"x": [1, 2], "y": 0}, {"x": [3], "y": 1}])";
  const std::string lines = "{\"x\": [1, 2], \"y\": 0}\r\n\r\n  \r\n{\"x\": [3], \"y\": 1}\r\n";
  for (const char* path : {"t.json", "t.jsonl", "t.NDJSON", "t"}) {
    for (const std::string& text : {list, lines}) {
      const TensorFile file = open_bytes(path, text);
      CHECK(described(file) ==
            "0.x int64 [2] 1 2; 0.y int64 [] 0; 1.x int64 [1] 3; 1.y int64 [] 1");
      CHECK(file.item_count == std::size_t{2});
    }
  }
  CHECK(reading_of("t.jsonl", "[1, 2]\n") == "0 int64 [2] 1 2");
}

TEST_CASE("other items decide whether null and [] are numbers", "[json]") {
  CHECK(described(open(data_path("json/items.jsonl"))) == Containing{"1.score float64 [] nan"});
  const TensorFile file = open_bytes(
      "t.json", R"([{"tags": [], "by": null, "ids": []}, {"tags": ["a"], "by": "b", "ids": [1]}])");
  CHECK(described(file) == "1.ids int64 [1] 1; 0.ids float64 [0]");
  CHECK(metadata_as_json(file) == R"({"1.tags":["a"],"1.by":"b","0.tags":[],"0.by":null})");
}

TEST_CASE("JSON pairs are items with an input and a target", "[json]") {
  const OpenOptions pairs{.json_lists = JsonLists::Pairs};
  const std::string items =
      "0.input int64 [2] 1 2; 0.target int64 [] 0; 1.input int64 [1] 3; 1.target int64 [] 1";
  CHECK(reading_of("t.json", "[[[1, 2], 0], [[3], 1]]", pairs) == items);
  CHECK(reading_of("t.jsonl", "[[1, 2], 0]\n[[3], 1]\n", pairs) == items);
  CHECK(reading_of("t.json", R"([[{"ids": [1]}, 0]])", pairs) ==
        "0.input.ids int64 [1] 1; 0.target int64 [] 0");
  CHECK(reading_of("t.json", "[[1, 2], [1, 2, 3]]", pairs) == Containing{"item 1 has length 3"});
}

TEST_CASE("bad JSON gives its place and its cause", "[json]") {
  CHECK(json_reading("{\"a\": [1, 2],\n \"b\" [3]}") == Containing{"line 2, column 6"});
  CHECK(json_reading("[[1, 2],\n [3 4]]") == Containing{"line 2, column 5: expected ',' or ']'"});
  CHECK(json_reading("[1] [2]") == Containing{"nothing after the value on its line"});
  CHECK(json_reading("[1, 2,]") == Containing{"trailing comma"});
  CHECK(json_reading(R"({"a": 1, })") == Containing{"trailing comma"});
  CHECK(json_reading("// run 3\n[1]") == Containing{"remove the comment"});
  CHECK(json_reading("Run 3\n[1]") == Containing{"a title or a header"});
  CHECK(json_reading("```json\n[1]\n```") == Containing{"code fence"});
  CHECK(json_reading("{'a': [1]}") == Containing{"how Python prints"});
  CHECK(json_reading("[1, ..., 9]") == Containing{"leaves values out"});
  for (const char* text : {"[01]", "[+1]", "[.5]", "[1e]", "[1x]", "[truex]", "[NaNs]", "[,1]",
                           "[1,,2]", "[[1][2]]", "[1]]", "[1}", "{\"a\":}", "{1: 2}"}) {
    INFO(text);
    CHECK(json_reading(text) == Containing{"invalid JSON at line 1"});
  }
}

TEST_CASE("JSON that is cut off at any length is refused", "[json]") {
  const std::string text = R"([{"a": [[1.5, -2e3], [NaN, "NaN"]], "b": {"c": "x\"y"}}])";
  for (std::size_t size = 1; size < text.size(); ++size) {
    INFO(size);
    CHECK(json_reading(text.substr(0, size)) == Containing{"invalid JSON"});
  }
}

TEST_CASE("a small JSON file cannot ask for deep recursion or much work", "[json]") {
  CHECK(json_reading(std::string(50'000, '[') + std::string(50'000, ']')) ==
        Containing{"limit on rank"});
  CHECK(json_reading(repeated_bytes("{\"a\":", 50'000)) == Containing{"limit on nesting"});
  CHECK(json_reading(R"({"__metadata__": {"a": )" + std::string(200, '[') + std::string(200, ']') +
                     "}}") == Containing{"limit on nesting"});
  std::string wide_item = R"({"a": 0)";
  for (int field = 1; field < 1000; ++field) {
    wide_item += ", \"" + std::to_string(field) + "\": 0";
  }
  CHECK(json_reading(repeated_bytes(wide_item + "}\n", 4100)) ==
        Containing{"4,100 lines of 1,000 tensors each are past the limit on tensors"});
  CHECK(json_reading("[" + repeated_bytes(wide_item + "},", 4100) + "{}]") ==
        Containing{"4,101 items of 1,000 tensors each are past the limit on tensors"});
  CHECK(json_reading(R"({"shape": [1000000000000], "strides": [0], "data": [1]})") ==
        "t int64 [1000000000000] unreadable");
  CHECK(json_reading("{\"" + std::string(60'000, 'k') + "\": [" + repeated_bytes("{},", 2000) +
                     "{}]}") == Containing{"limit on bytes of joined JSON names"});
}

TEST_CASE("a tensor of strings is listed, and Burn's shape may be under dims", "[json]") {
  CHECK(reading_of("t.json", R"({"w": [1], "s": {"dtype": "string", "data": ["a", "b"]}})") ==
        "w int64 [1] 1; s string [2] unreadable");
  CHECK(reading_of("t.json", R"({"bytes": [7, 9], "shape": {"dims": [2]}, "dtype": "U8"})") ==
        "t uint8 [2] 7 9");
}

TEST_CASE("a comment ends with its line, whichever way lines end", "[json]") {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    CHECK(reading_of("t.json", "{\"a\": 1, // one" + end + "\"b\": 2,\n\"c\": 3}") ==
          "a int64 [] 1; b int64 [] 2; c int64 [] 3");
  }
}

TEST_CASE("JSON past a limit is refused before it takes its memory", "[json]") {
  CHECK(reading_of("t.json", R"({"shape": [)" + repeated_bytes("1,", 99) + "1]}") ==
        Containing{"65 is past the limit on rank"});
  // One large item says little of the others.
  const std::string item = R"({"a": [)" + repeated_bytes(R"({"b": 1},)", 1999) + "{}]}";
  CHECK(open_bytes("t.json", "[" + item + repeated_bytes(", {}", 2100) + "]").item_count ==
        std::size_t{2101});
  CHECK(reading_of("t.jsonl", repeated_bytes("{}\n", 4'000'001)) == Containing{"4,000,001 lines"});
  CHECK(reading_of("t.json",
                   R"({"shape": [8000000000], "strides": [0], "dtype": "int2", "data": [1]})") ==
        Containing{"unreadable"});
}

TEST_CASE("null that may be NaN is one of the file's numbers", "[json]") {
  CHECK(besides_tensors("t.json", R"({"top1": 0.7, "ppl": null})") == "ppl = nan");
  CHECK(besides_tensors("t.json", R"({"w": [1], "eval": {"ppl": null}})") == "eval.ppl = nan");
  CHECK(besides_tensors("t.jsonl", "{\"v\": [1]}\n{\"v\": null}") == "1.v = nan");
  CHECK(besides_tensors("t.jsonl", "{\"n\": 1, \"v\": null}\n{\"n\": 2, \"v\": null}") ==
        "0.v = nan; 1.v = nan");
  // As pandas writes a column.
  CHECK(json_reading(R"({"v": {"0": 0.5, "1": null}, "by": {"0": "a", "1": null}})") ==
        "v.0 float64 [] 0.5; v.1 float64 [] nan");
  CHECK(json_reading(R"({"runs": [{"by": "a", "v": null}, {"by": "b", "v": 2}]})") ==
        "runs.1.v int64 [] 2; runs.0.v float64 [] nan");
  CHECK(json_reading(R"([{"v": "NaN"}, {"v": "NaN"}])") ==
        "0.v float64 [] nan; 1.v float64 [] nan");
}

TEST_CASE("a key settles what a field of nothing but null holds", "[json]") {
  CHECK(besides_tensors("t.json", R"({"w": [1], "note": null, "parentId": null})").empty());
  CHECK(besides_tensors("t.json", R"({"w": [1], "title": "3.14", "tags": ["1"]})").empty());
  CHECK(besides_tensors("t.json", R"({"by": "a", "val_loss": null, "other": null})") ==
        "val_loss = nan");
  CHECK(json_reading(R"([{"id": 7}, {"id": null}])") == Containing{"1.id float64 [] nan"});
}

TEST_CASE("text that stands for numbers is skipped as numbers", "[json]") {
  for (const char* value :
       {R"(["1.5", "2"])", R"([["1"], ["2"]])", R"("0.25")", R"("-nan")", R"("[0.5, 1.5]")",
        R"x("tensor([0.5, nan])")x", R"x("tensor(nan, grad_fn=<Mean>)")x", R"("0.5 nan")",
        R"("1.5,2")", R"x("(1+2j)")x"}) {
    INFO(value);
    CHECK(besides_tensors("t.json", std::string(R"({"w": [1], "v": )") + value + "}") ==
          Containing{"v: numbers in quotes"});
  }
  CHECK(besides_tensors("t.json", R"({"index": 0, "embedding": "AADAfw=="})") ==
        Containing{"base64"});
  CHECK(besides_tensors("t.json", R"({"index": 0, "data": "training", "size": "2, 3"})").empty());
  CHECK(besides_tensors("t.json", R"([{"v": 1}, {"v": "n/a"}])") ==
        Containing{"1.v: the text \"n/a\""});
  CHECK(besides_tensors("t.json", R"([{"v": "2"}, {"v": 1}])") ==
        Containing{"0.v: numbers in quotes"});
}

TEST_CASE("settings and text fields hold nothing unread", "[json]") {
  CHECK(besides_tensors("t.json", R"({"w": [1], "id": "7", "version": "1.0",
                                      "about": {"by": "ann", "note": null}})")
            .empty());
  CHECK(besides_tensors("t.json", R"([{"n": 1, "answer": "2.5", "tags": ["1"], "by": null},
                                      {"n": 2, "answer": "no", "tags": ["a"], "by": "b"}])")
            .empty());
  CHECK(besides_tensors("adapter_config.json", R"({"r": 8, "revision": null})").empty());
  CHECK(
      besides_tensors("t.json", R"({"best_metric": null, "log_history": [{"loss": 1}]})").empty());
  CHECK(json_reading(R"({"added_tokens": [], "vocab": [["a", -1.5]]})") ==
        "added_tokens float64 [0]");
}

TEST_CASE("the entries of a named ragged list are tensors", "[json]") {
  const TensorFile file = open_bytes("t.json", R"({"x": [[[1, 2], [3, 4]], [NaN]], "y": 5})");
  CHECK(described(file) == "x.0 int64 [2, 2] 1 2 3 4; x.1 float64 [1] nan; y int64 [] 5");
  CHECK(notes_on(file) == Containing{"ragged list"});
  CHECK(json_reading(R"({"x": [[1], [2, 3 4]]})") == Containing{"invalid JSON"});
}

TEST_CASE("a bare NaN or infinity in JSON may be spelled as printf does", "[json]") {
  CHECK(json_reading("[1., nan, -nan(ind), inf, -1.#INF00]") ==
        "t float64 [5] 1.0 nan nan inf -inf");
}

TEST_CASE("an odd JSON tensor does not hide its neighbours", "[json]") {
  CHECK(json_reading(R"({"a": {"dtype": "posit8", "shape": [1], "data": [1]}, "w": 2,
                         "b": {"dtype": "f32", "shape": [1], "data": "AACAPw=="}})") ==
        "a posit8 [1] unreadable; w int64 [] 2; b float32 [1] unreadable");
}

}  // namespace tenspect::test
