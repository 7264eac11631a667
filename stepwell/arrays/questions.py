"""A VQA dataset's stored questions. A sample is a question, and its label is its type."""

from dataclasses import dataclass

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.caching import cached_property
from stepwell.curriculum.types import Array

MOST_TOKENS = 14
IN_DISTRIBUTION = "in-distribution"
"""The second test split of a dataset whose `test` has other priors than its training set."""


@dataclass(frozen=True)
class Questions:
    """`questions[name]` is one of these arrays. Those marked * may be absent.

    By sample id: `tokens` (N, 14), which count into `words` from 1, padded in front with 0;
    `answers` (N, K) and `answer`, the main one, which count into `answer_names`, padded with -1;
    `answer_type`; `image`, a row of the snapshot's `inputs` or -1; and `region`*, a row of
    `features`* (images, regions, width) and `boxes`*. By word, from 1: `glove`*, NaN if unknown.
    """

    files: Files
    snapshot: Snapshot

    def __contains__(self, name: str) -> bool:
        return name in self.snapshot.questions

    def __getitem__(self, name: str) -> Array:
        return self.files.load(self.snapshot.questions[name])

    @cached_property
    def text(self) -> Blobs:
        return Blobs(self.files, self.snapshot.questions["text"])

    @cached_property
    def words(self) -> Blobs:
        return Blobs(self.files, self.snapshot.questions["words"])

    @cached_property
    def answer_names(self) -> Blobs:
        return Blobs(self.files, self.snapshot.questions["answer_names"])
