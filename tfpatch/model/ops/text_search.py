"""Finds which of many texts contain a string, cheaply even when asked for each of many ops."""

import re
from collections import defaultdict
from collections.abc import Mapping

# To index the words of the texts costs about as much as this many plain searches of them.
_SEARCHES_BEFORE_INDEXING = 20
# A table for bytes.translate, which turns all but letters, digits and `_` into spaces.
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))


class TextSearch:
    """Some files' texts, by path. An answer is the same whether or not the index gave it."""

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.texts = texts
        self._positions = {path: position for position, path in enumerate(texts)}
        self._answers: dict[str, list[str]] = {}
        self._paths_by_word: dict[bytes, list[str]] = defaultdict(list)
        self._vocabulary: bytes | None = None  # each word once, with a space on either side

    def paths_with(self, string: str) -> list[str]:
        """Return the files that contain a string, even inside a longer word, in their order."""
        if string not in self._answers:
            needle = string.encode()
            is_part_of_a_word = re.fullmatch(rb"\w+", needle)
            if is_part_of_a_word and len(self._answers) >= _SEARCHES_BEFORE_INDEXING:
                paths = self._look_up(needle)
            else:
                paths = [path for path, text in self.texts.items() if needle in text]
            self._answers[string] = paths
        return list(self._answers[string])

    def _look_up(self, needle: bytes) -> list[str]:
        """Search the vocabulary, which is far shorter than the texts, for words with this part."""
        vocabulary = self._vocabulary or self._index_words()
        matching = set()
        position = vocabulary.find(needle)
        while position >= 0:
            word_start = vocabulary.rindex(b" ", 0, position) + 1
            word_end = vocabulary.index(b" ", position)
            matching.update(self._paths_by_word[vocabulary[word_start:word_end]])
            position = vocabulary.find(needle, word_end)
        return sorted(matching, key=self._positions.__getitem__)

    def _index_words(self) -> bytes:
        for path, text in self.texts.items():
            for word in set(text.translate(_ONLY_WORDS).split()):
                self._paths_by_word[word].append(path)
        self._vocabulary = b" %s " % b" ".join(self._paths_by_word)
        return self._vocabulary
