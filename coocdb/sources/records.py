"""JSON values and Python values as rows."""

import reprlib
from typing import Any

from coocdb.arrays import Integers
from coocdb.sources.batch import Batch
from coocdb.sources.fields import Record
from coocdb.sources.origin import BadValue, Faults, MissingFieldError
from coocdb.sources.plain import is_missing
from coocdb.sources.roles import Roles, require_fields
from coocdb.sources.rows import Rows


def read_items(items: list[Any], numbers: Integers, faults: Faults, is_first: bool) -> Batch:
    """Each item is a dict, a text or a list of tokens. The first ones must show the text field."""
    text_field = Roles.of(faults.origin.options).text
    has_bare_items = not {dict}.issuperset(map(type, items))

    def record(item: Any) -> Record:
        if isinstance(item, dict):
            return item
        if is_missing(item) or isinstance(item, str | list):
            return {text_field: "" if is_missing(item) else item}
        raise BadValue(f"expected a text, a list of tokens or fields, not {reprlib.repr(item)}")

    records = [each or {} for each in faults.each(record, items)] if has_bare_items else items
    if is_first and (names := set().union(*records)):
        try:
            require_fields(faults.origin, sorted(names))
        except MissingFieldError as error:
            return faults.origin.left_out(error)
    return Rows(faults, numbers, records=records).batch()
