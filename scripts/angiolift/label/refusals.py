"""Slicer shows the answer to a request that failed, and nothing else that the server has to say."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from angiolift.errors import InputError, describe


@contextmanager
def refusals_as_http() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(422, str(error).replace("add --force", "tick force in Options")) from None
    except (OSError, MemoryError) as error:
        raise HTTPException(500, describe(error)) from None
