#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "plan/python/syntax/source.hpp"
#include "support/files.hpp"
#include "support/syntax_dump.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

using syntax::Grammar;

/// Without places; or the error.
std::string tree_of(const std::string& text, Grammar grammar = Grammar::Pasted) {
  try {
    return dump_of(syntax::Source(text, "", grammar), false);
  } catch (const Error& error) {
    return error.what();
  }
}

/// Each statement of a paste, after its line's number.
std::string statements_in(const std::string& text) {
  const syntax::Source source(text, "", Grammar::Pasted);
  std::vector<std::string> statements;
  for (const syntax::Node& statement : source.statements()) {
    statements.push_back(std::to_string(statement.line) + " " +
                         source.one_line(statement.begin, statement.end));
  }
  return joined(statements, " | ");
}

std::string times_over(const std::string& part, std::size_t times) {
  return joined(std::vector<std::string>(times, part), "");
}

TEST_CASE("every rule of the grammar gives CPython's tree, lines and spans", "[plan][syntax]") {
  const Grammar grammar = GENERATE(Grammar::Module, Grammar::Pasted);
  const std::string line_end = GENERATE(as<std::string>{}, "\n", "\r\n", "\r");
  std::string text = line_end == "\n" ? "" : "\xef\xbb\xbf";
  for (const char letter : read_text(data_path("python/grammar.source"))) {
    text += letter == '\n' ? line_end : std::string(1, letter);
  }
  const auto ours = lines_of("# grammar.source\n" + dump_of(syntax::Source(text, "", grammar)));
  const auto recorded = lines_of(read_text(data_path("python/grammar.tree")));
  REQUIRE(ours.size() == recorded.size());
  for (std::size_t line = 0; line < ours.size(); ++line) {
    CHECK(ours[line] == recorded[line]);
  }
}

TEST_CASE("the parser agrees with each tree that dump_ast.py printed", "[.python-trees]") {
  const char* path = std::getenv("TENSPECT_PYTHON_TREES");
  REQUIRE(path != nullptr);
  std::ifstream trees(path);
  for (std::string heading; std::getline(trees, heading);) {
    std::string recorded;
    for (std::string line; trees.peek() == '(' && std::getline(trees, line);) {
      recorded += line + "\n";
    }
    INFO(heading);
    const syntax::Source source(read_text(heading.substr(2)), "", Grammar::Module);
    CHECK((dump_of(source) == recorded));
  }
}

TEST_CASE("a file may end without a newline, wherever it is", "[plan][syntax]") {
  for (const std::string text : {"def f():\n    return g()", "def f():\n    return 'a'",
                                 "class A:\n  def f():\n    x # c", "if a:\n  b\n  "}) {
    CHECK(tree_of(text, Grammar::Module) == tree_of(text + "\n", Grammar::Module));
    CHECK(tree_of(text, Grammar::Module).starts_with("("));
  }
}

TEST_CASE("bad syntax in a function matters only when its body is asked for", "[plan][syntax]") {
  const syntax::Source source("def f():\n    a b\nx = 1\n", "m.py", Grammar::Module);
  REQUIRE(source.statements().size() == 2);
  CHECK(error_of([&] { static_cast<void>(statements_of(source.statements()[0])); }) ==
        "m.py:2:7: syntax error: expected the end of the statement, but found 'b'");
  CHECK(error_of([] {
          const syntax::Source open("def f():\n    g(\nx = 1\n", "m.py", Grammar::Module);
        }) == "m.py:2:6: syntax error: this '(' is never closed");
}

TEST_CASE("bad syntax is refused at its place", "[plan][syntax]") {
  CHECK(tree_of(times_over("\\\"\"\"\n", 100'000)) == Containing{"line 1, column 1"});
  CHECK(tree_of("x.view(2 2)") == "column 10: syntax error: expected ',' or ')', but found '2'");
  CHECK(tree_of("\u00e9 = view(2, $)") == Containing{"column 13"});
  CHECK(tree_of("t()\nf('a -> a)") == Containing{"line 2, column 3: syntax error: this string"});
  CHECK(tree_of("view(2x3)") == Containing{"'2x3' is not a number"});
  CHECK(tree_of("f(a=1, 2)") == Containing{"a positional argument follows"});
  CHECK(tree_of("f(x) = 1") == Containing{"cannot assign to f(x)"});
  CHECK(tree_of("if a:\nb") == Containing{"expected an indented block"});
  CHECK(tree_of("a\nif b:\n    c\n  d") == Containing{"line 4, column 3"});
  CHECK(tree_of("f'{a'") == Containing{"never closed"});
  CHECK(tree_of("f'{a b}'") == Containing{"expected '}'"});
  CHECK(tree_of("'\\x1'") == Containing{"escape is malformed"});
  CHECK(tree_of(std::string("x\0 \0", 4)) == Containing{"UTF-8"});
  CHECK(tree_of(".t()", Grammar::Module) == Containing{"expected a value"});
}

TEST_CASE("deep code is refused by the limit's name", "[plan][syntax]") {
  for (const std::string part :
       {"(", "[", "-", "not ", "2**", "lambda: ", "1 if 0 else ", "if 1: ", "[a for a in "}) {
    CHECK(tree_of("x;" + times_over(part, 5000) + "1") == Containing{"limit on nesting"});
  }
  for (const std::string part : {"+1", ".t()", "[0]"}) {
    CHECK(tree_of("x" + times_over(part, 5000)) == Containing{"depth of an expression"});
  }
  CHECK(tree_of(times_over("f'{", 5000)) == Containing{"syntax error"});
  CHECK(tree_of("if a: b\n" + times_over("elif a: b\n", 300)).starts_with("(If"));
}

TEST_CASE("a session keeps its inputs, on their lines", "[plan][syntax]") {
  CHECK(statements_in(R"(Python 3.12.1 (main) on linux
Type "help", "copyright", "credits" or "license" for more information.
>>> x = f(1,
...       2)
>>> x
tensor([[0, 1],
        ...,
        [2, 3]])
>>> def g(a):
...     return a
...
>>> x.view(-1)
Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
RuntimeError: view size isn't compatible (at least one
>>>
>>> x.t())") == "3 x = f(1, 2) | 5 x | 9 def g(a): return a | 12 x.view(-1) | 17 x.t()");
  CHECK(statements_in(R"(In [9]: for i in a:
   ...:     b
   ...:

In [10]: %timeit x.t()
1.2 us per loop

In [11]: x = 1
         y = 2
Out[11]:
array([[1, 2],
           [3, 4]])
In [12]:
z = 3
w = 4)") == "1 for i in a: b | 5 x.t() | 8 x = 1 | 9 y = 2 | 14 z = 3 | 15 w = 4");
}

TEST_CASE("a traceback, prose and shell commands are left out, and counted", "[plan][syntax]") {
  const std::string traceback =
      "Traceback (most recent call last):\n  File \"a.py\", line 2, in <module>\n    x.view(6)\n"
      "    ^^^^^^^^^\nRuntimeError: view size is not compatible\n";
  CHECK(statements_in("x.view(6)\n$ python a.py\n" + traceback) == "1 x.view(6)");
  CHECK(statements_in(traceback + "\nx.view(6)") == "7 x.view(6)");
  CHECK(statements_in("x.view(6)\nRuntimeError: it's not (ever") == "1 x.view(6)");
  const std::string post =
      "It doesn't work:\n```python\n!pip install a\nx.t()\n```\nI ran\n```sh\npython a.py\n```\n"
      "```\ny = (1\n% 2)\n```\nWhy?";
  CHECK(statements_in(post) == "4 x.t() | 11 y = (1 % 2)");
  CHECK(syntax::Source(post, "", Grammar::Pasted).lines_left_out() == 5);
  CHECK(statements_in("x.t()\n```\n") == "1 x.t()");
  CHECK(statements_in("KeyError: int = 1\nx") == "1 KeyError: int = 1 | 2 x");
}

TEST_CASE("a paste may be indented, or have lost its first indentation", "[plan][syntax]") {
  const std::string plain = tree_of("if a:\n  b\nelse:\n  c\nd");
  CHECK(tree_of("    if a:\n        b\n    else:\n        c\n    d") == plain);
  CHECK(tree_of("if a:\n        b\n    else:\n        c\n    d") == plain);
  CHECK(tree_of("@a\n    def f():\n        b\n\n    def g(): c") ==
        tree_of("@a\ndef f(): b\ndef g(): c"));
  CHECK(tree_of("a = 1;; for i in b: c; d") == tree_of("a = 1\nfor i in b:\n  c\n  d"));
  CHECK(tree_of("x.t() \\\n  .a()\n  .b()") == tree_of("x.t().a().b()"));
  CHECK(tree_of("f(x,\u00a0\u201ca\u201d, \u22121, '\u2212')") ==
        tree_of("f(x, 'a', -1, '\\u2212')"));
}

TEST_CASE("a statement may start with a method or an index, or with a list", "[plan][syntax]") {
  for (const std::string text : {".t()", "y = .T", "[0]", "[n]", "a; [n, :]", "a; [None]",
                                 "[f(n)].t()", "[x.size(0) - 1]"}) {
    CHECK(tree_of(text) == Containing{"(Implicit)"});
  }
  for (const std::string text : {"[a, b] = c", "[t for t in a]", "[x.t(), y]", "a; [q, k]"}) {
    CHECK(tree_of(text) == tree_of(text, Grammar::Module));
  }
}

TEST_CASE("definitions are names with expressions or files", "[plan][syntax]") {
  CHECK(tree_of("a.b=f(1, 2), c = @d/1 'e.json;g=2", Grammar::Definitions) ==
        "(Assign (Name 'a.b') (Call (Name 'f') (Integer '1') (Integer '2')))\n"
        "(Assign (Name 'c') (Unary @ (String 'd/1 'e.json')))\n"
        "(Assign (Name 'g') (Integer '2'))\n");
  CHECK(tree_of("B=", Grammar::Definitions) == Containing{"column 3"});
}

}  // namespace
}  // namespace tenspect::test
