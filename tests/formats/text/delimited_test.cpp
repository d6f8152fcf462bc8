#include <fmt/format.h>

#include <string>

#include "formats/opened_files.hpp"
#include "formats/text/reading.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr const char* kSampleTable = "float64 [2, 3] 1.5 -2.25 3000.125 4.0 0.001 6.75";

std::string table_of(const std::string& text) { return reading_of("t.csv", text); }
std::string table_notes(const std::string& text) { return notes_on(open_bytes("t.csv", text)); }
std::string table_unread(const std::string& text) { return besides_tensors("t.csv", text); }

}  // namespace

TEST_CASE("tables that NumPy, pandas and a spreadsheet wrote read the same", "[text]") {
  for (const std::string name :
       {"savetxt.txt", "savetxt_header.csv", "pandas.csv", "pandas_named.tsv", "spreadsheet.csv"}) {
    INFO(name);
    const TensorFile file = open(data_path("text/" + name));
    CHECK(described(file) == name.substr(0, name.find('.')) + " " + kSampleTable);
    CHECK(file.files[0].format == "text");
  }
  CHECK(described(open(data_path("text/pandas_missing.csv"))) ==
        "pandas_missing float64 [2, 3] 1.5 nan 3000.125 4.0 0.001 6.75");
  CHECK(described(open(data_path("text/savetxt_complex.txt"))) ==
        "savetxt_complex complex128 [2] 1.0+2.0j -0.5-1.0j");
}

TEST_CASE("a table reads the same however it was saved", "[text]") {
  for (const char* text : {
           "1.5,-2.25,3000.125\n4,0.001,6.75",
           "\357\273\2771.5,-2.25,3000.125\r\n4,0.001,6.75\r\n",
           "1.5,-2.25,3000.125\r4,0.001,6.75\r\x1a",
           "\n\n1.5, -2.25, 3000.125\n  \n,,\n4 , 1E-3 , +6.75\n\n",
           "1.5,-2.25,3000.125,\n4,.001,6.75,\n,,,\n",
           ",1.5,-2.25,3000.125\n,4.,0.001,6.75\n",
           "\"1.5\",\"-2.25\",\"3000.125\"\n\"4\",\"0.001\",\"6.75\"\n",
           "\"1,5\",\"-2,25\",\"3000,125\"\n4,\"0,001\",\"6,75\"\n",
           "1,5;-2,25;3000,125\n4;0,001;6,75\n",
           "1,5\t-2,25\t3000,125\n4\t0,001\t6,75\n",
           "sep=|\n1.5|-2.25|3000.125\n4|0.001|6.75\n",
           "  1.5   -2.25\t3000.125\n  4     0.001\t6.75\n",
           "Run 3\nExported,2024-01-05\n\na,b,c\n(m),(m),(kg)\n1.5,-2.25,3000.125\n4,0.001,6.75\n",
           "gr\366\337e,\"two\nlines\",\"a \"\"b\"\"\"\n1.5,-2.25,3000.125\n4,0.001,6.75\n",
           ",a,b,c\nann,1.5,-2.25,3000.125\nbob,4,0.001,6.75\n",
           "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2.25 3000.125\n\"2\" 4 0.001 6.75\n",
       }) {
    INFO(text);
    CHECK(table_of(text) == std::string("t ") + kSampleTable);
    CHECK(reading_of("t", text) == std::string("t ") + kSampleTable);
  }
}

TEST_CASE("one row or one column of text is a vector", "[text]") {
  CHECK(table_of("1,2,3\n") == "t int64 [3] 1 2 3");
  CHECK(table_of("1\n2\n3\n") == "t int64 [3] 1 2 3");
  CHECK(table_of("loss\n0.5\n\"\"\n") == "t float64 [2] 0.5 nan");
}

TEST_CASE("a table takes the narrowest dtype that holds it exactly", "[text]") {
  CHECK(table_of("True,FALSE\n") == "t bool [2] True False");
  CHECK(table_of("true,2\n") == "t int64 [2] 1 2");
  CHECK(table_of("9223372036854775807,-9223372036854775808\n") ==
        "t int64 [2] 9223372036854775807 -9223372036854775808");
  CHECK(table_of("18446744073709551615,1\n") == "t uint64 [2] 18446744073709551615 1");
  CHECK(table_of("nan,Inf,-inf,#N/A,1\n") == "t float64 [5] nan inf -inf nan 1.0");
  CHECK(table_of("18446744073709551615,-1\n") == Containing{"fit neither int64 nor uint64"});
  CHECK(table_of("1,1e400\n") == Containing{"line 1, column 2: 1e400 is too large"});
  CHECK(table_notes("9007199254740993,0.5\n") == Containing{"9007199254740993 on line 1"});
}

TEST_CASE("whatever is skipped or filled in gets a note", "[text]") {
  CHECK(table_notes("\n1,2\n3,4\n\n").empty());
  CHECK(table_notes("a,b\n1,2\n") == Containing{"skipped 1 line of header or title"});
  CHECK(table_notes("a,b\n,\n1,2\n") == Containing{"1 empty row, the first on line 2"});
  CHECK(table_notes("1,2,\n3,4,\n") == Containing{"skipped 1 empty column on the right"});
  CHECK(table_notes(",a\n0,7\n") == Containing{"skipped column 1 as row labels"});
  CHECK(table_notes("1,2\n3,\n") == Containing{"1 empty or missing cell as NaN"});
  CHECK(table_notes("1,5;2\n") == Containing{"read commas as decimal marks"});
  CHECK(table_notes("0,1\n5,6\n") == Containing{"also the header that pandas gives"});
}

TEST_CASE("a cell that is not a number is named", "[text]") {
  CHECK(table_of("a,b\n1,2\n3,x\n") == Containing{"line 3, column 2 (b): \"x\" is not a number"});
  CHECK(table_of("x,2\n3,4\n") == Containing{"line 1, column 1: \"x\" is not a number"});
  CHECK(table_of("1,2\nTotal,3\n") == Containing{"\"Total\" is not a number"});
  CHECK(table_of("12%\n13\n") == Containing{"\"12%\" is not a number"});
  CHECK(table_of("1 234,5;2\n") == Containing{"no thousands separator"});
  CHECK(table_of("a,b\n") == Containing{"holds no row of numbers"});
}

TEST_CASE("rows of different lengths are refused", "[text]") {
  CHECK(table_of("1 2 3\n4 5\n") == Containing{"line 2 has 2 cells, but line 1 has 3"});
  CHECK(table_of("1 2\n4 5 6\n") == Containing{"line 2 has 3 cells, but line 1 has 2"});
  CHECK(table_of("a,b\n1,5,2,5\n") == Containing{"has 2 names, but line 2 has 4 cells"});
}

TEST_CASE("a table with two readings is refused, and the advice settles it", "[text]") {
  CHECK(table_of("\"1,234\"\n\"2,345\"\n") == Containing{"decimal mark or separate thousands"});
  CHECK(table_of("1.000;2,5\n") == Containing{"a comma or a point separates thousands"});
  CHECK(table_of("1 234\t2 345\n") == Containing{"\"1 234\" could be one number or two"});
  CHECK(table_of("loss\n1,5\n2,25\n") == Containing{"could be one number under the header"});

  CHECK(table_of("1,5\n2,05\n") == Containing{"line 2: \"2,05\" could be one number or two"});
  CHECK(table_of("sep=;\n1,5\n2,05\n") == "t float64 [2] 1.5 2.05");
  CHECK(table_of("sep=,\n1,5\n2,05\n") == "t int64 [2, 2] 1 5 2 5");
  CHECK(table_of("001,050\n002,060\n") == "t int64 [2, 2] 1 50 2 60");

  CHECK(table_of("0,1\n2.5,3.0\n") == Containing{"could be the header that pandas gives"});
  CHECK(table_of("0\n2.5\n3.0\n") == Containing{"could be the header that pandas gives"});
  CHECK(table_of("0\n2.5\n3\n") == "t float64 [3] 0.0 2.5 3.0");
  CHECK(table_of("#0,1\n2.5,3.0\n") == "t float64 [2] 2.5 3.0");
  CHECK(table_of("0.0,1\n2.5,3.0\n") == "t float64 [2, 2] 0.0 1.0 2.5 3.0");
}

TEST_CASE("content decides between JSON and a table", "[text]") {
  CHECK(reading_of("t.txt", "[1,2,3,4,5,6]\n") == "t int64 [6] 1 2 3 4 5 6");
  CHECK(table_of("[0],[1]\n5,6\n7,8\n") == "t int64 [2, 2] 5 6 7 8");
}

TEST_CASE("UTF-16 is read by its byte-order mark, and named without one", "[text]") {
  const std::string little{'1', '\0', '\t', '\0', '2', '\0'};
  const std::string big{'\0', '[', '\0', '7', '\0', ']'};
  CHECK(reading_of("t.txt", "\xff\xfe" + little) == "t int64 [2] 1 2");
  CHECK(reading_of("t.json", "\xfe\xff" + big) == "t int64 [1] 7");
  CHECK(reading_of("t.csv", "\xff\xfe" + little + "3") == Containing{"is not at byte 8"});
  CHECK(reading_of("t.csv", little) == Containing{"UTF-16 without a byte-order mark"});
}

TEST_CASE("empty cells between tabs are not taken for padding", "[text]") {
  CHECK(table_of("a\tb\n1.5\t\n\t2.5\n") == Containing{"[2, 2] 1.5 nan nan 2.5"});
  CHECK(table_of("1\t\n\t3\n") == Containing{"[2, 2] 1.0 nan nan 3.0"});
  CHECK(reading_of("t.tsv", "\t1,5\n\t2,25\n") == Containing{"[2] 1.5 2.25"});
  CHECK(reading_of("t.tsv", "1,\t5\n2,\t25\n") == Containing{"[2, 2] 1 5 2 25"});
}

TEST_CASE("a first row of values that are no numbers is not skipped as a header", "[text]") {
  for (const char* text : {"a,b\n****,****\n1,2\n", "loss\nabout 0.5\n1.5\n", "loss\n-\n1.5\n",
                           "loss\ntensor(nan)\n1.5\n", "x\ty\nabout 1.5\t2\n3\t4\n",
                           "loss\n\u00a01.5\n2.5\n", "a,b\n########,3\n2.5,3\n"}) {
    INFO(text);
    CHECK(table_of(text) == Containing{"line 2, column 1"});
  }
  CHECK(table_of("######\n1,2\n####,,\n3,4\n") == Containing{"[2, 2] 1 2 3 4"});
}

TEST_CASE("a row past the limit on cells is refused", "[text]") {
  CHECK(table_of(std::string(4'000'000, ',') + "1\n") == Containing{"limit on cells in a row"});
}

TEST_CASE("every library's NaN is a value, in the first row too", "[text]") {
  for (const std::string nan :
       {"-nan(ind)", "nan(snan)", "NaNQ", "1.#QNAN0", "-1.#IND00e+000", "1.#J", ".nan", "#NUM!",
        "#DIV/0!", "#WERT!", "#NA", "Err:502", "<NA>"}) {
    INFO(nan);
    CHECK(table_of(fmt::format("{0},{0}\n7.5,8.5\n", nan)) == "t float64 [2, 2] nan nan 7.5 8.5");
    CHECK(table_of("loss\n" + nan + "\n7.5\n") == "t float64 [2] nan 7.5");
  }
  CHECK(table_of("1.#INF00;-Infinity;-\u221e\n") == "t float64 [3] inf -inf -inf");
}

TEST_CASE("a row of bare separators is NaN, or is skipped as numbers", "[text]") {
  for (const char* text :
       {"0.5,1.0\n,\n2.0,3.0\n", "0.5\t1.0\n\t\n2.0\t3.0\n", "0.5 1.0\n \n2.0 3.0\n"}) {
    INFO(text);
    CHECK(table_of(text) == "t float64 [3, 2] 0.5 1.0 nan nan 2.0 3.0");
  }
  for (const char* text :
       {"0.5,1\n,\n2,3\n", "0.5,1.0\n,\n", "a,b\n,\n0.5,1.0\n", "0.5\n\n1.5\n", ",0.5\n,1.5\n"}) {
    INFO(text);
    CHECK(table_unread(text) == Containing{"may stand for NaN"});
  }
  // pandas would have written 1.0.
  CHECK(table_unread("0.5,1\n,\n,\n").empty());
  CHECK(table_unread("0.5,1.0\n\n2.0,3.0\n\n").empty());
}

TEST_CASE("columns of text are skipped, and hide no numbers", "[text]") {
  for (const char* text :
       {"name,a,b\nann,1.5,\nbob,2.5,3.5\n",
        "a;who;b;day;at\n1,5;ann;;2024-01-05;9:30\n2,5;bob;3,5;2024-01-06;9:45\n",
        "Run,3,\n\nfile,a,b\n001.png,1.5,NA\n002.png,2.5,3.5\n", "1.5,,cat\n2.5,3.5,dog\n"}) {
    INFO(text);
    CHECK(table_of(text) == "t float64 [2, 2] 1.5 nan 2.5 3.5");
    CHECK(table_unread(text).empty());
  }
  CHECK(table_of("a,b\n1.5,missing\n") == "t float64 [2] 1.5 nan");
  CHECK(table_of("name,a\nann,\nbob,2.5\n") == "t float64 [2] nan 2.5");
  CHECK(table_unread("a,b\n1,x\n2,y\n3,4\n") == Containing{"holds text and 1 number"});
  CHECK(table_of("a,b\n1,\"[1, 2]\"\n2,\"[3, 4]\"\n") == Containing{"is not a number"});
  CHECK(table_of("land,2020,2021\nfr,7,5\n") == Containing{"could be a header or values"});
}

TEST_CASE("a spreadsheet's digit groups are read where they have one meaning", "[text]") {
  for (const char* text : {"\"-1,234.5\",7\n", "-1.234,5;7\n", "-1\u00a0234,5\t7\n", "-1'234.5;7\n",
                           "\u22121234.5,7\n"}) {
    INFO(text);
    CHECK(table_of(text) == "t float64 [2] -1234.5 7.0");
  }
  CHECK(table_of("1'000'000;\u22127\n") == "t int64 [2] 1000000 -7");
  CHECK(table_of("1,234.5;1,200\n") == Containing{"one decimal mark"});
  CHECK(table_of("1.234,5;\u22121.200\n") == Containing{"one decimal mark"});
  CHECK(table_of("-1,234.567;7\n") == "t float64 [2] -1234.567 7.0");
  CHECK(table_of("12,34.5;7\n") == Containing{"is not a number"});
  CHECK(table_of("7\t1.200\n8\t9\n") == Containing{"decimal mark or separate thousands"});
  CHECK(table_of("7\t1.200\n8\t9.500\n") == "t float64 [2, 2] 7.0 1.2 8.0 9.5");
}

TEST_CASE("what pandas, R and NumPy put around a table is not read as values", "[text]") {
  for (const char* text :
       {"0,1,2\n0.5,1.0,2.0\n3.0,4.0,5.0\n", " a b c\n0 0.5 1.0 2.0\n1 3.0 4.0 5.0\n",
        "0.5 1 2 # 7\n3 4 5\n", "on,a,b,c\n5 Jan 2024,0.5,1,2\n06-Feb-24,3,4,5\n"}) {
    INFO(text);
    CHECK(table_of(text) == "t float64 [2, 3] 0.5 1.0 2.0 3.0 4.0 5.0");
  }
  CHECK(table_of("a,b,c\n0,1,2\n0.5,1.5,2.5\n") == Containing{"[2, 3]"});
  CHECK(table_of(",a,b\n0,,\n1,0.5,1.5\n") == "t float64 [2, 2] nan nan 0.5 1.5");
  CHECK(table_of("1-2i,3+4i\n") == table_of("1-2j,3+4j\n"));
  CHECK(table_unread("a b c\n 0.5 1.5\n 2.5 3.5\n") == Containing{"may stand for NaN"});
  CHECK(table_of("who,n\nann,1\nbob,2\nTotal,3\n") == Containing{"row of totals"});
  CHECK(table_of("a,b\n1,0x1.8p+1\n2,0x1p+0\n") == Containing{"is not a number"});
}

TEST_CASE("a column's name settles whether it is text", "[text]") {
  for (const char* text : {"id,x\n9e12,1.5\n3f2a,2.5\n", "Book title,x\n1984,1.5\nEmma,2.5\n",
                           "x,comment\n1.5,\n2.5,\n"}) {
    INFO(text);
    CHECK(table_of(text) == "t float64 [2] 1.5 2.5");
    CHECK(table_unread(text).empty());
  }
  CHECK(table_of("id,x\n7,1.5\n,2.5\n") == "t float64 [2, 2] 7.0 1.5 nan 2.5");
  CHECK(table_of("id\n7\n8\nx\n") == Containing{"is not a number"});
}

TEST_CASE("a last separator is checked as NaN where pandas may have written it", "[text]") {
  CHECK(table_unread("0.5,1.0,\n2.5,3.5,\n") == "empty_column = nan");
  CHECK(table_unread("0\t0.5\t\n1\t2.5\t\n") == "empty_column = nan");
  CHECK(table_of("0.5,1.0,\n2.5,3.5,\n") == "t float64 [2, 2] 0.5 1.0 2.5 3.5");
  for (const char* text : {"0.500,1.000,\n", "1,2,\n", "0.5,1,\n", "a,b,\n0.5,1.5,\n"}) {
    INFO(text);
    CHECK(table_unread(text).empty());
  }
}

TEST_CASE("a column of NaN that pandas wrote between blanks is not passed over", "[text]") {
  for (const char* text : {"0.5 1.0 \n2.5 3.5 \n", " 0.5 1.0\n 2.5 3.5\n", "0.5 \n2.5 \n",
                           "0 0.5  1.5\n1 2.5  3.5\n"}) {
    INFO(text);
    CHECK(table_unread(text) == "empty_column = nan");
  }
  CHECK(table_unread(" a b\n0 0.5 \n1 2.5 \n") == Containing{"may stand for NaN"});
  // As printf and std::cout write rows, and aligned columns.
  for (const char* text : {"0.500 1.000 \n", "1 2 \n", "0.123457 1.5 \n", " 0.5 1.5\n-2.5 3.5\n",
                           "0.5  1.5  2.5\n", "a b \n0.5 1.5 \n"}) {
    INFO(text);
    CHECK(table_unread(text).empty());
  }
}

TEST_CASE("a title that may hold values is skipped as numbers", "[text]") {
  CHECK(table_unread("loss,nan\n1,2,3\n4,5,6\n") == Containing{"may hold values"});
  CHECK(table_unread("bias,0.5,1.5\n1,2,3,4\n") == Containing{"may hold values"});
  CHECK(table_unread("Run 3\nExported,2024-01-05\na,b,c\n1,2,3\n").empty());
  CHECK(table_of("Report\n\"\"\nloss\n0.5\n") == "t float64 [1] 0.5");
  CHECK(table_of("Report\n\"\"\n7\n8\n") == "t int64 [2] 7 8");
  CHECK(table_unread("Report\n\"\"\n7\n8\n") == Containing{"may hold values"});
  CHECK(table_of("loss\n\"\"\n0.5\n") == "t float64 [2] nan 0.5");
  CHECK(table_unread("a,b\nNA,failed\n1,2\n") == Containing{"may hold values"});
  CHECK(table_of("7;5.000\n8;9\n") == Containing{"decimal mark or separate thousands"});
}

}  // namespace tenspect::test
