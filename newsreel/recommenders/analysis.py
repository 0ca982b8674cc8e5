"""Turns an article's attributes into terms with counts."""

import functools
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping

from newsreel.errors import InputError
from newsreel.events import split_keywords

Analyser = Callable[[str], Mapping[str, float]]

# Snowball's languages that also have a list of stop words.
_LANGUAGES = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "danish": "da", "dutch": "nl",
    "english": "en", "estonian": "et", "finnish": "fi", "french": "fr", "german": "de", "greek": "el",
    "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it", "lithuanian": "lt",
    "norwegian": "no", "portuguese": "pt", "romanian": "ro", "russian": "ru", "spanish": "es",
    "swedish": "sv", "turkish": "tr",
}  # fmt: skip
_WORD = re.compile(r"[^\W_]+")
# The labels that spaCy's models give to people, places and organisations.
_ENTITY_LABELS = frozenset(
    {"PER", "PERSON", "PRS", "persName", "LOC", "GPE", "GPE_LOC", "GPE_ORG", "placeName", "ORG", "orgName"}
)
# Several recommenders read the same text, one soon after the other.
_REMEMBERED_TEXTS = 4096
_REMEMBERED_WORDS = 200_000


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\N{SOFT HYPHEN}", ""))


keywords: Analyser = functools.lru_cache(_REMEMBERED_TEXTS)(split_keywords)


@functools.cache
def stems(language: str) -> Analyser:
    """Lower-cased runs of letters and digits, less stop words, stemmed.

    >>> dict(stems("german")("Die Häuser und das Haus"))
    {'haus': 2}
    """
    import Stemmer
    import stopwordsiso

    code = _LANGUAGES.get(language.lower(), language.lower())
    if code not in _LANGUAGES.values():
        raise InputError(f"no stemmer for the language {language!r}; choose from {', '.join(_LANGUAGES)}")
    stemmer, stop_words, lock = Stemmer.Stemmer(code, 0), stopwordsiso.stopwords(code), threading.Lock()

    @functools.lru_cache(_REMEMBERED_WORDS)
    def stem(word: str) -> str:
        with lock:
            return "" if word.lower() in stop_words else stemmer.stemWord(word.lower())

    @functools.lru_cache(_REMEMBERED_TEXTS)
    def analyse(text: str) -> Mapping[str, float]:
        return Counter(filter(None, map(stem, _WORD.findall(clean(text)))))

    return analyse


@functools.cache
def entities(model: str) -> Analyser:
    """The people, places and organisations that a spaCy model finds."""
    if not model:
        raise InputError("name a spaCy model, as in similarity-entities:model=de_core_news_sm")
    try:
        import spacy
    except ImportError as error:
        raise InputError(
            "finding entities needs spaCy: install newsreel with its extra 'entities'"
        ) from error
    try:
        pipeline = spacy.load(model, exclude=["tagger", "parser", "lemmatizer", "morphologizer"])
    except OSError as error:
        raise InputError(f"the spaCy model {model!r} is not installed: {error}") from error
    lock = threading.Lock()

    @functools.lru_cache(_REMEMBERED_TEXTS)
    def analyse(text: str) -> Mapping[str, float]:
        with lock:
            found = pipeline(clean(text)[: pipeline.max_length]).ents
        return Counter(entity.text.lower() for entity in found if entity.label_ in _ENTITY_LABELS)

    return analyse
