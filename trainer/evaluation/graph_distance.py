"""The edit distance between two layouts as graphs, which LOER counts.

A graph has a root and a node for each region, with edges from parents to children and from each region to its next
sibling. Inserting, deleting and relabelling each cost 1. Finding the least is NP-hard, so it is searched for by seeded
annealing. Should that ever miss the best mapping, the distance is overstated, and never understated.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthgen import TOP, Region, compiled
from trainer.decoding.ngrams import Array

_ROUNDS, _MOST_MOVES = 18, 400_000
_HOT, _COLD = 0.42, 0.2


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
    count = max(len(first.labels), len(second.labels))
    same, linked = np.zeros((count, count), np.int8), np.zeros((2, count, count), np.int8)
    same[: len(first.labels), : len(second.labels)] = np.equal.outer(first.labels, second.labels)
    for side, graph in enumerate((first, second)):
        for tail, head in graph.edges:
            linked[side, tail, head] = 1
    # Children come after their parents and elder siblings, so a node has at most two edges that lead to it.
    sources = np.array([[*np.flatnonzero(column), -1, -1][:2] for column in linked[0].T])
    most = (Counter(first.labels) & Counter(second.labels)).total() + 2 * min(
        len(first.edges), len(second.edges)
    )
    return worst - _anneal(same, sources, linked[1], most, min(12 * count**3, _MOST_MOVES * 30 // count))


@compiled
def _anneal(same: Array, sources: Array, linked: Array, most: int, moves: int) -> int:
    """The greatest gain found. A move swaps the partners of two nodes, or of two neighbouring runs of nodes."""
    count, best, state = len(same), 0, np.uint64(1)
    partners, trial = np.arange(count), np.arange(count)
    for _ in range(_ROUNDS):
        partners[:] = np.arange(count)
        gain = 0
        for move in range(moves):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            bits = np.int64(state >> np.uint64(12))
            a, b = (bits >> 40 & 4095) * count >> 12, (bits >> 28 & 4095) * count >> 12
            first, last = min(a, b), max(a, b)
            for node in range(count):
                trial[node] = partners[node]
            if bits & 1 << 27:
                trial[first], trial[last] = partners[last], partners[first]
            else:
                middle = first + ((bits >> 15 & 4095) * (last + 1 - first) >> 12)
                for node in range(first, last + 1):
                    shifted = node + middle - first
                    trial[node] = partners[shifted if shifted <= last else shifted - (last + 1 - first)]
            found = 0
            for node in range(count):
                found += same[node, trial[node]]
                for edge in range(2):
                    if sources[node, edge] >= 0:
                        found += 2 * linked[trial[sources[node, edge]], trial[node]]
            heat = _HOT + (_COLD - _HOT) * move / moves
            if found >= gain or (found > gain - 5 and (bits & 32767) < 32768 * np.exp((found - gain) / heat)):
                partners, trial, gain, best = trial, partners, found, max(best, found)
                if best == most:
                    return best
    return best
