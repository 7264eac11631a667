"""Finds out what is at a location. A format is one function, listed here."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from glob import escape
from pathlib import Path

from stepwell.arrays.files import Files
from stepwell.arrays.importing import NAMED, as_text, split_mentioned
from stepwell.arrays.snapshot import Imported
from stepwell.errors import InputError
from stepwell.tables import listed
from stepwell.worker.importers.archives import ARCHIVE_SUFFIXES, unpacked
from stepwell.worker.importers.decoding import Decoded, decode_parts
from stepwell.worker.importers.folders import read_folders
from stepwell.worker.importers.label_rules import read_labelled_images
from stepwell.worker.importers.npz import read_npz
from stepwell.worker.importers.parquet import read_parquet
from stepwell.worker.importers.published import known_name, named_tree, read_published
from stepwell.worker.importers.source import Context, Part, Source
from stepwell.worker.importers.texts import decode_texts, read_texts
from stepwell.worker.importers.tree import FileTree, tree_at
from stepwell.worker.importers.vqa.records import read_questions
from stepwell.worker.importers.vqa.storing import import_questions

Importer = Callable[[Files], Imported]
"""Stores a source that is more than a label for each sample."""
Format = Callable[[FileTree, Context], Source | Importer | None]
"""Returns None for files that are not its own. The first to answer wins."""


def _read_vqa(tree: FileTree, context: Context) -> Importer | None:
    source = read_questions(tree, context)
    return partial(import_questions, source, context) if source else None


PACKED_FORMATS: tuple[Format, ...] = (read_published, read_parquet, read_npz)
"""Files that hold many images each. An archive beside them is left alone."""
FILE_FORMATS: tuple[Format, ...] = (_read_vqa, read_texts, read_labelled_images, read_folders)
"""A file for each image. These are tried once the archives are unpacked."""
ARCHIVE_DEPTH = 2


def source_at(downloads: Path, context: Context) -> Source | Importer:
    tree = _tree(downloads, context)
    for depth in range(ARCHIVE_DEPTH + 1):
        if source := _first(PACKED_FORMATS, tree, context):
            return source
        archives = tree.ending(*ARCHIVE_SUFFIXES)
        packed = tree.has_few_images or len(tree.images) <= len(archives)
        if depth == ARCHIVE_DEPTH or not archives or not packed:
            break
        tree = unpacked(tree, context)
    if source := _first(FILE_FORMATS, tree, context):
        return source
    found = f"It has {listed(list(map(as_text, tree.files)))}." if tree.files else "It is empty."
    if context.skipped:
        found = "{file} is skipped, as {reason}.".format(**context.skipped[0])
    raise InputError(
        f"{Path(context.location).name or context.location} holds no images that Stepwell reads: "
        f"class folders, a table of labels, Parquet, .npz, questions, texts, or a zip or tar "
        f"of them. {found}"
    )


def decoder_for(source: Source) -> Callable[[dict[str, Part], Context], Decoded]:
    return decode_texts if source.holds_texts else decode_parts


def _tree(downloads: Path, context: Context) -> FileTree:
    location = context.location
    path = Path(os.path.abspath(os.path.expanduser(location)))  # noqa: PTH100, PTH111
    exists = bool(location) and context.allows(path) and os.path.exists(path)  # noqa: PTH110
    if (name := known_name(location)) and (location in NAMED or not exists):
        return named_tree(name, downloads)
    context.check_allowed(path, location)
    if not exists:
        raise InputError(
            f"There is no file or folder at {location}, and the datasets with a name are "
            f"{', '.join(NAMED)}."
        )
    if path.is_file() and context.allows(path.parent):
        _note_other_splits(path, context)
    return tree_at(path, context).unwrapped()


def _note_other_splits(path: Path, context: Context) -> None:
    """`train.csv` may be given alone by someone who expects `test.csv` to be found."""
    if split_mentioned(path.name) == "train":
        others = path.parent.glob(f"*{escape(path.suffix)}")
        beside = sorted(as_text(other.name) for other in others)
        if tests := [name for name in beside if split_mentioned(name) in ("test", "val")]:
            context.warnings.append(
                f"{listed(tests)}, beside {as_text(path.name)}, may hold its test split. "
                "To use that, import their folder."
            )


def _first(formats: Sequence[Format], tree: FileTree, context: Context) -> Source | Importer | None:
    return next(filter(None, (read(tree, context) for read in formats)), None)
