"""Print CPython's tree of each file named, in the form of tests/support/syntax_dump.hpp.

With Python 3.12: python dump_ast.py grammar.source > grammar.tree

To compare the parser on any other files:

    find FOLDER -name '*.py' | xargs python dump_ast.py > trees
    TENSPECT_PYTHON_TREES=trees tenspect_tests '[.python-trees]'
"""

import ast
import itertools
import struct
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

OPERATORS = {
    "Add": "+", "Sub": "-", "Mult": "*", "MatMult": "@", "Div": "/", "FloorDiv": "//", "Mod": "%",
    "Pow": "**", "LShift": "<<", "RShift": ">>", "BitOr": "|", "BitXor": "^", "BitAnd": "&",
    "UAdd": "+", "USub": "-", "Invert": "~", "Not": "not", "And": "and", "Or": "or", "Eq": "==",
    "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Is": "is", "IsNot": "is not",
    "In": "in", "NotIn": "not in",
}  # fmt: skip

# Our kind, the field that is its text, and the fields that are its children. A list is a group,
# unless a star spreads it.
PLAIN = {
    "Name": "Name id", "Tuple": "Tuple - *elts", "List": "List - *elts", "Set": "Set - *elts",
    "Starred": "Starred - value", "Attribute": "Attribute attr value",
    "Subscript": "Subscript - value slice", "Slice": "Slice - lower upper step",
    "keyword": "Keyword arg value", "UnaryOp": "Unary - operand", "BinOp": "Binary - left right",
    "BoolOp": "Boolean - *values", "IfExp": "Conditional - test body orelse",
    "NamedExpr": "Walrus - target value", "Lambda": "Lambda - args body",
    "ListComp": "ListComprehension - elt *generators",
    "SetComp": "SetComprehension - elt *generators", "GeneratorExp": "Generator - elt *generators",
    "DictComp": "DictComprehension - key value *generators",
    "comprehension": "ForClause - target iter *ifs", "Await": "Await - value",
    "Yield": "Yield - value", "YieldFrom": "YieldFrom - value", "Expr": "Expression - value",
    "Assign": "Assign - *targets value", "AugAssign": "AugAssign - target value",
    "AnnAssign": "AnnAssign - target annotation value", "Return": "Return - value",
    "Delete": "Delete - *targets", "Pass": "Pass -", "Break": "Break -", "Continue": "Continue -",
    "Raise": "Raise - exc cause", "Assert": "Assert - test msg", "Global": "Global - *names",
    "Nonlocal": "Nonlocal - *names", "Import": "Import - *names", "alias": "Alias name asname",
    "If": "If - test body orelse", "While": "While - test body orelse",
    "For": "For - target iter body orelse", "With": "With - items body",
    "withitem": "WithItem - context_expr optional_vars",
    "Try": "Try - body handlers orelse finalbody", "ExceptHandler": "Handler name type body",
    "FunctionDef": "Function name decorator_list args returns type_params body",
    "TypeAlias": "TypeAlias - name type_params value", "TypeVar": "TypeParameter name bound",
    "TypeVarTuple": "TypeParameter name bound", "ParamSpec": "TypeParameter name bound",
    "Match": "Match - subject *cases", "match_case": "Case - pattern guard body",
    "MatchValue": "MatchValue - value", "MatchSequence": "MatchSequence - *patterns",
    "MatchStar": "MatchStar name", "MatchAs": "MatchAs name pattern",
    "MatchOr": "MatchOr - *patterns",
}  # fmt: skip
FLAGS = {"TryStar": "*", "TypeVarTuple": "*", "ParamSpec": "**"}


def form(head: str, op: str = "", text: str | bytes = "", children: Iterable[str] = ()) -> str:
    raw = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    shown = "".join(chr(b) if 32 <= b < 127 and b != 92 else f"\\{b:02x}" for b in raw)
    quoted = shown and f"'{shown}'"
    return f"({' '.join(filter(None, [head, op, quoted, *children]))})"


def constant(value: object, place: str) -> str:
    if value is None or value is ... or isinstance(value, bool):
        return form(f"{value}{place}")
    if isinstance(value, int):
        return form(f"Integer{place}", text=str(value) if value < 2**63 else "big")
    if isinstance(value, float):
        return form(f"Float{place}", text=struct.pack(">d", value).hex())
    if isinstance(value, complex):
        return form(f"Imaginary{place}", text=struct.pack(">d", value.imag).hex())
    assert isinstance(value, str | bytes)
    return form(f"{'String' if isinstance(value, str) else 'Bytes'}{place}", text=value)


def line_of(node: Any) -> int:
    named = node.func if isinstance(node, ast.Call) else node
    return int((named.end_lineno or 0) if isinstance(named, ast.Attribute) else node.lineno)


class Dumper:
    def __init__(self, source: str) -> None:
        sizes = (len(line) + 1 for line in source.encode().split(b"\n"))
        self.starts = [0, 0, *itertools.accumulate(sizes)]

    def place(self, node: Any) -> str:
        if not hasattr(node, "lineno") or isinstance(node, ast.GeneratorExp):
            return ""
        begin = self.starts[node.lineno] + node.col_offset
        return f"@{line_of(node)}:{begin}-{self.starts[node.end_lineno] + node.end_col_offset}"

    def arguments(self, values: list[ast.expr], keywords: list[ast.keyword]) -> list[Any]:
        written: list[Any] = [*values, *keywords]
        return sorted(written, key=lambda each: (each.lineno, each.col_offset))

    def parameters(self, node: ast.arguments) -> str:
        positional = [("/", each) for each in node.posonlyargs] + [("", each) for each in node.args]
        defaults = [None] * (len(positional) - len(node.defaults)) + node.defaults
        rows: list[Any] = list(zip(positional, defaults, strict=True))
        rows += [(("*", node.vararg), None)] if node.vararg else []
        rows += zip([("keyword", each) for each in node.kwonlyargs], node.kw_defaults, strict=True)
        rows += [(("**", node.kwarg), None)] if node.kwarg else []
        parts = [
            form("Parameter", op, each.arg, [self.dump(default), self.dump(each.annotation)])
            for (op, each), default in rows
        ]
        return f"[{' '.join(parts)}]"

    def formatted(self, node: Any, place: str = "") -> str:
        parts = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = self.formatted(part.format_spec) if part.format_spec else "_"
                conversion = chr(part.conversion) if part.conversion > 0 else ""
                parts.append(form("Formatted", "", conversion, [self.dump(part.value), spec]))
            elif part.value:
                parts.append(constant(part.value, ""))
        return form(f"FString{place}", children=parts)

    def special(self, node: Any, place: str) -> str | None:
        def of(kind: str, children: Iterable[Any], text: str = "") -> str:
            return form(kind + place, "", text, map(self.dump, children))

        match node:
            case ast.Constant():
                return constant(node.value, place)
            case ast.MatchSingleton():
                return form(f"MatchValue{place}", children=[constant(node.value, place)])
            case ast.JoinedStr():
                return self.formatted(node, place)
            case ast.arguments():
                return self.parameters(node)
            case ast.Dict():
                return of("Dict", itertools.chain(*zip(node.keys, node.values, strict=True)))
            case ast.MatchMapping():
                pairs = itertools.chain(*zip(node.keys, node.patterns, strict=True))
                return of("MatchMapping", pairs, node.rest or "")
            case ast.Call():
                return of("Call", [node.func, *self.arguments(node.args, node.keywords)])
            case ast.ImportFrom():
                return of("ImportFrom", node.names, "." * node.level + (node.module or ""))
            case ast.ClassDef():
                bases = self.arguments(node.bases, node.keywords)
                parts = [node.decorator_list, bases, vars(node)["type_params"], node.body]
                return of("Class", parts, node.name)
            case ast.Compare():
                rights = [
                    form("Comparison", OPERATORS[type(op).__name__], "", [self.dump(right)])
                    for op, right in zip(node.ops, node.comparators, strict=True)
                ]
                return form(f"Compare{place}", children=[self.dump(node.left), *rights])
            case ast.MatchClass():
                # `ast` keeps no place for a keyword here.
                named = [
                    form("Keyword", "", name, [self.dump(pattern)])
                    for name, pattern in zip(node.kwd_attrs, node.kwd_patterns, strict=True)
                ]
                unnamed = map(self.dump, [node.cls, *node.patterns])
                return form(f"MatchClass{place}", children=[*unnamed, *named])
        return None

    def dump(self, node: Any) -> str:
        if node is None:
            return "_"
        if isinstance(node, str):
            return form("Name", text=node)
        if isinstance(node, list):
            return f"[{' '.join(map(self.dump, node))}]"
        place = self.place(node)
        if special := self.special(node, place):
            return special
        name = type(node).__name__
        kind, text, *fields = PLAIN[name.removeprefix("Async").replace("TryStar", "Try")].split()
        is_async = name.startswith("Async") or getattr(node, "is_async", False)
        op = OPERATORS[type(node.op).__name__] if hasattr(node, "op") else FLAGS.get(name, "")
        children: list[Any] = []
        for field in fields:
            value: Any = getattr(node, field.lstrip("*"), None)
            children += value if field.startswith("*") else [value]
        label = getattr(node, text, "") or ""
        return form(kind + place, "async" if is_async else op, label, map(self.dump, children))


def main() -> None:
    for path in sys.argv[1:]:
        source = Path(path).read_text(encoding="utf-8-sig")
        dumper = Dumper(source)
        print(f"# {path}")
        for statement in ast.parse(source).body:
            print(dumper.dump(statement))


if __name__ == "__main__":
    main()
