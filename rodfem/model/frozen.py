"""A read-only dict that, unlike a mapping proxy, can be pickled and copied."""

from typing import Any, NoReturn, TypeVar

Entry = TypeVar("Entry")


class FrozenDict(dict[Any, Entry]):
    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a description cannot be changed; make another, with dataclasses.replace")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
