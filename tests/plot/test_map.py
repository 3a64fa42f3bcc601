from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import MFCC, EMMixture, FrameWise, SOEMMixture, SpeakerIdentifier
from sklearn_pbsom.plot import MapDisplay

X = np.random.default_rng(0).uniform(size=(400, 3)) * [3, 2, 1]


@pytest.fixture(scope="module")
def som():
    return SOEMMixture(grid_shape=(3, 4), n_stages=2, random_state=0).fit(X)


def drawn(display):
    return np.array([cells.get_array() for cells in display.cells_])


def titles(display):
    return [ax.get_title() for ax in display.axes_]


@pytest.mark.parametrize(("cells", "n_corners"), [("rectangular", 4), ("hexagonal", 6)])
@pytest.mark.parametrize("shape", [(3, 4), (1, 5), (5, 1), (1, 1)])
def test_cells_are_regular_and_neighbors_share_an_edge(cells, n_corners, shape):
    som = SOEMMixture(grid_shape=shape, cells=cells, n_stages=2).fit(X)
    display = MapDisplay.from_estimator(som)
    display.figure_.draw_without_rendering()
    polygons = np.array([path.vertices[:-1] for path in display.cells_[0].get_paths()])
    assert polygons.shape == (shape[0] * shape[1], n_corners, 2)
    assert_allclose(polygons.mean(axis=1), som.positions_, atol=1e-12)
    for one, other in combinations(polygons, 2):
        n_shared = np.sum(np.linalg.norm(one[:, None] - other, axis=2) < 1e-9)
        gap = np.linalg.norm(one.mean(axis=0) - other.mean(axis=0))
        assert (n_shared == 2) == np.isclose(gap, 1)

    on_page = display.ax_.transData.transform(polygons[0])
    for lengths in (
        on_page - np.roll(on_page, 1, axis=0),
        on_page - on_page.mean(axis=0),
    ):
        assert_allclose(np.hypot(*lengths.T), np.hypot(*lengths[0]), rtol=1e-3)
    assert display.ax_.yaxis_inverted()
    assert_allclose(drawn(display), [som.u_matrix().ravel()])


def test_planes_are_the_means_each_on_its_own_scale(som):
    display = MapDisplay.from_estimator(som, kind="planes")
    assert_allclose(drawn(display), som.means_.T)
    assert titles(display) == ["x0", "x1", "x2"]
    for cells, means in zip(display.cells_, som.means_.T, strict=True):
        assert_allclose(cells.get_clim(), [means.min(), means.max()])


@pytest.mark.filterwarnings("error")
def test_tables_lend_their_column_names():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    som = SOEMMixture(6, n_stages=2).fit(table)
    display = MapDisplay.from_estimator(FrozenEstimator(som), features=["c", 0])
    assert titles(display) == ["c", "a"]
    assert_allclose(drawn(display), som.means_.T[[2, 0]])
    assert_allclose(drawn(MapDisplay.from_estimator(som, table)).sum(), 100)

    model = SpeakerIdentifier(som, feature_weights=[1, 0, 1]).fit(table, ["ada"] * 400)
    assert titles(MapDisplay.from_estimator(model, kind="planes")) == ["a", "c"]


def test_hits_are_each_speakers_share_on_one_scale(som):
    utterances, names = np.split(X, [50, 80, 300]), ["bob", "ada", "bob", "ada"]
    display = MapDisplay.from_estimator(som, utterances, names)
    assert titles(display) == ["ada", "bob"]
    for shares, own in zip(
        drawn(display), (utterances[1::2], utterances[::2]), strict=True
    ):
        nodes = som.predict(np.concatenate(own))
        assert_allclose(shares, [100 * np.mean(nodes == k) for k in range(12)])
    assert {cells.get_clim() for cells in display.cells_} == {(0, drawn(display).max())}


def test_map_at_the_end_of_an_audio_pipeline(voices):
    som = FrameWise(SOEMMixture(6, n_stages=2))
    model = make_pipeline(MFCC(), "passthrough", make_pipeline(FrameWise(PCA(2)), som))
    places = np.concatenate(model.fit_transform(voices.data))
    at_node = (places[:, None] == som.transformer_.positions_).all(axis=2)
    display = MapDisplay.from_estimator(model, voices.data)
    assert_allclose(drawn(display), [100 * at_node.mean(axis=0)])
    assert titles(MapDisplay.from_estimator(model, kind="planes")) == ["pca0", "pca1"]


def test_a_speakers_map_sees_only_the_selected_features(pipeline, voices):
    som = pipeline[-1].estimators_[1]
    planes = MapDisplay.from_estimator(pipeline, kind="planes", speaker="voice02")
    assert titles(planes) == ["c2", "c4", "c5"]
    assert_allclose(drawn(planes), som.means_.T)

    hits = MapDisplay.from_estimator(pipeline, voices.data[:1], speaker="voice02")
    nodes = som.predict(pipeline[0].transform(voices.data[:1])[0][:, [1, 3, 4]])
    assert_allclose(drawn(hits), [100 * np.bincount(nodes, minlength=6) / len(nodes)])


def test_given_axes_are_used_or_divided(som):
    figure, axes = pyplot.subplots(2, 2)
    single = MapDisplay.from_estimator(som, ax=axes[0, 0], cmap="gray", colorbar=False)
    assert (single.ax_, single.axes_, single.figure_) == (
        axes[0, 0],
        [axes[0, 0]],
        figure,
    )
    assert single.cells_[0].get_cmap().name == "gray"
    pair = MapDisplay.from_estimator(som, features=[0, 1], ax=axes[1])
    assert pair.axes_ == list(axes[1])

    divided = MapDisplay.from_estimator(som, kind="planes", ax=axes[0, 1])
    area = axes[0, 1].get_position().padded(1e-9)
    assert divided.ax_ is axes[0, 1]
    assert [
        area.count_contains(ax.get_position().corners()) for ax in divided.axes_
    ] == [4] * 3
    assert pyplot.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="3 panels to draw and 2 axes"):
        MapDisplay.from_estimator(som, kind="planes", ax=axes[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "umatrix"}, "kind must be one of"),
        ({"kind": "hits"}, "Give them as X"),
        ({"X": X, "y": [0, 1]}, "for 400 samples"),
        ({"X": X, "y": np.arange(400)}, "1 to 100 panels, not 400"),
        ({"features": [3]}, "no feature 3"),
        ({"features": "c1"}, "no feature 'c1'"),
        ({"kind": "planes", "feature_names": ["a"]}, "1 names for 3 features"),
        ({"speaker": "ada"}, "Leave speaker out"),
    ],
)
def test_bad_options_are_explained_and_open_no_figure(som, options, message):
    with pytest.raises(ValueError, match=message):
        MapDisplay.from_estimator(som, **options)
    assert not pyplot.get_fignums()


def test_estimators_without_one_map_are_explained(pipeline):
    with pytest.raises(NotFittedError):
        MapDisplay.from_estimator(SOEMMixture(4))
    with pytest.raises(TypeError, match="EMMixture has no lattice"):
        MapDisplay.from_estimator(EMMixture().fit(X))
    with pytest.raises(ValueError, match="with speaker="):
        MapDisplay.from_estimator(pipeline)
    with pytest.raises(ValueError, match="'eve' is not enrolled"):
        MapDisplay.from_estimator(pipeline, speaker="eve")


def test_nodes_are_colored_and_labelled_by_their_commonest_class():
    X = np.array([[0.0], [0.1], [0.2], [10]])
    som = SOEMMixture(3, means_init=[[0], [5], [10]], max_iter=0).fit(X)
    names = ["b", "$a$", "b", "$a$"]
    display = MapDisplay.from_estimator(som, X, names, kind="classes", annotate=True)
    np.testing.assert_array_equal(display.values, [[1, np.nan, 0]])
    assert [text.get_text() for text in display.texts_] == ["b", r"\$a\$"]
    display.figure_.canvas.draw()
    patches = display.ax_.get_legend().get_patches()
    shown = display.cells_[0].get_facecolor()
    np.testing.assert_allclose(shown[[2, 0]], [p.get_facecolor() for p in patches])
    assert shown[1, 3] == 0


def test_a_target_with_fractions_is_averaged():
    X = np.array([[0.0], [0.1], [0.2], [10]])
    som = SOEMMixture(3, means_init=[[0], [5], [10]], max_iter=0).fit(X)
    display = MapDisplay.from_estimator(som, X, [1, 2.5, np.nan, 7])
    np.testing.assert_array_equal(display.values, [[1.75, np.nan, 7]])
    over = MapDisplay.from_estimator(
        som, X, [1, 2, 2, 7], kind="u_matrix", annotate=True
    )
    assert [text.get_text() for text in over.texts_] == ["2", "7"]
    with pytest.raises(ValueError, match="has to be numeric"):
        MapDisplay.from_estimator(som, X, list("abcd"), kind="target")
    with pytest.raises(ValueError, match="Give both X and y"):
        MapDisplay.from_estimator(som, X, kind="classes")


@pytest.mark.parametrize("kind", ["classes", "hits"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_samples_without_a_class_are_left_out(som, kind, dtype):
    names, known = np.where(X[:, 0] > 1, "a", "b"), np.arange(len(X)) % 3 > 0
    y = pd.Series(names, dtype=dtype).where(known)
    display = MapDisplay.from_estimator(som, X, y, kind=kind)
    expected = MapDisplay.from_estimator(som, X[known], names[known], kind=kind)
    assert_allclose(display.values, expected.values)


def test_an_adapted_identifier_says_how_to_get_maps(voices):
    identifier = SpeakerIdentifier(SOEMMixture(4), relevance=4)
    model = make_pipeline(MFCC(), identifier).fit(voices.data, voices.target)
    with pytest.raises(ValueError, match="relevance=0"):
        MapDisplay.from_estimator(model, speaker=voices.target[0])
