"""A study's results as the paper shows them: Tables 1 and 2, and Figure 4."""

import io
import math
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from matplotlib.figure import Figure

from vrd_depth_ros.evaluation.annotated import AnnotatedRecall
from vrd_depth_ros.evaluation.report import Report, Row

Results = Mapping[str, AnnotatedRecall]

TABLE_1 = {
    "frequency": "Class-pair frequency",
    "ComplEx": "ComplEx",
    "VTransE": "VTransE",
    "depth": "Depth",
    "class": "Class",
    "class,location": "Class, location",
    "class,location,appearance": "Class, location, appearance",
    "alexnet": "All four cues",
}
TABLE_2 = {
    "alexnet": "AlexNet-BN from scratch",
    "alexnet-rgb": "AlexNet-BN pre-trained on colour",
    "vgg16": "VGG-16 pre-trained on ImageNet",
}
COLUMNS = {
    "R@50": (50, "k=all"),
    "R@100": (100, "k=all"),
    "Zero-shot R@50": (50, "zero-shot k=all"),
    "Zero-shot R@100": (100, "zero-shot k=all"),
    "k=1 R@50": (50, "k=1"),
}
WHOLE = "alexnet"
FIGURE_4 = ("class", "class,location,appearance", WHOLE)
SHOWN_SHARE = 0.1


def tables(results: Results) -> Report:
    """Return the rows of both tables that the results cover."""

    def row(name: str) -> Row:
        recall = results[name]
        cells: dict[str, str | float] = {column: recall.at(*at) for column, at in COLUMNS.items()}
        cells["R@50's 95% interval"] = "{1:.1f} to {2:.1f}".format(*recall.interval(50))
        if WHOLE in results:
            gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*recall.interval(50, results[WHOLE]))
            cells["R@50 against all four cues"] = "" if name == WHOLE else gain
        return cells

    def rows(heading: str, titles: Mapping[str, str]) -> list[Row]:
        return [{heading: title, **row(name)} for name, title in titles.items() if name in results]

    ranks = results["frequency"].ranks
    return Report(
        {"rows": len(ranks["k=all"]), "zero-shot rows": len(ranks["zero-shot k=all"])},
        {"table_1": rows("Model", TABLE_1), "table_2": rows("Depth extractor", TABLE_2)},
    )


def largest_changes(before: AnnotatedRecall, after: AnnotatedRecall) -> dict[str, float]:
    """Return the tenth of the predicates whose R@50 moves most, from loss to gain."""
    old, new = before.per_predicate(50), after.per_predicate(50)
    names = sorted(old, key=lambda name: -abs(new[name] - old[name]))
    shown = names[: math.ceil(SHOWN_SHARE * len(after.predicates))]
    return dict(sorted(((name, new[name] - old[name]) for name in shown), key=lambda row: row[1]))


def changes_plot(results: Results) -> bytes:
    """Draw what appearance and location, and then depth, change for each predicate, as a PNG."""
    figure = Figure((11, 4), layout="constrained")
    for axes, (before, after) in zip(figure.subplots(1, 2), pairwise(FIGURE_4), strict=True):
        changes = largest_changes(results[before], results[after])
        counts = Counter(name for name, _ in results[after].ranks["k=all"])
        colours = ["tab:blue" if change > 0 else "tab:orange" for change in changes.values()]
        axes.barh(range(len(changes)), list(changes.values()), color=colours)
        names = [f"{name} ({counts[name]})" for name in changes]
        axes.set_yticks(range(len(changes)), names, parse_math=False)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_title(f"{TABLE_1[before]} → {TABLE_1[after].lower()}")
        axes.set(xlabel="Change of R@50, in points", ylabel="Predicate (annotated rows)")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
