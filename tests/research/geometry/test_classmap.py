import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from synthetic import blobs

from shotcast import Embeddings, measure
from shotcast.research.geometry.classmap import clustered, most_crowded, positions
from shotcast.research.geometry.moments import class_moments


def crowded(emb, most):
    return most_crowded(class_moments(emb.features, emb.codes, len(emb.classes)), emb.classes, most)


def slow_cdnv(emb):
    rows = [emb.features[emb.labels == name] for name in emb.classes]
    variances = np.array([each.var(axis=0).sum() for each in rows])
    squared = squareform(pdist([each.mean(axis=0) for each in rows], "sqeuclidean"))
    np.fill_diagonal(squared, np.nan)
    return (variances[:, None] + variances) / 2 / squared


def families(number=4, size=5):
    """Class c belongs to family c % number, so the order of the names does not give it away."""
    rng = np.random.default_rng(0)
    means = 6 * rng.normal(size=(number, 10))[np.arange(number * size) % number] + rng.normal(size=(number * size, 10))
    codes = np.repeat(np.arange(number * size), 8)
    return Embeddings(means[codes] + rng.normal(size=(len(codes), 10)), codes)


@pytest.mark.parametrize(("classes", "most"), [(2, 5), (12, 12), (1100, 30)])  # 1,100 takes two blocks of the table
def test_the_most_crowded_classes_match_a_full_table(classes, most):
    emb = blobs(classes, rows=4)
    table, crowd = slow_cdnv(emb), crowded(emb, most)
    codes = [emb.classes.index(name) for name in crowd.classes]
    worst = np.nanmax(table, axis=1)
    assert crowd.total == classes
    assert worst[codes] == pytest.approx(np.sort(worst)[::-1][:most])
    assert crowd.rival_cdnv == pytest.approx(worst[codes])
    assert crowd.rivals == tuple(emb.classes[np.nanargmax(table[code])] for code in codes)
    np.testing.assert_allclose(crowd.cdnv, table[np.ix_(codes, codes)])


def test_the_cluster_order_keeps_families_together_and_numbers_with_their_names():
    emb = families()
    ordered = clustered(crowded(emb, 20), 20)
    assert np.count_nonzero(np.diff(np.array(ordered.classes) % 4)) == 3
    np.testing.assert_allclose(ordered.cdnv, slow_cdnv(emb)[np.ix_(ordered.classes, ordered.classes)])


def test_clustering_a_selection_keeps_the_most_crowded():
    crowd = crowded(families(), 20)
    assert set(clustered(crowd, 7).classes) == set(crowd.classes[:7])


def test_a_map_keeps_every_distance_and_the_closest_pair_or_there_is_none():
    crowds = [crowded(blobs(classes, dimensions=3, seed=seed), 200) for classes in (4, 7, 10) for seed in range(10)]
    maps = [(pdist(places), crowd) for crowd in crowds if (places := positions(crowd)) is not None]
    assert 0 < len(maps) < len(crowds)
    for drawn, crowd in maps:
        true = squareform(crowd.cdnv, checks=False) ** -0.5
        assert drawn == pytest.approx(true, rel=0.25) and drawn.argmin() == true.argmin()


def test_many_classes_are_drawn_as_their_closest_pairs():
    emb = blobs(14)
    table, (axes,) = slow_cdnv(emb), measure(emb).figures()["class_map"].axes
    values = np.sort(squareform(table, checks=False))[::-1]
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(values[:12])
    closest = np.unravel_index(np.nanargmax(table), table.shape)
    assert set(axes.texts[0].get_text().split(" / ")) == {emb.classes[code] for code in closest}


def test_three_classes_keep_their_distances_exactly():
    crowd = crowded(blobs(3, uneven=False, noise=0.5), 3)
    assert pdist(positions(crowd)) == pytest.approx(squareform(crowd.cdnv, checks=False) ** -0.5)


@pytest.mark.parametrize("classes", [2, 14])
@pytest.mark.parametrize("spread", [0, 1], ids=["one mean", "no spread"])
def test_degenerate_classes_still_get_an_order(classes, spread):
    codes = np.repeat(np.arange(classes), 3)
    crowd = crowded(Embeddings(spread * codes[:, None] ** 2 * np.ones(4), codes), 20)
    assert positions(crowd) is None if classes > 10 else np.isfinite(positions(crowd)).all()
    assert sorted(clustered(crowd, 20).classes) == list(range(classes))
    assert all(rival != name for name, rival in zip(crowd.classes, crowd.rivals, strict=True))
