"""From spans that look like entities to the best set of them that fits together."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    first: int
    last: int
    score: float


def select_spans(candidates: Sequence[Candidate], nested: bool) -> list[int]:
    """Indices of the highest-scoring set in which no two overlap or, if `nested`, cross."""
    # What each candidate brings: itself and, if nested, the best set inside it.
    worth = {index: (candidate.score, [index]) for index, candidate in enumerate(candidates)}

    def best_disjoint(indices: Sequence[int]) -> tuple[float, list[int]]:
        """Weighted interval scheduling."""
        order = sorted(indices, key=lambda index: candidates[index].last)
        lasts = [candidates[index].last for index in order]
        before = [bisect_left(lasts, candidates[index].first) for index in order]
        totals = [0.0]
        for index, fitting in zip(order, before, strict=True):
            totals.append(max(totals[-1], totals[fitting] + worth[index][0]))
        chosen, count = [], len(order)
        while count:
            if totals[count] > totals[count - 1]:
                chosen += worth[order[count - 1]][1]
                count = before[count - 1]
            else:
                count -= 1
        return totals[-1], chosen

    if nested:
        by_first = sorted(worth, key=lambda index: candidates[index].first)
        firsts = [candidates[index].first for index in by_first]
        for outer in sorted(
            worth, key=lambda index: candidates[index].last - candidates[index].first
        ):
            first, last, score = candidates[outer]
            starting_inside = by_first[bisect_left(firsts, first) : bisect_right(firsts, last)]
            total, inner = best_disjoint(
                [i for i in starting_inside if i != outer and candidates[i].last <= last]
            )
            worth[outer] = (score + total, [outer, *inner])
    return sorted(best_disjoint([*worth])[1])
