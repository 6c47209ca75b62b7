"""What each modality says of its examples."""

import hashlib
import subprocess
import sys

import pytest
from PIL import Image

from shotcast.data.modality import PICTURES, TEXTS, VECTORS, Preview, modality_of


def test_the_names_that_files_hold():
    assert [modality_of(name) for name in ("text", "image", None, "sound")] == [TEXTS, PICTURES, VECTORS, VECTORS]


def test_a_content_key_is_the_digest_that_caches_hold(tmp_path):
    (tmp_path / "a.png").write_bytes("café".encode())
    digest = hashlib.sha256("café".encode()).digest()
    assert TEXTS.content_key("café") == PICTURES.content_key(tmp_path / "a.png") == digest
    assert PICTURES.content_key(Image.new("L", (2, 3))) is None and VECTORS.content_key([1.0]) is None


@pytest.mark.parametrize(
    ("modality", "example", "part"),
    [(TEXTS, " a/b \r\nc", "a/bc"), (VECTORS, " a/b \r\nc", "a/bc"), (PICTURES, "/old/my cat.png", "my cat.png")],
)
def test_the_part_that_sheets_hash(modality, example, part):
    assert modality.lasting_part(example) == part


def test_previews(tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    assert PICTURES.preview(str(tmp_path / "a.png"), 8).picture.startswith("data:image/jpeg;base64,")
    assert PICTURES.preview(str(tmp_path / "gone.png"), 8) == Preview("gone.png")
    assert TEXTS.preview(str(tmp_path / "a.png"), 8) == Preview(str(tmp_path / "a.png"))


def test_importing_loads_no_pillow():
    script = "import sys, shotcast.data.modality; print('PIL' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"
