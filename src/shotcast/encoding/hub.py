"""Files from the Hugging Face Hub, with a message for each way that it can fail."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shotcast.core.errors import InputError

_WEIGHTS = (".safetensors", ".bin", ".onnx")


class NoSuchModelError(InputError):
    pass


class NoNetworkError(InputError):
    pass


def _snapshots(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]), "snapshots")


def is_downloaded(repository: str) -> bool:
    return os.path.isdir(_snapshots(repository))


def has_weights(repository: str, revision: str) -> bool:
    return any(path.suffix in _WEIGHTS for path in (_snapshots(repository) / revision).rglob("*"))


def ask(repository: str, file: str, revision: str) -> None:
    """With no network this fails at once, where a download would try again for half a minute."""
    import huggingface_hub as hub

    hub.get_hf_file_metadata(hub.hf_hub_url(repository, file, revision=revision or None))


def download(repository: str, file: str, revision: str) -> Path | None:
    import huggingface_hub as hub

    known = hub.try_to_load_from_cache(repository, file, revision=revision or None)
    if known is not None and re.fullmatch("[0-9a-f]{40}", revision):  # a commit never changes
        return Path(known) if isinstance(known, str) else None
    with hub_errors(repository):
        try:
            if known is None:
                ask(repository, file, revision)
            return Path(hub.hf_hub_download(repository, file, revision=revision or None))
        except hub.errors.RemoteEntryNotFoundError:
            return None


def offers(repository: str, file: str, revision: str) -> bool:
    """Whether the model has it. That it has not is noted in the hub's cache, so that it is known with no network."""
    import huggingface_hub as hub

    known = hub.try_to_load_from_cache(repository, file, revision=revision)
    if known is not None:
        return isinstance(known, str)
    with hub_errors(repository):
        try:
            ask(repository, file, revision)
            return True
        except hub.errors.HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
    if not file.endswith(_WEIGHTS):  # a mirror may keep only one form of them
        note = _snapshots(repository).with_name(".no_exist") / revision / file
        with suppress(OSError):  # a cache that cannot be written still serves
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    return False


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    """Give each way that the hub can fail its own message, however deep a library has wrapped it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        explained = _explain(name, error)
        if explained is None:
            raise
        raise explained from error


def _explain(name: str, error: BaseException) -> InputError | None:
    from huggingface_hub import errors

    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) is not None and cause not in chain:
        chain.append(cause)

    def any_is(*kinds: type) -> bool:
        return any(isinstance(link, kinds) for link in chain)

    if any_is(errors.RemoteEntryNotFoundError):
        return None
    if any_is(errors.GatedRepoError):
        return InputError(f"{name} is gated. Accept its terms on its page on the hub, then log in with: hf auth login")
    if any_is(errors.RevisionNotFoundError):
        return InputError(f"{name} has no such revision. Check what follows the '@', or leave it out.")
    statuses = {link.response.status_code for link in chain if isinstance(link, errors.HfHubHTTPError)}
    if any_is(errors.RepositoryNotFoundError, errors.HFValidationError) or statuses & {401, 403, 404}:
        return NoSuchModelError(f"The Hugging Face Hub does not offer {name}. Check the name, and log in if private.")
    unreachable = any(type(link).__module__.startswith("httpx") for link in chain)
    if unreachable or statuses or any_is(errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled):
        return NoNetworkError(
            f"Cannot reach the Hugging Face Hub, and {name} has not been downloaded, or not all of it. "
            "Check the network and HF_HUB_OFFLINE, or give --encoder a folder that holds the model."
        )
    return None
