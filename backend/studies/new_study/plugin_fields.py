"""A plug-in's options as fields of the study form, named such as `student.model.mlp.width`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from stepwell.study.about import Setting
from stepwell.study.plugins import Mention
from stepwell.study.values import option_setting


def options_of(path: str, setting: Setting, chosen: str) -> dict[str, Setting]:
    """By field. There are none unless `chosen` is the bare name of a plug-in."""
    options = plugin.options if (plugin := setting.about.added.get(chosen)) else {}
    return {f"{path}.{chosen}.{name}": option_setting(name, own) for name, own in options.items()}


def taken_apart(path: str, setting: Setting, values: Sequence[str]) -> dict[str, list[str]]:
    """The setting's own field and its options'. What fields could not say exactly stays as text."""
    mentions, fields = [Mention.read(value) for value in values], {path: list(values)}
    for place, mention in enumerate(mentions):
        if mention and (plugin := setting.about.added.get(mention.name)):
            alone = sum(bool(other and other.name == mention.name) for other in mentions) == 1
            if (
                alone
                and mention.version == plugin.version
                and {*mention.options} == {*plugin.options}
            ):
                fields[path][place] = mention.name
                fields |= {f"{path}.{mention.name}.{n}": [v] for n, v in mention.options.items()}
    return fields


def put_together(
    path: str, setting: Setting, chosen: str, typed: Mapping[str, list[str]]
) -> Iterator[str]:
    """Several values of an option make a grid, as those of any setting do."""
    given = {
        own.name: typed[field]
        for field, own in options_of(path, setting, chosen).items()
        if typed.get(field)
    }
    for values in product(*given.values()):
        yield str(Mention(chosen, "", dict(zip(given, values, strict=True))))
