"""scikit-learn's checks, in our terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from array_api_compat import is_torch_array
from sklearn.exceptions import NotFittedError

from shotcast.core.backend import to_host
from shotcast.core.errors import InputError

FLOATS = (np.float64, np.float32, np.float16)


class _UnfittedError(InputError, NotFittedError):
    pass


class _WrongTypeError(InputError, TypeError):
    pass


@contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's checks fail with `InputError`, and still with the type that its users catch."""
    try:
        yield
    except InputError:
        raise
    except NotFittedError as error:
        raise _UnfittedError(str(error)) from error
    except (TypeError, ValueError) as error:
        raise (_WrongTypeError if isinstance(error, TypeError) else InputError)(str(error)) from error


def plain(values: Any) -> Any:
    return to_host(values) if is_torch_array(values) else values
