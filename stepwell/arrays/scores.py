"""A split's scores, stored as one array a column, in the order of the split."""

from collections.abc import Iterator, Mapping

from stepwell.arrays.files import Files
from stepwell.curriculum.bins import cut, groups_for, ranks_of
from stepwell.curriculum.scores import Scored
from stepwell.curriculum.types import Array, Ints


def score_columns(
    scored: Scored, labels: Ints, rank_by: str, bins: int, balance: str
) -> dict[str, Array]:
    """`rank` and `bin`, every score by its name, then the other facts."""
    ranks = ranks_of(scored.scores[rank_by].key)
    placed = {"rank": ranks, "bin": cut(ranks, groups_for(labels, balance), bins)}
    return placed | {name: score.value for name, score in scored.scores.items()} | scored.facts


class StoredColumns(Mapping[str, Array]):
    """Each column is mapped into memory when it is first read."""

    def __init__(self, files: Files, names: Mapping[str, str]) -> None:
        self._files, self._names = files, names
        self._opened: dict[str, Array] = {}

    def __getitem__(self, column: str) -> Array:
        if column not in self._opened:
            self._opened[column] = self._files.load(self._names[column])
        return self._opened[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
