"""Words and knowledge into the windows of pieces that an encoder can take."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from transformers import AutoTokenizer

from common.data.record import Span
from common.errors import InputError
from common.nn.pretrained import loading

WINDOW_OVERLAP = 0.25
_MOST_PROMPT = 0.25  # of a window


@dataclass(frozen=True)
class Window:
    """One input of the encoder.

    In BERT's spelling, `[CLS] text [SEP] knowledge [SEP]` or `[CLS] prompt [SEP] text [SEP]`.
    """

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
        self.mask_id: int | None = self._tokenizer.mask_token_id
        self._unknown: int = self._tokenizer.unk_token_id or self.pad_id

        # Learn the special tokens from what the tokenizer puts around a pair of texts.
        probe = self._tokenizer("a", "a", return_token_type_ids=True)
        owners, ids, types = probe.sequence_ids(), probe["input_ids"], probe["token_type_ids"]
        first, second = owners.index(0), owners.index(1)
        self._opening: list[int] = ids[:first]
        self._separator: list[int] = ids[first + owners.count(0) : second]
        self._closing: list[int] = ids[second + owners.count(1) :]
        self._second_type: int = types[second]
        # The call above also cleared any truncation or padding saved with the tokenizer.

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)

    def __call__(
        self,
        texts: Sequence[Sequence[str]],
        knowledge: Sequence[str] = (),
        knowledge_budget: int | None = None,
        prompts: Sequence[Sequence[str]] = (),
    ) -> list[TokenizedText]:
        """Tokenize each text's words.

        Knowledge is cut to its budget and to the room left. A prompt opens each of its windows.
        """
        pieces = self.pieces([word for words in (*texts, *prompts) for word in words])
        known = self._ids(knowledge) if knowledge else [[]] * len(texts)
        tokenized = []
        for words, own, prompt in zip(texts, known, prompts or [()] * len(texts), strict=True):
            ids = [piece for word in words for piece in pieces[word]]
            edges = accumulate((len(pieces[word]) for word in words), initial=0)
            windows = self._with_knowledge(ids, own[:knowledge_budget]) or self._windows(
                ids, [piece for word in prompt for piece in pieces[word]]
            )
            tokenized.append(TokenizedText(windows, list(pairwise(edges))))
        return tokenized

    def pieces(self, words: Sequence[str]) -> dict[str, list[int]]:
        distinct = list(dict.fromkeys(words))
        pieces = dict(zip(distinct, self._ids(distinct), strict=True))
        # bert-base-chinese keeps capitals but has none in its vocabulary, so "F-22" loses its F.
        if unknown := [word for word in distinct if self._unknown in pieces[word]]:
            plain = [unicodedata.normalize("NFKC", word).lower() for word in unknown]
            pieces |= zip(unknown, self._ids(plain), strict=True)
        # A word that the tokenizer drops still needs a state.
        return {word: ids or [self._unknown] for word, ids in pieces.items()}

    def _ids(self, strings: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.backend_tokenizer.encode_batch_fast(
            list(strings), add_special_tokens=False
        )
        return [encoding.ids for encoding in encodings]

    def _with_knowledge(self, text: list[int], knowledge: list[int]) -> list[Window]:
        """One window, or none if no knowledge fits."""
        head = self._opening + text + self._separator
        knowledge = knowledge[: max(0, self.max_length - len(head) - len(self._closing))]
        if not knowledge:
            return []
        tail = knowledge + self._closing
        window = Window(
            ids=head + tail,
            type_ids=[0] * len(head) + [self._second_type] * len(tail),
            text=range(len(self._opening), len(self._opening) + len(text)),
            knowledge=range(len(head), len(head) + len(knowledge)),
        )
        return [window]

    def _windows(self, text: list[int], prompt: list[int]) -> list[Window]:
        head, text_type = self._opening, 0
        if prompt:
            head = head + prompt[: int(self.max_length * _MOST_PROMPT)] + self._separator
            text_type = self._second_type
        offset = len(head)
        room = self.max_length - offset - len(self._closing)
        last = max(0, len(text) - room)
        starts = [*range(0, last, room - int(room * WINDOW_OVERLAP)), last]
        # Neighbours hand over in the middle of their overlap, so each piece has context both ways.
        handovers = [0, *((a + room + b) // 2 for a, b in pairwise(starts)), len(text)]
        windows = []
        for start, (begin, end) in zip(starts, pairwise(handovers), strict=True):
            tail = text[start : start + room] + self._closing
            own = range(offset + begin - start, offset + end - start)
            windows.append(Window(head + tail, [0] * offset + [text_type] * len(tail), own))
        return windows
