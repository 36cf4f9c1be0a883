"""LOER, mAP_CER, and the repair of tags that comes before them."""

import random
import re

import networkx
import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import lil_array

from synthgen import REGION_TYPES, TOP, PageLine, Region, tagged_text
from trainer.evaluation.graph_distance import distance, graph_of
from trainer.evaluation.page_metrics import score_page
from trainer.inference.tags import Tag, regions_from

READ = {"page": "", "number": "page", "section": "page", "annotation": "section", "body": "section"}
LETTER = "<sender>a</sender><opening>b</opening><body>c</body>"
PAGE = "<page><number>1</number><section><annotation>a</annotation><body>b</body></section></page>"


def parsed(text, parents=REGION_TYPES):
    parts = [
        Tag(name, not slash, 1.0) if name else PageLine(line, np.empty(0), np.empty(0))
        for slash, name, line in re.findall(r"<(/?)(\w+)>|([^<\n]+)", text)
    ]
    regions = regions_from(parts, parents)
    return regions, [region.confidence for region in regions]


@pytest.mark.parametrize(
    ("truth", "found", "edits", "size"),
    [
        (LETTER, LETTER, 0, 9),
        (LETTER, LETTER.replace("opening", "recipient"), 1, 9),
        (LETTER, "<opening>b</opening><sender>a</sender><body>c</body>", 2, 9),
        (LETTER, "<sender>a</sender><body>c</body>", 4, 9),
        (LETTER, "", 8, 9),
        (PAGE, PAGE.replace("<annotation>a</annotation>", ""), 3, 13),
        (PAGE * 2, PAGE, 11, 26),
    ],
)
def test_loer(truth, found, edits, size):
    assert score_page(parsed(truth)[0], *parsed(found)).loer == pytest.approx(100 * edits / size)


def test_map_cer():
    truth, _ = parsed("<sender>Paris</sender><body>abcdefghij</body><body>klmnopqrst</body>")
    found, _ = parsed(
        "<body>klmnopqrXX</body><sender>Paris</sender><body>zzzzz</body><body>abcdefghij</body>"
    )
    assert score_page(truth, found, [0.7, 0.1, 0.8, 0.9]).map_cer == pytest.approx(100 * 37 / 45)
    assert score_page(parsed(PAGE)[0], *parsed(PAGE)).map_cer == 100
    assert score_page(truth, [], []).map_cer == 0


def test_cer_ignores_tags_and_repeated_white_space():
    score = score_page(parsed("<body>ab\ncd</body>")[0], parsed("<date>ab  </date><body>cx</body>")[0], None)
    assert (score.cer, score.wer, score.lines, score.loer) == (20, 50, 2, None)


@pytest.mark.parametrize(
    ("written", "repaired", "confidences"),
    [
        ("<page><number>1<section><body>b", PAGE.replace("<annotation>a</annotation>", ""), [0.5] * 4),
        ("</body><page></section></page>", "<page></page>", [1]),
        ("<body>b</body>", "<page><section><body>b</body></section></page>", [0, 0, 1]),
        ("<page><section><page>", "<page><section></section></page><page></page>", [0.5] * 3),
        ("stray", "<text>stray</text>", [0]),
    ],
)
def test_tags_are_repaired(written, repaired, confidences):
    regions, found = parsed(written, READ)
    assert (tagged_text(regions), found) == (repaired, confidences)


def test_repair_keeps_every_line_in_its_order_and_changes_nothing_twice():
    pieces = [f"<{slash}{name}>" for name in REGION_TYPES for slash in ("", "/")]
    for seed in range(300):
        chance = random.Random(seed)
        written = "".join(chance.choice([chance.choice(pieces), f"line{n}\n"]) for n in range(12))
        once = tagged_text(parsed(written)[0])
        assert re.findall(r"line\d+", once) == re.findall(r"line\d+", written)
        assert tagged_text(parsed(once)[0]) == once


def random_layout(chance, count, nesting):
    regions, inside = [], [TOP]
    for index in range(count):
        del inside[chance.randint(1, len(inside)) :]
        regions.append(Region(chance.choice("abcd"), inside[-1], np.empty(0)))
        inside += [index] * (chance.random() < nesting)
    return graph_of(regions)


def test_the_graph_distance_is_that_of_networkx():
    for seed in range(40):
        chance = random.Random(seed)
        graphs, theirs = [random_layout(chance, chance.randint(0, 5), 0.5) for _ in range(2)], []
        for graph in graphs:
            theirs.append(networkx.DiGraph(graph.edges))
            theirs[-1].add_nodes_from((node, {"label": label}) for node, label in enumerate(graph.labels))
        assert distance(*graphs) == networkx.graph_edit_distance(*theirs, node_match=dict.__eq__)


def exact_distance(first, second):
    """An integer program, with a variable for each pair of nodes and each pair of edges."""
    same = np.equal.outer(first.labels, second.labels)
    nodes = np.arange(same.size).reshape(same.shape)
    edges = same.size + np.arange(len(first.edges) * len(second.edges)).reshape(len(first.edges), -1)
    limits = [(row, None) for row in [*nodes, *nodes.T]]
    for own, other, node_pairs, edge_pairs in (
        (first, second, nodes, edges),
        (second, first, nodes.T, edges.T),
    ):
        for index, edge in enumerate(own.edges):
            for end, node in np.ndindex(2, len(other.labels)):
                limits.append(
                    (edge_pairs[index, np.array(other.edges)[:, end] == node], node_pairs[edge[end], node])
                )
    matrix = lil_array((len(limits), same.size + edges.size))
    for row, (variables, limit) in enumerate(limits):
        matrix[row, variables] = 1
        if limit is not None:
            matrix[row, limit] = -1
    gains = np.append(same, np.full(edges.size, 2))
    constraint = LinearConstraint(matrix, ub=[limit is None for _, limit in limits])
    gain = -milp(-gains, constraints=constraint, integrality=np.arange(len(gains)) < same.size).fun
    return max(same.shape) + len(first.edges) + len(second.edges) - round(gain)


@pytest.mark.parametrize(("count", "nesting"), [(12, 0.5), (16, 0.3), (30, 0)])
def test_the_graph_distance_is_exact_for_larger_pages_too(count, nesting):
    for seed in range(3):
        chance = random.Random(seed)
        graphs = [random_layout(chance, count - side * seed, nesting) for side in range(2)]
        assert distance(*graphs) == exact_distance(*graphs)
