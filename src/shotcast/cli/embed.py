import os
from contextlib import suppress
from pathlib import Path

from shotcast.cli.inputs import Source, read_pool
from shotcast.cli.saving import check_outputs
from shotcast.core.errors import InputError
from shotcast.data.embeddings import Embeddings, face_of
from shotcast.data.read.loading import is_stored
from shotcast.report.terminal.style import bullets, console, text


def embed(path: Path, /, *, out: Path, source: Source = Source()) -> None:  # noqa: B008
    """Turn images or texts into stored embeddings.

    Without --encoder, convert features from any format that shotcast reads.

    Example: `shotcast embed photos/ --encoder timm/resnet18.a1_in1k --out photos.safetensors`

    Parameters
    ----------
    path
        A folder of images or texts, a table of them, or a text file. Labels are kept where there are any.
    out
        The safetensors file to write.
    """
    inputs = [path, source.test, source.unlabelled, source.metadata]
    again = False
    with suppress(InputError):
        again = is_stored(out) and not any(each and os.path.exists(each) and out.samefile(each) for each in inputs)
    outputs = [] if again else [out]  # the embeddings of an earlier run may go, labels and all
    check_outputs(*outputs, inputs=inputs)
    if out.suffix.lower() in (".npz", ".npy", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".pt"):
        raise InputError(f"The embeddings are written as safetensors. Give --out {out.with_suffix('.safetensors')}")
    emb = face_of(read_pool(path, source, outputs, pile=False))
    emb.save(out)
    screen = console()
    sizes = f"{len(emb):,} rows of {emb.dimensions:,} dimensions"
    if isinstance(emb, Embeddings):
        sizes += f" in {len(emb.classes):,} classes" + (
            f", and {len(emb.unlabelled):,} unlabelled," if emb.unlabelled else ""
        )
    else:
        sizes += ", with no labels,"
    screen.print(text(f"Wrote {sizes} to {out}"), soft_wrap=True)
    screen.print(bullets("Caveats", emb.caveats))
