"""The stems of texts: lower-cased runs of letters and digits, less stop words, through Snowball.

Making a Python object of every word would be most of the cost, so only a word's first use makes one.
"""

import functools
import sys
import threading

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array, grown
from newsreel.engine.jit import kernel
from newsreel.engine.machine import wide
from newsreel.engine.names import new_names, number_all
from newsreel.errors import InputError
from newsreel.recommenders.analysis import Analyser, Bags, clean

# Snowball's languages that also have a list of stop words.
_LANGUAGES = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "danish": "da", "dutch": "nl",
    "english": "en", "estonian": "et", "finnish": "fi", "french": "fr", "german": "de", "greek": "el",
    "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it", "lithuanian": "lt",
    "norwegian": "no", "portuguese": "pt", "romanian": "ro", "russian": "ru", "spanish": "es",
    "swedish": "sv", "turkish": "tr",
}  # fmt: skip
_REMEMBERED_WORDS = 1_000_000


@functools.cache
def stems(language: str) -> Analyser:
    """
    >>> stems("german")(["Die Häuser und das Haus"]).terms.to_pylist()
    ['', 'haus', '', '', 'haus']
    """
    code = _LANGUAGES.get(language.lower(), language.lower())
    if code not in _LANGUAGES.values():
        raise InputError(f"no stemmer for the language {language!r}; choose from {', '.join(_LANGUAGES)}")
    return _Stemmer(code).analyse


class _Stemmer:
    """Remembers each word's stem, for all recommenders and publishers."""

    def __init__(self, code: str) -> None:
        import Stemmer
        import stopwordsiso

        self._snowball, self._stop_words = Stemmer.Stemmer(code, 0), stopwordsiso.stopwords(code)
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._words, self._stems, self._stem_of = new_names(), new_names(), np.zeros(1, np.int32)

    def analyse(self, texts: list[str]) -> Bags:
        words, ends = split_words(list(map(clean, texts)))
        with self._lock:
            if self._words.size > _REMEMBERED_WORDS:
                self._forget()
            known = self._words.size
            self._words, numbers = number_all(self._words, words)
            if self._words.size > known:
                self._stem_from(known)
            return Bags(self._stems.to_arrow().take(self._stem_of[numbers]), np.ones(len(words)), ends)

    def _stem_from(self, first: int) -> None:
        words = [word.lower() for word in self._words.to_arrow()[first:].to_pylist()]
        found = self._snowball.stemWords(["" if word in self._stop_words else word for word in words])
        self._stems, numbers = number_all(self._stems, pa.array(found, pa.string()))
        self._stem_of = grown(self._stem_of, self._words.size)
        self._stem_of[first : self._words.size] = numbers


def split_words(texts: list[str]) -> tuple[pa.Array, Array]:
    """The runs of letters and digits in all the texts, and where each text's runs end."""
    encoded = [text.encode() + b" " for text in texts]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    letters, offsets = np.empty(len(data), np.uint8), np.zeros(len(data) // 2 + 1, np.int32)
    ends = np.array(list(map(len, encoded)), np.int64).cumsum()
    words = _split(data, _letters_and_digits(), letters, offsets, ends)
    return pa.StringArray.from_buffers(words, pa.py_buffer(offsets), pa.py_buffer(letters)), ends


@functools.cache
def _letters_and_digits() -> Array:
    """A truth value for each code point."""
    return np.strings.isalnum(np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1"))


@kernel
def _split(data: Array, is_wanted: Array, letters: Array, offsets: Array, ends: Array) -> int:
    """Copy the words out of UTF-8 texts that each end in a space. `ends` goes from bytes to words."""
    at = copied = words = 0
    for text in range(len(ends)):
        while at < ends[text]:
            code, width = wide(data[at]), 1
            if code >= 0x80:
                width = 2 + (code >= 0xE0) + (code >= 0xF0)
                code &= 0x7F >> width
                for step in range(1, width):
                    code = code << 6 | data[at + step] & 0x3F
            if is_wanted[code]:
                for step in range(width):
                    letters[copied + step] = data[at + step]
                copied += width
            elif copied > offsets[words]:
                words += 1
                offsets[words] = copied
            at += width
        ends[text] = words
    return words
