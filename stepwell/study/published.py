"""The test accuracies, in percent, of Kommalage et al. (arXiv:2606.17706): one run each."""

from dataclasses import replace

from stepwell.study.design import Cell
from stepwell.study.settings import SAMPLES, Curriculum, Data, Student, Teacher

CIFAR10 = "ef3b3b96249f83930e551ce1980ad864ad8a85401b5d74d34ce39f41e22aa495"
"""The key of the whole of CIFAR-10, in its original order."""
COLUMNS = ("baseline", "pacing", "curriculum", "anti-curriculum")
TABLE = {
    ("resnet18", "cosine"): (89.20, 84.44, 86.13, 79.94),
    ("resnet18", "stage-cosine"): (88.30, 87.30, 87.53, 86.43),
    ("vgg16", "cosine"): (89.57, 88.05, 87.86, 87.18),
    ("vgg16", "stage-cosine"): (89.48, 89.01, 88.75, 88.64),
}
ORDERS = {
    "12345": 88.85, "21435": 88.57, "32145": 88.79, "23514": 89.07, "25431": 88.64, "35124": 88.46,
    "41523": 88.07, "45231": 88.28, "34512": 86.29, "52143": 88.88, "53214": 89.08, "54321": 88.64,
}  # fmt: skip
"""With vgg16 and stage-cosine."""


def published(data_key: str, cell: Cell) -> dict[str, float]:
    """As fractions, by arm. Nothing unless the data and every setting are the paper's."""
    model, schedule = cell.student.model, cell.student.lr_schedule
    as_in_the_paper = (
        data_key == CIFAR10
        and cell.subject == SAMPLES
        and (model, schedule) in TABLE
        and cell.student == Student(model=model, lr_schedule=schedule)
        and replace(cell.teacher, seed=0) in (Teacher(model="resnet18"), Teacher(model="vgg16"))
        and (cell.curriculum, cell.data) == (Curriculum(), Data())
    )
    if not as_in_the_paper:
        return {}
    figures = dict(zip(COLUMNS, TABLE[model, schedule], strict=True))
    figures |= ORDERS if (model, schedule) == ("vgg16", "stage-cosine") else {}
    return {arm: round(percent / 100, 4) for arm, percent in figures.items()}
