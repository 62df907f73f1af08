"""A linear-chain CRF over BIO tags. Its Python loops run over positions, never over records."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

OUTSIDE = 0
FORBIDDEN = -1e4  # not -inf, whose gradient would be NaN


class TaggedSpan(NamedTuple):
    first: int
    last: int
    type: int
    confidence: float
    """The probability, over all taggings, that exactly these words are an entity of this type."""


def bio_tags(spans: Iterable[tuple[int, int, int]], length: int) -> list[int]:
    """Tags from each entity's first word, last word and type: O is 0, B is 2t + 1, I is 2t + 2."""
    tags = [OUTSIDE] * length
    for first, last, type_ in spans:
        tags[first : last + 1] = [2 * type_ + 1] + [2 * type_ + 2] * (last - first)
    return tags


class CRF(nn.Module):
    """An I tag can only follow the B or I of its own type.

    `emissions` are `[records, words, 2 * types + 1]`. `mask` is `[records, words]`, True on each
    record's words and False on the padding after them; a record may have none. Sums are in fp32.
    """

    may_follow: Tensor
    may_start: Tensor

    def __init__(self, types: int) -> None:
        super().__init__()
        tag = torch.arange(2 * types + 1)
        self.start = nn.Parameter(torch.zeros(len(tag)))
        self.end = nn.Parameter(torch.zeros(len(tag)))
        self.transitions = nn.Parameter(torch.zeros(len(tag), len(tag)))  # from row to column
        is_inside, group = (tag > OUTSIDE) & (tag % 2 == 0), (tag + 1) // 2
        self.register_buffer("may_start", ~is_inside, persistent=False)
        self.register_buffer("may_follow", ~is_inside | (group[:, None] == group), persistent=False)

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Each record's negative log-likelihood, `[records]`. `tags` is `[records, words]`."""
        with torch.autocast(emissions.device.type, enabled=False):
            scores, transitions = self._potentials(emissions, mask)
            gold = self._steps(scores, transitions, tags).masked_fill(~mask, 0).sum(1)
            last = _prefixes(scores, transitions, mask)[:, -1]
            return (last.logsumexp(-1) - gold) * mask[:, 0]

    @torch.no_grad()
    def decode(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """The likeliest tags, `[records, words]`, with O on padding."""
        scores, transitions = self._potentials(emissions, mask)
        into = transitions.T.contiguous()
        best = [scores[:, 0]]
        for score, is_word in zip(scores.unbind(1)[1:], mask.unbind(1)[1:], strict=True):
            extended = (best[-1][:, None] + into).amax(-1) + score
            best.append(torch.where(is_word[:, None], extended, best[-1]))
        # Back pointers are found on the way back, for the chosen tag alone.
        path = [best[-1].argmax(-1)]
        for before, is_word in zip(best[-2::-1], mask.unbind(1)[:0:-1], strict=True):
            path.append(torch.where(is_word, (before + into[path[-1]]).argmax(-1), path[-1]))
        return torch.stack(path[::-1], 1).masked_fill(~mask, OUTSIDE)

    @torch.no_grad()
    def spans(self, emissions: Tensor, mask: Tensor) -> list[list[TaggedSpan]]:
        """The entities of each record's likeliest tags."""
        with torch.autocast(emissions.device.type, enabled=False):
            tags = self.decode(emissions, mask)
            scores, transitions = self._potentials(emissions, mask)
            # Shifting a word's scores changes no probability. It keeps long sums near zero.
            scores = scores - self._steps(scores, transitions, tags)[..., None]
            prefixes = _prefixes(scores, transitions, mask)
            # The backward pass is the same pass over each record's words in reverse.
            words_after = mask.flip(1).cumsum(1).flip(1) - mask.long()
            mirror = words_after[..., None].expand_as(scores)
            suffixes = _prefixes(scores.gather(1, mirror), transitions.T, mask).gather(1, mirror)

        continues = nn.functional.pad(~self.may_start[tags[:, 1:]], (0, 1))
        record, first = torch.where(tags % 2 == 1)
        _, last = torch.where((tags != OUTSIDE) & ~continues)
        begin_tag, last_tag = tags[record, first], tags[record, last]
        # After the shift the entity's own steps score zero. What follows it is any tag but an I.
        following = (last + 1).clamp(max=mask.shape[1] - 1)
        ways_on = transitions[last_tag] + suffixes[record, following]
        after = ways_on.masked_fill(~self.may_start, FORBIDDEN).logsumexp(-1)
        after = after.masked_fill(last + 1 == mask.sum(1)[record], 0)
        total = prefixes[record, -1].logsumexp(-1)
        confidence = (prefixes[record, first, begin_tag] + after - total).exp().clamp(max=1)

        found: list[list[TaggedSpan]] = [[] for _ in range(len(tags))]
        columns = (record, first, last, begin_tag // 2, confidence)
        for owner, *span in zip(*(column.tolist() for column in columns), strict=True):
            found[owner].append(TaggedSpan(*span))
        return found

    def _potentials(self, emissions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The emissions with the start and end scores folded in, and the allowed transitions."""
        position = torch.arange(mask.shape[1], device=mask.device)[:, None]
        is_last = position == mask.sum(1)[:, None, None] - 1
        start = self.start.masked_fill(~self.may_start, FORBIDDEN)
        scores = emissions.float() + (position == 0) * start + is_last * self.end
        return scores, self.transitions.masked_fill(~self.may_follow, FORBIDDEN)

    @staticmethod
    def _steps(scores: Tensor, transitions: Tensor, tags: Tensor) -> Tensor:
        """What each word adds to the score of `tags`, `[records, words]`."""
        pairs = tags[:, :-1] * len(transitions) + tags[:, 1:]
        moves = nn.functional.embedding(pairs, transitions.view(-1, 1))[..., 0]
        return scores.gather(-1, tags[..., None])[..., 0] + nn.functional.pad(moves, (1, 0))


def _advance(totals: Tensor, weights: Tensor) -> Tensor:
    """log(exp(totals) @ weights): a matrix product, where logsumexp needs tags² exponentials."""
    peak = totals.detach().amax(-1, keepdim=True)
    return ((totals - peak).exp().to(weights.dtype) @ weights).to(totals.dtype).clamp(
        min=1e-37
    ).log() + peak


def _prefixes(scores: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
    """The log-sum over taggings up to each word, by its tag. Padding repeats the last word's."""
    # A GPU would round an fp32 product to TF32's three digits, at every word.
    weights, totals = (
        (transitions.double() if scores.is_cuda else transitions).exp(),
        [scores[:, 0]],
    )
    for score, is_word in zip(scores.unbind(1)[1:], mask.unbind(1)[1:], strict=True):
        totals.append(
            torch.where(is_word[:, None], _advance(totals[-1], weights) + score, totals[-1])
        )
    return torch.stack(totals, 1)
