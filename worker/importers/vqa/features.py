"""Bottom-up region features, streamed from TSV or HDF5; and GloVe's word vectors."""

import binascii
import pickletools
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from stepwell.arrays.appendable import AppendableArray
from stepwell.arrays.importing import as_text, path_parts
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.worker.importers.source import Context
from stepwell.worker.importers.tree import FileTree

Regions = Iterator[tuple[str, Array, Array]]
"""An image's key, its (regions, width) features, and its boxes on the scale 0 to 1."""
PLAIN_OPCODES = re.compile(
    r"PROTO|FRAME|MARK|STOP|MEMOIZE|(EMPTY_)?DICT|SETITEMS?|\w*PUT|\w*(INT[12]?|LONG1?|UNICODE|STRING)"
)


def image_key(name: str) -> str:
    """What an id, a file and a row of features share: 42 for COCO_val2014_000000000042.jpg."""
    stem = re.sub(r"\.[A-Za-z]\w{1,4}$", "", (path_parts(name) or [""])[-1])
    number = re.fullmatch(r"(?:.*_(?=\d{12}$))?0*(\d+)(\.0+)?", stem, re.ASCII)
    return number[1] if number else stem


def feature_files(tree: FileTree) -> list[str]:
    def holds_features(file: str) -> bool:
        with (tree.root / file).open("rb") as opened:
            return bool(re.match(rb"[^\t\n]+(\t\d+){3}\t[A-Za-z0-9+/=']{16}", opened.read(4096)))

    tables = (file for file in tree.files if re.search(r"(?i)\.tsv(\.\d+)?$", file))
    return [*filter(holds_features, tables), *tree.ending(".hdf5", ".h5")]


def store_features(
    tree: FileTree, files: list[str], wanted: Collection[str], context: Context
) -> tuple[dict[str, int], dict[str, Path]]:
    """The row of each wanted image that has features, and the files `features` and `boxes`."""
    rows: dict[str, int] = {}
    stores: dict[str, AppendableArray] = {}
    shape: tuple[int, ...] = ()
    for file in files:
        name, is_table = as_text(file), ".tsv" in file.lower()
        found = _tsv(tree.root / file, name, wanted) if is_table else _hdf5(tree, file, wanted)
        for key, features, boxes in found:
            context.progress(len(rows), len(wanted))
            if not stores:
                shape, parts = features.shape, {"features": features, "boxes": boxes}
                stores = {
                    part: AppendableArray(context.scratch / f"{part}.npy", np.float32, array.shape)
                    for part, array in parts.items()
                }
            if features.shape != shape:
                raise InputError(
                    f"{name}: image {key} has {len(features)} regions of {features.shape[1]} "
                    f"numbers, and others {shape[0]} of {shape[1]}. All need the same."
                )
            if not (np.isfinite(features).all() and np.isfinite(boxes).all()):
                context.skip(f"{name}, image {key}", "its features are not all finite numbers")
            elif key not in rows:
                rows[key] = len(rows)
                stores["features"].extend(features[None])
                stores["boxes"].extend(boxes[None])
    return rows, {part: store.close() for part, store in stores.items()}


def _tsv(path: Path, name: str, wanted: Collection[str]) -> Regions:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            given, _, rest = line.strip().partition(b"\t")
            if (key := image_key(given.decode("utf-8-sig", "replace"))) not in wanted:
                continue
            try:
                width, height, count, *coded = rest.split(b"\t")
                # Python 3 writes bytes into a table as b'…'.
                plain = (cell[2:-1] if cell.startswith(b"b'") else cell for cell in coded)
                boxes, features = (np.frombuffer(binascii.a2b_base64(c), "<f4") for c in plain)
                scale = np.array([int(width), int(height)] * 2)
                parsed = features.reshape(int(count), -1), boxes.reshape(int(count), 4) / scale
            except ValueError as error:
                raise InputError(
                    f"{name}, row {number}: it is cut short, or is not image_id, image_w, image_h, "
                    "num_boxes, boxes and features."
                ) from error
            yield key, *parsed


def _hdf5(tree: FileTree, file: str, wanted: Collection[str]) -> Regions:
    import h5py

    name, index = as_text(file), _index(tree, file)
    try:
        with h5py.File(tree.root / file, "r") as store:
            links = (store.get(part, getlink=True) for part in ("image_features", "image_bb"))
            if not all(isinstance(link, h5py.HardLink) for link in links):
                raise InputError(f"{name} needs the arrays image_features and image_bb.")
            features, boxes = store["image_features"], store["image_bb"]
            if any(array.external or array.is_virtual for array in (features, boxes)):
                raise InputError(f"{name} keeps its arrays in other files.")
            if features.ndim != 3 or boxes.shape != (*features.shape[:2], 4):
                raise InputError(f"{name}: every image needs the same number of regions and boxes.")
            for key, row in sorted(index.items(), key=lambda pair: pair[1]):
                if not 0 <= row < len(features):
                    raise InputError(f"{name} has no row {row}, which its index gives image {key}.")
                if key in wanted:
                    # The file lacks the image's size, so the boxes' own extent stands in.
                    extent = np.maximum(boxes[row][:, 2:].max(axis=0), 1)
                    yield key, features[row], boxes[row] / np.tile(extent, 2)
    except OSError as error:
        raise InputError(f"{name} is damaged, incomplete or not an HDF5 file.") from error


def _index(tree: FileTree, file: str) -> dict[str, int]:
    """A pickled dict of image ids and rows, read by listing its constants."""
    pickles = [each for each in tree.ending(".pkl", ".pickle") if not each.endswith("_ids.pkl")]
    paired = [each for each in pickles if each.startswith(file.rpartition(".")[0])] or pickles
    if len(paired) != 1:
        example = f"{Path(file).stem}_imgid2idx.pkl"
        raise InputError(f"{as_text(file)} needs one index of its images beside it, as {example}.")
    try:
        steps = list(pickletools.genops((tree.root / paired[0]).read_bytes()))
        if not all(PLAIN_OPCODES.fullmatch(code.name) for code, _, _ in steps):
            raise ValueError("it holds more than numbers and text")
        values = [
            value for code, value, _ in steps if re.search("INT|LONG[14]?$|UNI|STR", code.name)
        ]
        pairs = zip(values[::2], values[1::2], strict=True)
        return {image_key(str(image)): int(str(row)) for image, row in pairs}
    except ValueError as error:
        raise InputError(
            f"{as_text(paired[0])} is not a plain dict of image ids and rows."
        ) from error


def glove_vectors(path: Path, words: Mapping[str, int]) -> Array:
    """A row for each word's number, NaN where the file lacks the word. Row 0 is no word."""
    found: dict[int, list[float]] = {}
    with path.open("rb") as file:
        for line in file:
            word, _, rest = line.partition(b" ")
            # A few of GloVe's words have spaces in them, and start as another does.
            if (number := words.get(word.decode("utf-8-sig", "replace"))) and number not in found:
                with suppress(ValueError):
                    found[number] = [float(value) for value in rest.split()]
    widths = {len(vector) for vector in found.values()}
    if len(widths) != 1 or not np.isfinite(list(found.values())).all() or 0 in widths:
        raise InputError(f"{path.name} has no vectors of one length for the questions' words.")
    vectors = np.full((len(words) + 1, widths.pop()), np.nan, dtype=np.float32)
    vectors[list(found)] = list(found.values())
    return vectors
