"""The names of the update rules, apart from JAX so that the command line lists them at once."""

from typing import Literal, get_args

from jaxera.errors import InputError

Rule = Literal["learned", "forces", "energy", "energy-published", "cap", "none"]
RULES: tuple[Rule, ...] = get_args(Rule)


def require_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f"unknown update rule {rule!r}; choose from {', '.join(RULES)}")
