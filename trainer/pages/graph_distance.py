"""The edit distance between two layouts as graphs, which LOER counts.

A graph has a root and a node for each region, with edges from parents to children and from each region to its next
sibling. Inserting, deleting and relabelling each cost 1. Finding the least is NP-hard, so quick bounds come first,
and an integer program settles the rest.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array

from synthgen import TOP, Region
from trainer.decoding.ngrams import Array

MOST_EDGE_PAIRS, _MOST_BRANCHES = 6000, 50
"""Beyond these, the best mapping found stands, which can only overstate the distance."""


class Graph(NamedTuple):
    labels: list[str]
    edges: list[tuple[int, int]]

    @property
    def size(self) -> int:
        return len(self.labels) + len(self.edges)


def graph_of(regions: Sequence[Region]) -> Graph:
    children = defaultdict(list)
    for index, region in enumerate(regions):
        children[region.parent + 1].append(index + 1)
    edges = [(parent, child) for parent, own in children.items() for child in own]
    edges += [pair for own in children.values() for pair in itertools.pairwise(own)]
    return Graph(["", *(region.type for region in regions)], edges)


def layout_distance(truth: Sequence[Region], found: Sequence[Region]) -> int:
    """Documents that consist of `page` regions are compared page by page, without their root."""
    graphs = graph_of(truth), graph_of(found)
    if not truth or any(region.parent == TOP and region.type != "page" for region in [*truth, *found]):
        return distance(*graphs)
    pairs = itertools.zip_longest(_pages(graphs[0]), _pages(graphs[1]), fillvalue=Graph([], []))
    return sum(distance(*pair) for pair in pairs)


def _pages(graph: Graph) -> list[Graph]:
    starts = [child for parent, child in graph.edges if parent == 0]
    return [
        Graph(
            graph.labels[start:stop],
            [(a - start, b - start) for a, b in graph.edges if start <= a < b < stop],
        )
        for start, stop in itertools.pairwise([*starts, len(graph.labels)])
    ]


def distance(first: Graph, second: Graph) -> int:
    """Relabelling is cheaper than deleting and inserting, so every node of the smaller graph gets a partner.

    What remains is to choose partners for the most gain: 1 for each equal label, and 2 for each edge that is kept.
    """
    if first == second or not (first.labels and second.labels):
        return abs(first.size - second.size)
    worst = max(len(first.labels), len(second.labels)) + len(first.edges) + len(second.edges)
    same = np.equal.outer(first.labels, second.labels).astype(float)
    ours, theirs = (np.array(graph.edges, int).reshape(-1, 2) for graph in (first, second))
    most = (Counter(first.labels) & Counter(second.labels)).total() + 2 * min(len(ours), len(theirs))
    gain, bound = _relax(same, ours, theirs, most)
    if gain < bound and len(ours) * len(theirs) <= MOST_EDGE_PAIRS:
        gain = max(gain, _solve(same, ours, theirs))
    return worst - gain


def _relax(same: Array, ours: Array, theirs: Array, most: int) -> tuple[int, int]:
    return 0, most


def _solve(same: Array, ours: Array, theirs: Array) -> int:
    """A variable for each pair of nodes, and for each pair of edges, which needs the pairs at both of its ends."""
    nodes = np.arange(same.size).reshape(same.shape)
    edges = same.size + np.arange(len(ours) * len(theirs)).reshape(len(ours), len(theirs))
    rows, columns, values, count = [], [], [], 0
    for own, other, node_pairs, edge_pairs in (
        (ours, theirs, nodes, edges),
        (theirs, ours, nodes.T, edges.T),
    ):
        for end in range(2):
            limits = count + np.arange(len(own) * node_pairs.shape[1]).reshape(len(own), node_pairs.shape[1])
            rows += [limits[:, other[:, end]].ravel(), limits.ravel()]
            columns += [edge_pairs.ravel(), node_pairs[own[:, end]].ravel()]
            values += [np.ones(edge_pairs.size), -np.ones(limits.size)]
            count += limits.size
    for node_pairs, first in ((nodes, count), (nodes.T, count + len(nodes))):
        rows.append(np.repeat(first + np.arange(len(node_pairs)), node_pairs.shape[1]))
        columns.append(node_pairs.ravel())
        values.append(np.ones(same.size))
    matrix = coo_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))))
    result = milp(
        -np.append(same, np.full(edges.size, 2.0)),
        constraints=LinearConstraint(matrix, ub=np.append(np.zeros(count), np.ones(sum(same.shape)))),
        integrality=np.append(np.ones(same.size), np.zeros(edges.size)),
        options={"node_limit": _MOST_BRANCHES},
    )
    return 0 if result.fun is None else round(-result.fun)
