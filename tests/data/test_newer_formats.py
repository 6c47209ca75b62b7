"""Formats that the manual promises and that older libraries lack. They set the floors of Pillow and pyarrow."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from shotcast import load
from shotcast.data.read.images import read_image

FEATURES = (np.arange(24).reshape(6, 4) / 8).astype(np.float16)


@pytest.mark.parametrize("suffix", ["avif", "webp", "jp2"])
def test_images(tmp_path, suffix):
    Image.new("RGB", (16, 8), (200, 90, 30)).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}"), np.broadcast_to((200, 90, 30), (8, 16, 3)), atol=4)


@pytest.mark.parametrize(
    "columns",
    [
        lambda: {"embedding": pa.FixedSizeListArray.from_arrays(pa.array(FEATURES.ravel()), 4)},
        lambda: {"embedding": pa.array(list(FEATURES))},
        lambda: {f"emb_{place}": pa.array(column) for place, column in enumerate(FEATURES.T)},
    ],
)
def test_float16_in_parquet(tmp_path, columns):
    pq.write_table(pa.table(columns() | {"label": list("ababab")}), tmp_path / "a.parquet")
    np.testing.assert_array_equal(load(tmp_path / "a.parquet").features, FEATURES)
