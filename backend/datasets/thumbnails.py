"""Stored pixels as image files, and samples as cards with a thumbnail."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from io import BytesIO

import numpy as np
from PIL import Image

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.questions import Questions
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.tables import Json
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import NotFoundError
from stepwell.repeats import by_content

EXACT_SIDE = 64
"""Up to this side a thumbnail holds the very pixels that models see."""
THUMBNAIL_SIDE = 160
EXCERPT = 240
"""The characters of a text that its card shows."""


def image_row(samples: Samples, index: int) -> int:
    """In the dataset's pixels. -1 for a question that has no image."""
    sample = samples.data.ids[index]
    return int(samples.questions["image"][sample] if samples.questions else sample)


def picture(samples: Samples, index: int, sharp: bool = True) -> tuple[bytes, str]:
    """The sharper copy kept at import, or else the training pixels; with the media type."""
    sample, previews = image_row(samples, index), samples.dataset.extras.get("previews")
    if samples.texts:
        raise NotFoundError("This dataset holds texts, which have no image.")
    if sample < 0:
        raise NotFoundError("This question came without its image.")
    if sharp and previews and (kept := Blobs(samples.files, previews)[sample]):
        return kept, Image.MIME[str(Image.open(BytesIO(kept)).format)]
    return _encoded(_image(samples.data.inputs[sample]), "PNG"), "image/png"


@by_content
def thumbnail(pixels: Array) -> str:
    """A data URL, so that a batch of thumbnails takes one request."""
    image = _image(pixels)
    kind = "PNG" if max(image.size) <= EXACT_SIDE else "JPEG"
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return f"data:image/{kind.lower()};base64,{b64encode(_encoded(image, kind)).decode()}"


def cards(samples: Samples, indices: Iterable[int], by: str | None = None) -> list[Json]:
    """`score` is the column `by`, by default the one that the scoring ranks by."""
    if samples.questions:
        return [_question_card(samples, samples.questions, int(index)) for index in indices]
    data, columns = samples.data, samples.columns
    wanted = {"score": by or samples.spec.get("score"), "bin": "bin", "predicted": "predicted"}
    present = {key: columns[name] for key, name in wanted.items() if name in set(columns)}
    return [
        {"index": int(index), "split": samples.split, "label": int(data.labels[index])}
        | {key: present[key][index].item() if key in present else None for key in wanted}
        | face(samples, data.ids[index])
        for index in indices
    ]


def face(samples: Samples, sample: int) -> Json:
    if samples.texts is None:
        return {"thumbnail": thumbnail(np.asarray(samples.data.inputs[sample]))}
    text = samples.texts[sample].decode()
    return {"thumbnail": None, "text": text[:EXCERPT] + "…" * (len(text) > EXCERPT)}


def _question_card(samples: Samples, questions: Questions, index: int) -> Json:
    sample, shown = samples.data.ids[index], None
    if image_row(samples, index) >= 0:
        pixels = np.asarray(Image.open(BytesIO(picture(samples, index)[0])))
        shown = thumbnail(np.atleast_3d(pixels))
    given = Counter(answer for answer in questions["answers"][sample].tolist() if answer >= 0)
    return {
        "index": index,
        "split": samples.split,
        "label": int(samples.data.labels[index]),
        "question": questions.text[sample].decode(),
        "answers": [[samples.answer_name(answer), count] for answer, count in given.most_common()],
        "thumbnail": shown,
    }


def _image(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _encoded(image: Image.Image, kind: str) -> bytes:
    file = BytesIO()
    image.save(file, kind, compress_level=1, quality=85)
    return file.getvalue()


def cards_of_ids(samples: Samples, ids: Ints) -> list[Json]:
    """Cards in the order of `ids`, from whichever split holds each. Excluded ones have none."""
    found: dict[int, Json] = {}
    for split in map(samples.of_split, ("train", "test")):
        places = np.searchsorted(split.data.ids, ids).clip(max=len(split.data.ids) - 1)
        here = split.data.ids[places] == ids
        found |= zip(ids[here].tolist(), cards(split, places[here]), strict=True)
    return [found[sample] | {"id": sample} for sample in ids.tolist() if sample in found]
