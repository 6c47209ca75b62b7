from importlib.resources import as_file, files

import shotcast


def test_the_shipped_embeddings_are_small_unseen_and_tell_the_papers_story():
    with as_file(files("shotcast") / "research" / "glyphs.safetensors") as path:
        assert path.stat().st_size < 1_000_000
        glyphs = shotcast.load(path)
    assert "shotcast train glyphs" in glyphs.provenance.encoder
    assert len(glyphs.provenance.source_classes) == 300
    assert not set(glyphs.classes) & set(glyphs.provenance.source_classes)
    assert shotcast.evaluate(glyphs, episodes=400).accuracy > 0.97
    assert shotcast.certify(glyphs, episodes=400).error_bound < 0.2
