"""A case's Details, to and from the flat form that the API has."""

from datetime import date
from typing import Any

from cilia.v1.review_pb2 import Details
from cilia_core.vocabulary import Sample
from cilia_web import schemas

_DAYS = "birth_date", "collected_on"


def flat(details: Details) -> schemas.Details:
    fields = *details.ListFields(), *details.conditions.ListFields()
    stated = {field.name: value for field, value in fields if field.name != "conditions"}
    stated |= {name: date.fromisoformat(stated[name]) for name in _DAYS if name in stated}
    if "sample" in stated:
        stated["sample"] = Sample(stated["sample"])
    # A command may have filed what the API would not take, such as a longer name.
    return schemas.Details.model_construct(**stated)


def changed(details: Details, values: dict[str, Any]) -> Details:
    """None clears a field."""
    new = Details()
    new.CopyFrom(details)
    for name, value in values.items():
        holder: Any = new if name in Details.DESCRIPTOR.fields_by_name else new.conditions
        holder.ClearField(name)
        if value is not None:
            setattr(holder, name, value)
    return new
