#include <algorithm>

#include "formats/numpy/npy_bytes.hpp"
#include "formats/opened_files.hpp"
#include "io/codecs/zip_reader.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/summary.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string npz_error_of(const std::vector<ZipItem>& items) {
  return refusal_of_bytes("a.npz", zip_bytes(items));
}

std::string npy_of_seven() { return npy_of("'u1'", "()", "\x07"); }

/// Saves a tensor under `name`, checks that it comes back so, and returns its name in the archive.
std::string member_name_for(const std::string& name) {
  TemporaryFolder folder;
  const std::string path = folder.save("a.npz", {{name, arange(DType::Int8, {2})}});
  CHECK(summary_of(open(path), name) == "int8 [2]: 0 1");
  return list_zip(memory_source(read_text(path))).archives.at(0).at(0).name;
}

TEST_CASE("a .npz file reads the same stored or deflated", "[numpy]") {
  const TensorFile file = open(data_path(GENERATE("numpy/stored.npz", "numpy/deflated.npz")));
  CHECK(file.files[0].format == "npz");
  CHECK(names_held_by(file) == "layer/weight step empty");
  CHECK(summary_of(file, "layer/weight") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(file, "step") == "int64 []: 7");
  CHECK(summary_of(file, "empty") == "bool [0, 3]:");
}

TEST_CASE("a .npz file may hold no arrays", "[numpy]") {
  CHECK(open(data_path("numpy/no_arrays.npz")).tensors.empty());
}

TEST_CASE("a .npz file is told by its content, under any name and from a pipe", "[numpy]") {
  CHECK(open_bytes("a.pt", read_text(data_path("numpy/stored.npz"))).files[0].format == "npz");
  const Outcome outcome =
      run_shell("tenspect diff <(cat data/numpy/stored.npz) - < data/numpy/deflated.npz --json");
  CHECK(outcome.exit_code == 0);
  CHECK(json_size_at(outcome.out, "/tensors") == 3);
}

TEST_CASE("arrays that are not numbers are listed with a reason, and the rest read", "[numpy]") {
  const TensorFile file = open(data_path("numpy/undecodable.npz"));
  CHECK(summary_of(file, "values") == "float32 [2, 3]: 0 1 2 3 4 5");
  CHECK(summary_of(file, "words") == Containing{"string [2]: strings"});
  CHECK(summary_of(file, "objects") == Containing{"object [2]: an object array"});
  CHECK(summary_of(file, "dates") == Containing{"datetime64[D] [1]: dates"});
  CHECK(summary_of(file, "long_double") == Containing{"float128 [1]: long double"});
  CHECK(summary_of(file, "float8") == Containing{"void8 [2]: type V1"});

  CHECK(run_tenspect({"inspect", file.path, "--stats"}).exit_code == 0);
  const Outcome check = run_tenspect({"check", file.path + "::words", "--finite"});
  CHECK(check.exit_code == 2);
  CHECK(check.err == Containing{"strings have no numeric values"});
}

TEST_CASE("the fields of a structured member are named after it", "[numpy]") {
  const std::string records = read_text(data_path("numpy/records.npy"));
  const TensorFile file = open_bytes("a.npz", zip_bytes({{"r.npy", records, ZipMethod::Deflated}}));
  CHECK(summary_of(file, "r.inner.n") == "int16 [2]: -1 -2");
  CHECK(summary_of(file, "r.id") == "uint8 [2]: 1 2");
}

TEST_CASE("members that are not arrays are skipped, and judged by their content", "[numpy]") {
  const TensorFile file =
      open_bytes("a.zip", zip_bytes({{"notes.txt", "trained for 3 days"},
                                     {"bare", npy_of_seven()},
                                     {"__MACOSX/._a.npy", std::string(9, '\0')},
                                     {"inner.npz", zip_bytes({{"b.npy", npy_of_seven()}})},
                                     {"losses.csv", "loss\n0.5\nnan\n"},
                                     {"a.npy", npy_of_seven() + npy_of_seven()}}));
  CHECK(names_held_by(file) == "bare a");
  CHECK(skipped_in(file) == "notes.txt:other __MACOSX/._a:other inner.npz losses.csv a");
}

TEST_CASE("a member of an unknown dtype does not hide its neighbours", "[numpy]") {
  const TensorFile file = open_bytes("a.npz", zip_bytes({{"z.npy", npy_of("'<c4'", "(1,)", "abcd")},
                                                         {"q.npy", npy_of("'posit8'", "()", "a")},
                                                         {"a.npy", npy_of_seven()}}));
  CHECK(summary_of(file, "a") == "uint8 []: 7");
  CHECK(summary_of(file, "z") == Containing{"complex32 [1]: type c4"});
  CHECK(skipped_in(file) == "q");
}

TEST_CASE("a second np.savez into one file is read too", "[numpy]") {
  const std::string bytes = zip_bytes({{"a.npy", npy_of_seven()}});
  CHECK(names_held_by(open_bytes("a.npz", bytes + bytes)) == "a part2.a");
}

TEST_CASE("a large deflated array in Fortran order is read in row-major order", "[numpy]") {
  TemporaryFolder folder;
  const Tensor tensor = arange(DType::Int32, {300, 700});
  std::string bytes = read_text(folder.save("a.npy", tensor));
  bytes.replace(bytes.find("False"), 5, "True ").replace(bytes.find("300, 700"), 8, "700, 300");
  const TensorFile file = open_bytes("a.npz", zip_bytes({{"a.npy", bytes, ZipMethod::Deflated}}));
  CHECK((doubles_of(named(file.tensors, "a")) ==
         doubles_of(tensor.with_layout(tensor.layout().transposed(0, 1)))));
}

TEST_CASE("a written .npz file holds what np.savez stores", "[numpy]") {
  const TemporaryFolder folder;
  const std::string sample = data_path("numpy/stored.npz");
  save(folder.path("a.npz"), open(sample).tensors);
  const auto written = list_zip(memory_source(read_text(folder.path("a.npz")))).archives.at(0);
  const auto expected = list_zip(memory_source(read_text(sample))).archives.at(0);
  REQUIRE(written.size() == expected.size());
  for (std::size_t i = 0; i < written.size(); ++i) {
    CHECK(written[i].name == expected[i].name);
    CHECK(written[i].size_bytes == expected[i].size_bytes);
    CHECK(written[i].crc == expected[i].crc);
  }
}

TEST_CASE("odd names stay as they are in a written .npz file", "[numpy]") {
  const std::string name = GENERATE("a/b", "quote\"'", "line\nbreak", "\x1b[31m", "名前", "50%2F",
                                    "a..b", "a.npy", "ends/", "__MACOSX/a");
  CHECK(member_name_for(name) == name + ".npy");
}

TEST_CASE("names that unzipping would take for a way out of the folder are encoded", "[numpy]") {
  CHECK(member_name_for("../a") == "..%2Fa.npy");
  CHECK(member_name_for("a\\..\\..\\b") == "a%5C..%5C..%5Cb.npy");
  CHECK(member_name_for("/a/50%") == "%2Fa%2F50%25.npy");
  CHECK(member_name_for("C:/a") == "C%3A%2Fa.npy");
}

TEST_CASE("names that a zip file cannot hold are encoded", "[numpy]") {
  CHECK(member_name_for(std::string("a\0b", 3)) == "a%00b.npy");
  CHECK(member_name_for("a\xff") == "a%FF.npy");
}

TEST_CASE("a name that another would be encoded as is refused", "[numpy]") {
  TemporaryFolder folder;
  const Tensor tensor = arange(DType::Int8, {1});
  CHECK(error_of([&] {
          folder.save("a.npz", {{"/a", tensor}, {"%2Fa", tensor}});
        }) == Containing{"two tensors would be saved as '%2Fa'"});
  CHECK(folder.names().empty());
}

TEST_CASE("a name too long for a zip file is refused", "[numpy]") {
  TemporaryFolder folder;
  CHECK(error_of([&] {
          folder.save("a.npz", {{std::string(65'532, 'a'), arange(DType::Int8, {1})}});
        }) == Containing{"limit on zip member name"});
}

TEST_CASE("a .npz file that is not a zip file is refused", "[numpy]") {
  CHECK(refusal_of_bytes("a.npz", std::string(64, '\x7f')) == Containing{"not a .npz file"});
}

TEST_CASE("a zip file of other things says what it holds", "[numpy]") {
  CHECK(npz_error_of({{"xl/workbook.xml", "<x/>"}}) ==
        Containing{"only files such as 'xl/workbook.xml'"});
}

TEST_CASE("a .npz member that is cut off is named", "[numpy]") {
  CHECK(npz_error_of({{"ok.npy", npy_of_seven()}, {"w.npy", npy_of("'u1'", "(9,)", "abc")}}) ==
        Containing{"a.npz: w: the file is cut off"});
}

TEST_CASE(".npz members with one key are read as np.load reads them", "[numpy]") {
  const std::string eight = npy_of("'u1'", "()", "\x08");
  const TensorFile appended =
      open_bytes("a.npz", zip_bytes({{"a.npy", npy_of_seven()}, {"a.npy", eight}}));
  CHECK(summary_of(appended, "a") == "uint8 []: 8");
  CHECK(skipped_in(appended) == "a:other");

  const TensorFile both = open_bytes("a.npz", zip_bytes({{"a.npy", npy_of_seven()}, {"a", eight}}));
  CHECK(summary_of(both, "a") == "uint8 []: 8");
  CHECK(summary_of(both, "a.npy") == "uint8 []: 7");
}

TEST_CASE("names that np.load would take for one are not written", "[numpy]") {
  TemporaryFolder folder;
  const Tensor tensor = arange(DType::Int8, {1});
  CHECK(error_of([&] {
          folder.save("a.npz", {{"a.npy", tensor}, {"a", tensor}});
        }) == Containing{"names that np.load takes for one"});
}

TEST_CASE("a damaged member is listed, and fails in every command that reads it", "[numpy]") {
  const auto method = GENERATE(ZipMethod::Stored, ZipMethod::Deflated);
  std::string bytes =
      zip_bytes({{"w.npy", npy_of("'u1'", "(999,)", std::string(999, 'x')), method}});
  ++bytes[bytes.find("PK\x01\x02") + 16];
  TemporaryFolder folder;
  const std::string path = folder.write("a.npz", bytes);
  CHECK(names_held_by(open(path)) == "w");
  for (const Outcome& outcome :
       {run_tenspect({"check", path, "--max", "200"}), run_tenspect({"inspect", path, "--stats"}),
        run_tenspect({"diff", path, folder.write("b.npz", bytes)}),
        run_tenspect({"convert", path, "-o", folder.path("c.npy")})}) {
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{"w: the zip file is damaged: a member has CRC"});
  }
  CHECK(folder.names() == std::vector<std::string>{"a.npz", "b.npz"});
}

TEST_CASE("a small .npz file may not inflate to many headers", "[numpy]") {
  const std::string padded = npy_of("'u1'" + std::string(600'000, ' '), "(0,)");
  CHECK(npz_error_of(
            {{"a.npy", padded, ZipMethod::Deflated}, {"b.npy", padded, ZipMethod::Deflated}}) ==
        Containing{"limit on bytes of headers"});
}

}  // namespace
}  // namespace tenspect::test
