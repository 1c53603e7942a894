"""From the cells of a line mesh, in any order and direction, to smooth chains of nodes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.readers.line_mesh import LineMesh

Link = frozenset[int]

_SAME_PLACE = 1e-9  # of the mesh's size
_STRAIGHT = 1e-6  # radians
_SLIGHT = math.radians(1.0)


def merge_nodes(mesh: LineMesh) -> dict[int, int]:
    """For each node, the lowest-numbered node at the same place."""
    from scipy.spatial import KDTree

    tags = sorted(mesh.nodes)
    points, first = np.unique([mesh.nodes[tag] for tag in tags], axis=0, return_index=True)
    near = KDTree(points).query_ball_point(
        [mesh.nodes[tag] for tag in tags], _SAME_PLACE * np.ptp(points, axis=0).max()
    )
    return {tag: tags[first[found].min()] for tag, found in zip(tags, near)}


def named_links(
    mesh: LineMesh, merged: dict[int, int], groups: Sequence[str] | None
) -> dict[str, dict[Link, int]]:
    """For each name, its links between neighbouring nodes, with the geometric curve of each.

    A link in several groups goes to the first in `groups`, or else to the one with most links.
    """
    named: dict[str, dict[Link, int]] = defaultdict(dict)
    for line in mesh.lines:
        for name in line.names or (f"unnamed{line.curve}",):
            for a, b in pairwise(line.nodes):
                if len(link := frozenset((merged[a], merged[b]))) == 1:
                    raise InputError(f"nodes {a} and {b} of one cell are at the same place; remove that cell")
                named[name][link] = line.curve
    owned: dict[str, dict[Link, int]] = {}
    taken: set[Link] = set()
    for name in groups or sorted(named, key=lambda name: (-len(named[name]), name)):
        if name not in named:
            raise unknown_name("physical curve", name, named)
        if own := {link: curve for link, curve in named[name].items() if link not in taken}:
            owned[name] = own
            taken.update(own)
    return dict(sorted(owned.items()))


def trace(links: dict[Link, int]) -> list[list[int]]:
    """The unbranched runs, each from its lower-numbered end. A loop ends with its first node."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for a, b in links:
        neighbours[a].add(b)
        neighbours[b].add(a)
    ends = {node for node, others in neighbours.items() if len(others) != 2}
    chains = []
    for start in sorted(neighbours, key=lambda node: (node not in ends, node)):
        while neighbours[start]:
            chain = [start]
            while len(chain) == 1 or (chain[-1] not in ends and chain[-1] != start):
                following = min(neighbours[chain[-1]])
                neighbours[chain[-1]].remove(following)
                neighbours[following].remove(chain[-1])
                chain.append(following)
            chains.append(chain)
    return chains


def corners(chain: list[int], mesh: LineMesh, links: dict[Link, int], kink_angle: float) -> list[int]:
    """The positions in the chain that no single spline should pass through; 0 for a loop's start."""
    closed = chain[0] == chain[-1]
    chords = np.diff([mesh.nodes[node] for node in chain], axis=0)
    sizes = np.linalg.norm(chords, axis=1)
    turns = chords / sizes[:, None] - np.roll(chords / sizes[:, None], 1, axis=0)  # at each link's first node
    angles = 2 * np.arcsin(np.minimum(0.5 * np.linalg.norm(turns, axis=1), 1.0))
    curvatures = turns / (sizes + np.roll(sizes, 1))[:, None]
    bends = np.linalg.norm(curvatures, axis=1)
    curves = np.array([links[frozenset(pair)] for pair in pairwise(chain)])
    seams = curves != np.roll(curves, 1)
    found = []
    for i in range(0 if closed else 1, len(chords)):
        beside = [j % len(chords) for j in (i - 1, i + 1) if closed or 0 < j < len(chords)]
        if seams[i]:
            # Two geometric curves continue each other only if they bend alike.
            inner = [j for j in beside if not seams[j]]
            alike = [np.linalg.norm(curvatures[j] - curvatures[i]) < 0.3 * bends[i] for j in inner]
            corner = angles[[i, *inner]].max() > _STRAIGHT and alike != [True, True]
        else:
            corner = bool(beside) and angles[i] > _SLIGHT and bends[i] > 10 * bends[beside].max()
        if corner or angles[i] > kink_angle * (1 + _STRAIGHT):
            found.append(i)
    return found


def cut(chain: list[int], positions: list[int]) -> list[list[int]]:
    if chain[0] == chain[-1] and positions:
        chain = chain[positions[0] : -1] + chain[: positions[0] + 1]
        positions = [position - positions[0] for position in positions[1:]]
    return [chain[a : b + 1] for a, b in pairwise([0, *positions, len(chain) - 1])]
