"""Each image's label and split, from the files beside the images and from their folders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from stepwell.arrays.importing import (
    as_text,
    path_parts,
    split_mentioned,
    split_named,
)
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, listed, plain, whole_number
from stepwell.worker.importers.folders import Place, places_of
from stepwell.worker.importers.image_paths import IMAGE_FOLDERS
from stepwell.worker.importers.label_files import LabelFile, Line
from stepwell.worker.importers.label_search import label_candidates, read_label_files
from stepwell.worker.importers.labelling import by_number
from stepwell.worker.importers.phrases import counted
from stepwell.worker.importers.source import Part, Request, Sample, Source
from stepwell.worker.importers.split_lists import in_listed_splits, one_for_each_split, split_lists
from stepwell.worker.importers.tree import Tree

Places = Mapping[str, Place]


def read_listing(tree: Tree, request: Request) -> Source | None:
    """None if no file adds to what the folders say. The report then names the files."""
    candidates = label_candidates(tree, request)
    if not candidates:
        return None
    places = _class_folders(tree)
    found, errors = read_label_files(tree, candidates, request)
    tables, names = _label_tables(found, places, errors, request)
    lines = _labelled_lines(tables, names, places, request) if tables else []
    if not lines:
        tables, lines = [], [Line(file, p.label, p.split) for file, p in places.items() if p.label]
    lists = split_lists([each for each in found if each not in tables], lines, errors)
    if lists:
        lines = in_listed_splits(lines, lists, request)
        labels = listed([each.name for each in tables]) or "the class folders"
        request.warnings.append(
            f"The splits come from {listed([e.name for e in lists])}, and the labels from {labels}."
        )

    used = [*tables, *lists]
    unused = {*map(as_text, candidates)} - {name for each in used for name in each.names}
    errors |= {e.name: e.no_labels for e in found if e.no_labels and not (lines and e.guessed)}
    if not lines:
        _refuse(tree, unused, errors)
    _report_unused(unused, errors, found, request)
    if not used:
        return None
    request.warnings += dict.fromkeys(note for each in used for note in each.notes)
    known, splits = {line.file for line in lines}, {"train", *(line.split for line in lines)}
    for file in sorted({*tree.images} - known):
        # A split without any labels is reported as one, not file by file.
        if (place := places.get(file)) and not place.label and place.split not in splits:
            lines.append(Line(file, "", place.split))
        else:
            request.skip(
                as_text(file), f"it has no row in {listed([e.name for e in lists or used])}"
            )
    request.not_used({*tree.files} - {*tree.images, *candidates} - known if tree.files[1:] else ())
    return _source(tree, lines, {line.file for table in tables for line in table.lines}, request)


def _class_folders(tree: Tree) -> dict[str, Place]:
    """Each image's place, with no label where its folder is not a class."""
    places = places_of(tree)
    labels = {label for _, label in places.values()} - {""}
    tests = {label: split for label in labels if (split := split_named(label)) in ("test", "val")}
    classes = len(labels - {*tests}) > 1 and not any(
        plain(name) in IMAGE_FOLDERS for name in labels
    )
    return {
        file: Place(tests.get(label) or split, label if classes and label not in tests else "")
        for file, (split, label) in places.items()
    }


def _label_tables(
    found: Sequence[LabelFile], places: Places, errors: dict[str, InputError], request: Request
) -> tuple[list[LabelFile], dict[str, str]]:
    """The files that label the images, and the class folders that their labels stand for.

    A CSV with a label column goes before the others, which add only splits that it lacks.
    """
    labelled = [each for each in found if not each.no_labels]
    declared = one_for_each_split([each for each in labelled if each.declared])
    taken = {line.file for table in declared for line in table.lines}
    splits = {table.split or "train" for table in declared}
    others, names = [], dict[str, str]()
    for each in labelled:
        if each.declared or (each.split or "train") in splits:
            continue
        try:
            same = _folder_names(each.lines, places)
        except InputError as error:
            errors[each.name] = error
            continue
        if same:
            names |= same
        elif taken.isdisjoint(line.file for line in each.lines):
            others.append(each)
    # A guess does not overrule class folders, unless the file's name bears it out.
    doubted = [each for each in others if each.is_doubtful and _in_classes(each.lines, places)]
    if doubted:
        _note_folders_win(doubted, "", request)
    others = [each for each in others if each not in doubted]
    return declared + one_for_each_split(others), names


def _in_classes(lines: Sequence[Line], places: Places) -> set[tuple[str, str]]:
    """Each label with the class folders that its images are in."""
    pairs = ((line.label, places[line.file].label) for line in lines if line.file in places)
    return {pair for pair in pairs if all(pair)}


def _folder_names(lines: Sequence[Line], places: Places) -> dict[str, str]:
    """The class folder of each label, if the labels say just what the folders do."""
    pairs = _in_classes(lines, places)
    names = dict(pairs)
    outside = any(line.file in places and not places[line.file].label for line in lines)
    return {} if outside or len({*names.values()}) < len(pairs) else names


def _labelled_lines(
    tables: Sequence[LabelFile], names: Mapping[str, str], places: Places, request: Request
) -> list[Line]:
    """The tables' rows, with the class folders of the splits that they leave out.

    There are none if the class folders are to give all the labels.
    """
    files = {line.file for table in tables for line in table.lines}
    unlisted = [Line(f, p.label, p.split) for f, p in places.items() if p.label and f not in files]
    named = {table.split for table in tables}
    lines = _joined(tables, by_name=len(named) > 1 or bool(unlisted and named <= {"test", "val"}))
    labels = {line.label for line in lines} - {""}
    covered = {line.split for line in lines}
    covered |= {place.split for file, place in places.items() if place.label and file in files}
    open_splits = {"train", "test", *["val"] * ("test" not in covered)} - covered
    others = [line for line in unlisted if line.split in open_splits]
    declared, in_classes = all(each.declared for each in tables), _in_classes(lines, places)
    left_out = sum(
        not declared or as_text(Path(line.file).parent.name) in labels
        for line in unlisted
        if in_classes or line.split not in open_splits
    )
    if left_out and not request.columns_found:
        _note_folders_win(
            tables, f", which leaves out {counted(left_out, 'image')} in them", request
        )
        return []
    if not lines:
        raise InputError(
            f"{listed([t.name for t in tables])} has no rows to import below its header."
        )
    if not declared and (others or in_classes or any(each.guessed for each in tables)):
        request.warnings.append(f"The labels come from {listed([each.name for each in tables])}.")
    if not others or files.isdisjoint(places):
        return lines
    folders = {line.label for line in others}
    numbers, names = by_number(folders), {**names, **_folder_names(lines, places)}
    names = {
        label: names.get(label)
        or (label if label in folders else numbers.get(whole_number(label), label))
        for label in labels
    }
    if len(labels) > 1 and folders.isdisjoint(names.values()):
        raise InputError(
            f"The labels of {tables[0].name}, such as {listed(sorted(labels), 3)}, are none of the "
            f"class folders, such as {listed(sorted(folders), 3)}; use the folders' names in it."
        )
    return others + [line._replace(label=names.get(line.label, "")) for line in lines]


def _note_folders_win(tables: Sequence[LabelFile], why: str, request: Request) -> None:
    request.warnings.append(
        f"The class folders give the labels, not {listed([each.name for each in tables])}{why}. "
        "To use a table instead, choose its labels with --label-column."
    )


def _joined(tables: Sequence[LabelFile], by_name: bool) -> list[Line]:
    """Splits are as the rows say, or the tables' names, or the images' folders if they all do."""
    in_named = {line.file for table in tables if table.split for line in table.lines}
    lines = [
        line._replace(split=line.split or table.split) if by_name else line
        for table in tables
        for line in table.lines
        if table.split or line.file not in in_named
    ]
    if any(line.split for line in lines):
        return [line._replace(split=line.split or "train") for line in lines]
    folders = [line.file.rpartition("/")[0] for line in lines]
    labels = {line.label for line in lines}
    named = {}
    for folder in set(folders):
        parts = [part for part in path_parts(folder) if as_text(part) not in labels]
        named[folder] = split_mentioned("/".join(parts))
    usable = {named[f] for f, line in zip(folders, lines, strict=True) if not line.problem}
    if None in usable or "train" not in usable:
        named = dict.fromkeys(named, usable.pop() if len(usable) == 1 else None)
    pairs = zip(folders, lines, strict=True)
    return [line._replace(split=named[folder] or "train") for folder, line in pairs]


def _refuse(tree: Tree, unused: set[str], errors: Mapping[str, InputError]) -> None:
    """Say why no file labels the images, unless their folders may yet do so."""
    folders = {Path(file).parent.name for file in tree.images}
    if len({name for name in folders if not split_named(name)}) > 1:
        return
    if errors:
        raise errors[min(errors, key=lambda name: not name.lower().endswith(TABLE_SUFFIXES))]
    if tree.images:
        raise InputError(
            "The images are not in a folder for each class, and Stepwell finds no labels in "
            f"{listed(sorted(unused))}. Add a CSV file with the columns “file” and “label”."
        )


def _report_unused(
    unused: set[str], errors: Mapping[str, InputError], found: Sequence[LabelFile], request: Request
) -> None:
    explained = sorted(errors.keys() & unused)[:3]
    request.warnings += [f"A table is not used: {errors[name]}" for name in explained]
    unused = unused - {*explained}
    request.not_used(understood := unused & {each.name for each in found})
    if doubtful := sorted(unused - understood, key=lambda name: (name.count("/"), name)):
        request.warnings.append(
            f"These files might hold labels or splits, but are not used: {listed(doubtful, 12)}."
        )


def _source(tree: Tree, lines: Sequence[Line], by_tables: set[str], request: Request) -> Source:
    # A table may have a row for each box or annotator.
    kept = list(dict.fromkeys(lines))
    if repeated := len(lines) - len(kept):
        request.warnings.append(
            f"Left out, as they repeat earlier ones: {counted(repeated, 'row')}."
        )

    def samples(rows: Ints) -> Iterator[Sample]:
        for row in rows:
            file, _, _, problem = kept[row]
            yield Sample(as_text(file), None if problem else tree.root / file, problem)

    parts = Part([line.label for line in kept], samples).by_split([line.split for line in kept])
    ordered = {line.split for line in kept if line.file in by_tables}
    parts = {split: replace(part, ordered=split in ordered) for split, part in parts.items()}
    return Source(parts, renumbered=bool(repeated))
