"""A scene graph in Graphviz's DOT language."""

import math

from vrd_depth_ros.drawing.colours import colour_of
from vrd_depth_ros.graph.scene_graph import SceneGraph

# Graphviz reads backslash escapes and HTML entities even in a quoted label.
_ESCAPES = dict.fromkeys(range(32), " ") | {
    ord("\\"): "\\\\",
    ord('"'): '\\"',
    ord("&"): "&amp;",
}


def graph_to_dot(graph: SceneGraph) -> str:
    """Return a directed graph with a node for each object and an edge for each relation."""
    lines = ["digraph scene {", '  node [shape=box, style="rounded,filled"];']
    for place, item in enumerate(graph.things):
        distance = "" if math.isnan(item.depth) else f"\\n{item.depth:.2f} m"
        label, colour = item.name.translate(_ESCAPES) + distance, bytes(colour_of(item.id)).hex()
        lines.append(f'  {place} [label="{label}", fillcolor="#{colour}"];')
    relations = [(each, each.object_index) for each in graph.relations]
    relations += [
        (each, len(graph.objects) + each.object_index) for each in graph.surface_relations
    ]
    for each, target in relations:
        chance = each.score if math.isnan(each.confidence) else each.confidence
        label = f"{each.predicate.translate(_ESCAPES)} ({chance:.2f})"
        lines.append(f'  {each.subject_index} -> {target} [label="{label}"];')
    return "\n".join([*lines, "}", ""])
