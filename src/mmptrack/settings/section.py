"""What the sections of a settings file share."""

from typing import Any, get_args

from pydantic import ValidationInfo, field_validator

from mmptrack.documents import Document


class Section(Document):
    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        choices = (choice for part in get_args(kind) for choice in get_args(part) or [part] if isinstance(choice, str))
        return next((choice for choice in choices if choice.lower() == str(value).lower()), value)
