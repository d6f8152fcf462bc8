"""Whether tenspect's JSON report agrees with a peer's answer."""

import ast
import math

OUR_OUTPUT = "ours.npy"
PEER_OUTPUT = "peer.npy"
OUR_CAST = "ours.bin"
PEER_CAST = "peer.bin"


def same_plan(report, answer):
    return all(report[key] == value for key, value in answer.items())


def same_result(report: dict, answer: dict) -> bool:
    return report["complete"] and same_plan(report["results"][0], answer)


def same_shapes(report, answer):
    return {tensor["name"]: tensor["shape"] for tensor in report["tensors"]} == answer


def all_found(report, answer):
    """Each of EXPECTED's tensors passes, by three rules."""
    shapes = {tensor["name"]: tensor["expected"]["shape"] for tensor in report["tensors"]}
    return report["ok"] and len(report["rules"]) == 3 and shapes == answer


def same_values(report, answer):
    return report["tensors"][0]["values"] == answer


def _same_figures(ours, theirs):
    """The peers sum in float32, so means are close only relative to the spread."""
    return ours.keys() == theirs.keys() and all(
        math.isclose(
            ours[name][key],
            value,
            rel_tol=0 if key in ("nan", "mismatches") else 1e-4,
            abs_tol=1e-4 * figures["std"] if key == "mean" else 0,
        )
        for name, figures in theirs.items()
        for key, value in figures.items()
    )


def same_statistics(report, answer):
    return _same_figures({tensor["name"]: tensor["stats"] for tensor in report["tensors"]}, answer)


def same_differences(report, answer):
    return _same_figures({tensor["name"]: tensor for tensor in report["tensors"]}, answer)


def same_order(report, answer):
    return report["tensors"][0]["cause"] == {"kind": "reordered", "axis": 1, "order": answer}


def same_distribution(report, answer):
    """Figures that are sums are close, and all others equal."""

    def same(ours, theirs, key):
        if isinstance(theirs, dict):
            return all(same(ours[name], value, name) for name, value in theirs.items())
        if isinstance(theirs, list):
            pairs = zip(ours, theirs, strict=True)
            return all(same(one, other, key) for one, other in pairs)
        is_sum = key in ("mean", "std", "norm")
        return math.isclose(ours, theirs, abs_tol=1e-12) if is_sum else ours == theirs

    return same(report["tensors"][0], answer, None)


def all_checked(report, answer):
    return report["ok"] and report["checked"] == len(answer)


def same_cast(_report, _answer):
    with open(OUR_CAST, "rb") as ours, open(PEER_CAST, "rb") as theirs:
        return ours.read() == theirs.read()


def _npy_header(file):
    size = int.from_bytes(file.read(10)[8:], "little")
    return ast.literal_eval(file.read(size).decode())


def same_output(_report, _answer):
    with open(OUR_OUTPUT, "rb") as ours, open(PEER_OUTPUT, "rb") as theirs:
        if _npy_header(ours) != _npy_header(theirs):
            return False
        while block := theirs.read(1 << 20):
            if ours.read(len(block)) != block:
                return False
        return not ours.read(1)
