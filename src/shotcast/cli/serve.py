"""`shotcast serve`."""

import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.classifier.predictor import Predictor
from shotcast.core.errors import InputError
from shotcast.data.modality import VECTORS
from shotcast.encoding.serving import Embedder
from shotcast.project.store import is_project
from shotcast.report.terminal.style import console, text


def serve(
    classifier: Path,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: Annotated[str | None, Parameter(env_var="SHOTCAST_TOKEN")] = None,
    which: Literal["proved", "current"] | None = None,
    encoder: str | None = None,
    device: str | None = None,
    trust_remote_code: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Answer `POST /predict` over HTTP until Ctrl-C. The address is printed once the encoder is loaded.

    Example: `shotcast serve intents/ --port 8000`

    Parameters
    ----------
    classifier
        A folder that `shotcast export` wrote, a file that `shotcast fit` wrote, or a project.
    host
        The address to listen on. 0.0.0.0 lets other machines in.
    port
        0 takes a free one.
    token
        What callers have to send, as `Authorization: Bearer TOKEN`. By default, none is wanted.
    which
        Of a project's classifiers. By default the proved one, or else that of this moment.
    encoder
        Where the classifier's encoder is now, if its folder has moved.
    device
        cpu, cuda, cuda:1 or mps. By default, the best that there is.
    trust_remote_code
        Let the model run code from its own repository.
    """
    from shotcast.app.guards import LOOPBACK
    from shotcast.app.listening import listen, run
    from shotcast.app.serving import served_modality, service

    if token is not None and not re.fullmatch("[!-~]+", token):  # an empty one would let everybody in
        raise InputError("The token is empty, or has spaces or characters outside ASCII. Give another --token.")
    opened, address = listen(host, port)
    with opened:
        local = ip_address(opened.getsockname()[0]).is_loopback
        predictor = _load(classifier, which).using(encoder, device=device, trust_remote_code=trust_remote_code)
        app = service(predictor, token=token, hosts=(*LOOPBACK, host.lower()) if local else None)
        if served_modality(predictor) is VECTORS:
            _say("The classifier has no encoder that can be loaded, so it takes features.")
        if not (local or token):
            _say("Anyone who can reach this machine can use the classifier. To prevent that, give --token.")
        with suppress(KeyboardInterrupt):
            print(address, flush=True)
            run(app, opened)


def _load(path: Path, which: Literal["proved", "current"] | None) -> Predictor:
    if not is_project(path):
        if which:
            raise InputError(f"{path} is not a project, so there is no classifier to choose. Leave out --which.")
        return Predictor.load(path)
    from shotcast.project.project import Project

    model = Project(path).model(which, ask=True)
    _say(model.kept().caveats[0])
    return Predictor(model, Embedder(model.provenance))


def _say(line: str) -> None:
    console(stderr=True).print(text(line), soft_wrap=True)
