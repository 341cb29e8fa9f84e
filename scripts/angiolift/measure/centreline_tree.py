"""Branches as one piece of VTK polydata, in which they share the points at their forks."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from nibabel.affines import apply_affine

from angiolift.artery_values import VALUE_OF
from angiolift.measure.branches import Branch


def polydata_text(branches: dict[int, Branch], affine: np.ndarray) -> str:
    """The body of a legacy VTK file, with a line for each numbered branch, moved by `affine`."""
    starts, parents = _rooted(branches)
    nodes = dict.fromkeys(node for branch in branches.values() for node in branch.nodes)
    row_of = {node: row for row, node in enumerate(nodes)}
    count = len(nodes) + sum(len(branch.radius_mm) - 2 for branch in branches.values())
    points, radii, lines, free = np.zeros((count, 3)), np.zeros(count), [], len(nodes)
    for number, branch in branches.items():
        inner = range(free, free + len(branch.radius_mm) - 2)
        rows, free = [row_of[branch.nodes[0]], *inner, row_of[branch.nodes[1]]], inner.stop
        points[rows], radii[rows] = branch.points_ras_mm, np.maximum(radii[rows], branch.radius_mm)
        lines.append([len(rows), *(rows if starts[number] == branch.nodes[0] else rows[::-1])])
    of_lines = {
        "Branch": list(branches),
        "Parent": [parents[number] for number in branches],
        "Artery": [VALUE_OF[branch.artery] for branch in branches.values()],
    }
    text = [
        *("ASCII", "DATASET POLYDATA", f"POINTS {count} float"),
        *(f"{x:.3f} {y:.3f} {z:.3f}" for x, y, z in apply_affine(affine, points).tolist()),
    ]
    if lines:
        text += [
            *(f"LINES {len(lines)} {sum(map(len, lines))}", *map(_numbers, lines)),
            # VTK's reader takes only the first SCALARS by default, but every array of a FIELD.
            *(f"CELL_DATA {len(lines)}", f"FIELD FieldData {len(of_lines)}"),
            *(f"{name} 1 {len(lines)} int\n{_numbers(values)}" for name, values in of_lines.items()),
            *(f"POINT_DATA {count}", "SCALARS Radius float 1", "LOOKUP_TABLE default"),
            *(f"{radius:.3f}" for radius in radii.tolist()),
        ]
    return "\n".join(text) + "\n"


def _rooted(branches: dict[int, Branch]) -> tuple[dict[int, int], dict[int, int]]:
    """Each branch's first node and its parent, or -1, going out from the widest dead end of its piece."""
    graph = nx.MultiGraph()
    for number, branch in branches.items():
        graph.add_edge(*branch.nodes, key=number, radius=branch.length_mean(branch.radius_mm))
    widest = {node: max(r for *_, r in graph.edges(node, data="radius")) for node in graph}
    starts, parents, reached_by = {}, {}, {}
    for piece in nx.connected_components(graph):
        root = max(sorted(piece), key=lambda node: (graph.degree[node] == 1, widest[node]))
        reached_by[root] = -1
        for start, end, number in nx.edge_bfs(graph, root):
            starts[number], parents[number] = start, reached_by[start]
            reached_by.setdefault(end, number)
    return starts, parents


def _numbers(values: Sequence[int]) -> str:
    return " ".join(map(str, values))
