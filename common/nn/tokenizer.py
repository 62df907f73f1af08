"""Words and knowledge into the windows of pieces that an encoder can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from transformers import AutoTokenizer

from common.data.record import Span
from common.errors import InputError
from common.nn.pretrained import loading

WINDOW_OVERLAP = 0.25


@dataclass(frozen=True)
class Window:
    """One input of the encoder: `[CLS] text [SEP] knowledge [SEP]` in BERT's spelling."""

    ids: list[int]
    type_ids: list[int]
    text: range
    """The positions of the text pieces for which this window supplies the states."""
    knowledge: range = range(0)


@dataclass(frozen=True)
class TokenizedText:
    windows: list[Window]
    words: list[Span]
    """Each word's pieces, counted from the start of the text."""


class WindowTokenizer:
    """Any Hugging Face tokenizer, WordPiece or BPE, applied word by word."""

    def __init__(self, name: str | Path, max_length: int) -> None:
        with loading(name):
            # BPE marks a word's start with a space. "[SEP]" in a user's text is only text.
            self._tokenizer = AutoTokenizer.from_pretrained(
                name, add_prefix_space=True, split_special_tokens=True
            )
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise InputError(f"{name} has no tokenizer files.")
        self.max_length = min(max_length, self._tokenizer.model_max_length)
        self.pad_id: int = self._tokenizer.pad_token_id or 0
        self._unknown: int = self._tokenizer.unk_token_id or self.pad_id

        # Learn the special tokens from what the tokenizer puts around a pair of texts.
        probe = self._tokenizer("a", "a", return_token_type_ids=True)
        owners, ids, types = probe.sequence_ids(), probe["input_ids"], probe["token_type_ids"]
        first, second = owners.index(0), owners.index(1)
        self._opening: list[int] = ids[:first]
        self._separator: list[int] = ids[first + owners.count(0) : second]
        self._closing: list[int] = ids[second + owners.count(1) :]
        self._knowledge_type: int = types[second]
        # The call above also cleared any truncation or padding saved with the tokenizer.

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)

    def __call__(
        self,
        texts: Sequence[Sequence[str]],
        knowledge: Sequence[str] = (),
        knowledge_budget: int | None = None,
    ) -> list[TokenizedText]:
        """Tokenize each text's words. Knowledge is cut to its budget and to the room left."""
        distinct = list({word: None for words in texts for word in words})
        # A word that the tokenizer drops still needs a state.
        pieces = {
            word: ids or [self._unknown]
            for word, ids in zip(distinct, self._ids(distinct), strict=True)
        }
        tokenized = []
        for words, known in zip(texts, self._ids(knowledge or [""] * len(texts)), strict=True):
            ids = [piece for word in words for piece in pieces[word]]
            edges = accumulate((len(pieces[word]) for word in words), initial=0)
            windows = self._windows(ids, known[:knowledge_budget])
            tokenized.append(TokenizedText(windows, list(pairwise(edges))))
        return tokenized

    def _ids(self, strings: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.backend_tokenizer.encode_batch_fast(
            list(strings), add_special_tokens=False
        )
        return [encoding.ids for encoding in encodings]

    def _windows(self, text: list[int], knowledge: list[int]) -> list[Window]:
        offset = len(self._opening)
        room = self.max_length - offset - len(self._closing)
        if knowledge := knowledge[: max(0, room - len(text) - len(self._separator))]:
            head, tail = self._opening + text + self._separator, knowledge + self._closing
            return [
                Window(
                    ids=head + tail,
                    type_ids=[0] * len(head) + [self._knowledge_type] * len(tail),
                    text=range(offset, offset + len(text)),
                    knowledge=range(len(head), len(head) + len(knowledge)),
                )
            ]
        last = max(0, len(text) - room)
        starts = [*range(0, last, room - int(room * WINDOW_OVERLAP)), last]
        # Neighbours hand over in the middle of their overlap, so each piece has context both ways.
        handovers = [0, *((a + room + b) // 2 for a, b in pairwise(starts)), len(text)]
        windows = []
        for start, (begin, end) in zip(starts, pairwise(handovers), strict=True):
            ids = self._opening + text[start : start + room] + self._closing
            own = range(offset + begin - start, offset + end - start)
            windows.append(Window(ids, [0] * len(ids), own))
        return windows
