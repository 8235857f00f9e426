"""The fields of `jaxera.nli.Settings`, as flags of the commands that train."""

from collections.abc import Callable
from dataclasses import fields, make_dataclass
from typing import Annotated, cast

import tyro

from jaxera.nli.settings import Settings


def with_settings[Command](help_key: str) -> Callable[[type[Command]], type[Command]]:
    """Add a flag, None by default, for each setting that has help under this key."""

    def extend(command: type[Command]) -> type[Command]:
        flags = [
            (field.name, Annotated[field.type | None, tyro.conf.arg(help=help)], None)  # type: ignore[operator]
            for field in fields(Settings)
            if (help := field.metadata[help_key]) and not hasattr(command, field.name)
        ]
        own = {"__doc__": command.__doc__, "__module__": command.__module__}
        extended = make_dataclass("Flags", flags, bases=(command,), namespace=own, frozen=True)
        return cast(type[Command], extended)

    return extend
