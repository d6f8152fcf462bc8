// JSON Lines read as a table is the same file as when each tensor is named.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "formats/opened_files.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "tensor/item_column.hpp"
#include "tenspect/check.hpp"
#include "tenspect/format.hpp"

namespace tenspect::test {
namespace {

/// All that `check` and `stack` could tell apart: tensors, plain numbers and skipped parts.
std::string account_of(const std::string& text, ItemForm form,
                       const std::string& path = "a.jsonl") {
  std::multimap<std::string, std::string> parts;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    parts.emplace(name,
                  fmt::format("{} {} {}", tensor, static_cast<int>(tensor.provenance().dtype_basis),
                              fmt::join(tensor.unreadable_reason().empty() ? doubles_of(tensor)
                                                                           : std::vector<double>{},
                                        " ")));
  };
  try {
    const TensorFile file = open_bytes(path, text, {.item_form = form});
    for (const auto& [name, tensor] : file.tensors) {
      add(name, tensor);
    }
    for (const auto& [name, tensor] : file.numbers) {
      add("number " + name, tensor);
    }
    for (const auto& table : file.tables) {
      for (const ItemTable::Field& field : table->fields) {
        for (const ItemBlock& block : field.blocks) {
          for (std::size_t row = 0; row < block.size(); ++row) {
            add(table->name_of(block.item(row), field.name), block.tensor(row));
          }
        }
      }
    }
    parts.emplace("skipped", skipped_in(file));
    parts.emplace("items", std::to_string(file.item_count.value_or(0)));
  } catch (const Error& error) {
    return error.message();
  }
  std::string account;
  for (const auto& [name, part] : parts) {
    account += fmt::format("{}: {}\n", name, part);
  }
  return account;
}

std::string random_json_value(Random& random, int depth) {
  static const std::vector<std::string_view> values = words_of(
      R"(1|-300|70000|9223372036854775807|18446744073709551615|2.5|-0|1e400|true|null|null|NaN|)"
      R"(Infinity|"NaN"|"a"|"a\nb"|"é"|"7"|"0.5"|"n/a"|"1.5\t2.5"|[]|[ ]|[1, 2]|[3]|[1,2.5]|[1, null]|)"
      R"([null]|[true,false]|[true,2]|[[1,2],[3,4]]|[[1,2]]|[[1],[2,3]]|[[]]|["a","b"]|["1"]|[1,"a"]|{}|)"
      R"([9007199254740993,0.5]|{"shape": [1], "data": [5]}|{"data": [5]}|[{"a": 1}, {"a": null}])",
      '|');
  static const std::vector<std::string_view> invalid =
      words_of(R"(01|[1,]|"\x"|tru|[1 2]|"a)", '|');
  const auto pick = [&](const std::vector<std::string_view>& choices) {
    return std::string(choices[random.between(0, std::ssize(choices) - 1)]);
  };
  if (depth > 0 && random.uniform() < (depth == 2 ? 0.9 : 0.2)) {
    const std::vector<std::string_view> keys = words_of("a loss note data a.a");
    std::vector<std::string> members;
    for (const std::size_t key : random.permutation(keys.size())) {
      if (random.uniform() < 0.4) {
        members.push_back(
            fmt::format("\"{}\": {}", keys[key], random_json_value(random, depth - 1)));
      }
    }
    return "{" + joined(members, random.uniform() < 0.01 ? ",\n" : ", ") + "}";
  }
  return pick(random.uniform() < 0.005 ? invalid : values);
}

}  // namespace

TEST_CASE("random JSON Lines give the same items as a table and by name", "[json]") {
  Random random(5);
  for (int trial = 0; trial < 600; ++trial) {
    std::string text = trial % 7 == 0 ? "\xef\xbb\xbf" : "";
    for (std::int64_t line = random.between(2, 4); line > 0; --line) {
      text += random_json_value(random, 2) + (trial % 5 == 0 ? " \r\n\r\n" : "\n");
    }
    INFO(text);
    REQUIRE(account_of(text, ItemForm::Tabled) == account_of(text, ItemForm::Named));
  }
}

TEST_CASE("a list of objects gives the same items as a table and by name", "[json]") {
  const auto check_alike = [](const std::string& text) {
    INFO(text.substr(0, 400));
    REQUIRE(account_of(text, ItemForm::Tabled, "a.json") ==
            account_of(text, ItemForm::Named, "a.json"));
  };
  Random random(6);
  for (int trial = 0; trial < 200; ++trial) {
    std::string text = trial % 7 == 0 ? "\xef\xbb\xbf[\r\n{}" : "[{}";
    for (std::int64_t entry = random.between(1, 3); entry > 0; --entry) {
      text += (trial % 2 == 0 ? ",\n  " : ",") + random_json_value(random, 2);
    }
    check_alike(text + "]\n");
  }
  for (const char* const rest :
       {",{},]", ",,{}]", " {},{}]", ",{}", ",{}}", ",{},] 5", ",{}][{}]", ",{\"a\": 2 // [\n}]",
        ",{\"b\": \"a\n\"}]", ",{\"a\": [1\n2]}]"}) {
    check_alike(R"([{"a": 1})" + std::string(rest));
  }
  // An escaped quote lies across, before and after the end of the first piece that is read.
  for (std::size_t size = std::size_t{256} * 1024 - 10, last = size + 2; size <= last; ++size) {
    const std::string text = R"([{"t": ")" + std::string(size, 'x') + R"(\"],"}, {"a": [1,
2]}])";
    CHECK(open_bytes("a.json", text, {.item_form = ItemForm::Tabled}).tensors.empty());
    check_alike(text);
  }
}

TEST_CASE("no line is lost or repeated where runs of JSON Lines meet", "[json]") {
  // The second line starts around the end of the first run, and the third is longer than a run.
  const std::size_t run_bytes = std::size_t{256} * 1024;
  const std::size_t first_bytes = run_bytes + GENERATE(0, 1, 2) - 1;
  const std::string text = "[1]" + std::string(first_bytes - 4, ' ') + "\n[2]\n[3" +
                           std::string(2 * run_bytes, ' ') + "]\n[[4], [5]]";
  CHECK(open_bytes("a.jsonl", text, {.item_form = ItemForm::Tabled}).tensors.empty());
  CHECK(account_of(text, ItemForm::Tabled) == account_of(text, ItemForm::Named));
  CHECK(account_of(text + "\n[6,]", ItemForm::Tabled) == Containing{"line 5"});
}

TEST_CASE("of too many lines to name, one can still be picked", "[json]") {
  TemporaryFolder folder;
  std::string wide = R"({"a": 0)";
  for (int field = 1; field < 500; ++field) {
    wide += fmt::format(R"(,"{}":0)", field);
  }
  folder.write("plain.jsonl", repeated_bytes(wide + "}\n", 8100));
  const auto run = [&](const std::string& call) {
    return run_shell("tenspect " + call, folder.root());
  };
  CHECK(run("inspect plain.jsonl").err == Containing{"stack makes one tensor of each field"});
  CHECK(run("inspect plain.jsonl::8099.a").out == Containing{"8099.a  int64 []"});
}

TEST_CASE("check gives the same verdict on a table as on its tensors", "[json][check]") {
  std::string text;
  for (int item = 0; item < 40; ++item) {
    text += fmt::format("{{\"x\": [{}{}], \"y\": {}, \"id\": \"a\"}}\n", item,
                        item % 9 == 4 ? ", 1" : "",
                        item % 13 == 5  ? "null"
                        : item % 2 == 0 ? "0.5"
                                        : "1");
  }
  CheckOptions options = GENERATE(CheckOptions{.finite = true}, CheckOptions{.contiguous = true},
                                  CheckOptions{.shape = "N", .only = {"*.x"}},
                                  CheckOptions{.dtype = "int64", .max = 30.0},
                                  CheckOptions{.finite = true, .exclude = {"*.y"}},
                                  CheckOptions{.max = 30.0, .only = {"3?.*", "7.x"}},
                                  CheckOptions{.shape = "1", .exclude = {"4.*"}});
  TemporaryFolder folder;
  const std::string spec = GENERATE(
      "", R"({"tensors": {"*.x": {"shape": "1", "max": 35}, "*.y": {"finite": true}}})",
      R"({"tensors": {"*.x": {"shape": "N"}, "2?.y": {"dtype": "int64"}}, "allow_extra": false})",
      R"({"tensors": {"4.x": {"min": 2}, "*7.x": {"max": 20}, "*.z": {}, "40.x": {}}})");
  if (!spec.empty()) {
    options.spec = folder.write("spec.json", spec);
  }
  CHECK(check(open_bytes("a.jsonl", text, {.item_form = ItemForm::Tabled}), options).text() ==
        check(open_bytes("a.jsonl", text), options).text());
}

}  // namespace tenspect::test
