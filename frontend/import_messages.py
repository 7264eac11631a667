"""An import's errors and notes in the words of the form.

They are stored naming each option by its flag, as a dataset that a command added has a page too.
"""

import re
from dataclasses import fields

from stepwell.arrays.importing import ImportOptions
from stepwell.study.settings import field_label

FLAGS = "|".join(option.name.replace("_", "-") for option in fields(ImportOptions))
# What stands between quotation marks is the user's own text.
QUOTED_OR_FLAG = re.compile(rf"“[^”]*”|(?<= )--({FLAGS})(?![\w-])")


def with_field_labels(message: str) -> str:
    def worded(found: re.Match[str]) -> str:
        return f"the field “{field_label(found[1].replace('-', '_'))}”" if found[1] else found[0]

    return QUOTED_OR_FLAG.sub(worded, message)
