import dataclasses
import json
import pickle
import re
import runpy
from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import uniform
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_pbsom
from sklearn_pbsom import (
    MFCC,
    DAEMMixture,
    EMMixture,
    FrameWise,
    MAPMixture,
    SFLASearchCV,
    SOEMMixture,
    SpeakerIdentifier,
    SpeakerRecognizer,
    load,
    save,
)
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.persistence import FORMAT_VERSION, ModelFile
from sklearn_pbsom.persistence._classes import MODULES, class_named, take_apart
from sklearn_pbsom.persistence._records import saved_fields
from sklearn_pbsom.speaker import Background

HERE = Path(__file__).parent
MAKER = runpy.run_path(str(HERE / "make_fixture.py"))
answer = MAKER["answer"]
ROWS = np.random.default_rng(0).normal(size=(120, 3))


@pytest.fixture(scope="module")
def examples():
    return MAKER["make_examples"]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pbsom"


def again(model, path):
    save(model, path)
    return load(path)


def stored_state(value, found):
    """Note the name and kind of every stored attribute, by class, in `found`."""
    kind = type(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            stored_state(item, found)
    elif class_named(kind.__name__) is kind:
        params, state = take_apart(value)
        # A user chooses the types of parameters; we choose those of the rest.
        found[kind.__name__] |= set(params) | {
            f"{name}: {type(one).__name__} {getattr(one, 'ndim', '')}"
            for name, one in state.items()
        }
        stored_state([params, state], found)
    elif dataclasses.is_dataclass(kind):
        found[kind.__name__] |= set(saved_fields(kind))
        stored_state([getattr(value, name) for name in saved_fields(kind)], found)
    return found


def test_every_model_scores_identically_and_saves_to_the_same_bytes(examples, path):
    for name, (model, X) in examples.items():
        expected = answer(model, X)
        loaded = again(model, path)
        assert_array_equal(answer(loaded, X), expected, err_msg=name, strict=True)
        assert_array_equal(answer(pickle.loads(pickle.dumps(loaded)), X), expected)
        first = path.read_bytes()
        save(loaded, path)
        assert path.read_bytes() == first, name


def test_unfitted_models_keep_their_parameters(examples, path):
    for model, _ in examples.values():
        found, expected = (
            re.sub(r"0x\w+", "", repr(one))
            for one in (again(clone(model), path), model)
        )
        assert found == expected


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_score_as_when_they_were_written(version):
    file = ModelFile.read(HERE / f"format-{version}.pbsom")
    assert file.format_version == version
    assert file.model.classes_.tolist() == ["voice01", "voice02"]
    for name, (model, X, expected) in file.notes["examples"].items():
        assert_allclose(answer(model, X), expected, rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_state_does_not_change_without_a_migration(examples, version):
    old = ModelFile.read(HERE / f"format-{version}.pbsom").notes["examples"]
    then, now = (stored_state(one, defaultdict(set)) for one in (old, examples))
    changes = {name: then[name] ^ now[name] for name in list(then)}
    assert not any(changes.values()), (
        f"{ {name: change for name, change in changes.items() if change} } differ from "
        f"format {version}. Raise FORMAT_VERSION, add a migration and a fixture."
    )


def test_the_examples_use_every_class_of_ours(examples):
    public = (getattr(sklearn_pbsom, name) for name in sklearn_pbsom.__all__)
    estimators = {
        one.__name__
        for one in public
        if isinstance(one, type) and issubclass(one, BaseEstimator)
    }
    allowed = {name for name, module in MODULES.items() if module.startswith(".")}
    # These two keep nothing that scores, and have a test of their own.
    assert estimators <= allowed
    unused = allowed - set(stored_state(examples, defaultdict(set)))
    assert unused == {"SpeakerDiarizer", "SpeakerGrouper"}


def test_a_diarizer_and_a_grouper_are_saved(path):
    diarizer = sklearn_pbsom.SpeakerDiarizer(max_speakers=3)
    assert again(diarizer, path).get_params() == diarizer.get_params()
    voices = make_speakers(2, n_recordings=1, n_clips=2, duration=2.0, random_state=0)
    grouper = sklearn_pbsom.SpeakerGrouper().fit(voices.data)
    assert_array_equal(again(grouper, path).labels_, grouper.labels_)


def test_the_file_names_no_module(examples, path):
    save(examples["recognizer"][0], path)
    with ZipFile(path) as archive:
        text = archive.read("model.json").decode()
        assert all(name.endswith(".npy") for name in archive.namelist()[1:])
    json.loads(text, parse_constant=pytest.fail)
    assert "sklearn_pbsom." not in text


@pytest.mark.parametrize("mixture", [EMMixture, DAEMMixture, SOEMMixture])
@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_loaded_mixtures_go_on_learning_alike(mixture, form, path):
    model = mixture(2, covariance_type=form, tol=0.1, random_state=0).fit(ROWS)
    loaded = again(model, path)
    assert_array_equal(loaded.partial_fit(ROWS).means_, model.partial_fit(ROWS).means_)


def test_random_state_goes_on_where_it_was(path):
    model = EMMixture(2, random_state=np.random.RandomState(3)).fit(ROWS)
    assert_array_equal(again(model, path).sample(5)[0], model.sample(5)[0])


def test_frames_with_names_and_object_labels(path):
    table = pd.DataFrame(ROWS, columns=["a", "b", "é"])
    names = pd.Series(["007", "NA", "\x1b[31m\udcff"] * 40, dtype=object)
    model = SpeakerIdentifier(EMMixture()).fit(table, names)
    assert_array_equal(again(model, path).predict(table), model.predict(table))
    som = SOEMMixture(4).set_output(transform="pandas").fit(table)
    pd.testing.assert_frame_equal(
        again(som, path).transform(table), som.transform(table)
    )


@pytest.mark.parametrize(
    "value",
    [
        [float("inf"), -0.0, float("nan"), 2**80, True, None],
        {1: (2, [3]), ("a",): {"b"}, "object": range(1, 9, 2)},
        [np.float32(0.1), np.float64("-inf"), np.uint8(7), np.bool_(1), np.str_("é")],
        [np.array(3.0), np.empty((0, 2)), np.arange(6, dtype=">i2")[::-2]],
        np.array([[None, (1, 2)], ["a", 1.5]], dtype=object),
        np.ma.MaskedArray([1.0, 2.0], [True, False]),
    ],
)
def test_plain_values_keep_their_types(value, path):
    assert repr(again(EMMixture(means_init=value), path).means_init) == repr(value)


def test_memory_layout_is_kept(path):
    loaded = again(EMMixture(means_init=np.asfortranarray(ROWS)), path).means_init
    assert np.isfortran(loaded)
    assert_array_equal(loaded, ROWS)


def test_a_shared_background_is_stored_once(path):
    background = EMMixture(2, random_state=0).fit(ROWS)
    model = SpeakerIdentifier(MAPMixture(background)).fit(ROWS, np.arange(120) % 40)
    loaded = again(model, path)
    assert len({id(one.background_.means_) for one in loaded.estimators_}) == 1
    with ZipFile(path) as archive:
        assert len(archive.namelist()) < 12


def test_a_search_keeps_its_results_and_scorers(path):
    labels, metrics = np.arange(120) % 2, ["accuracy", "f1"]
    space = [{"mixture__n_components": [1, 2]}, {"n_selected_features": range(1, 3)}]
    search = SFLASearchCV(
        SpeakerIdentifier(EMMixture(tol=0.1)), space, scoring=metrics, refit="f1", cv=2
    ).fit(ROWS, labels)
    loaded = again(search, path)
    assert loaded.score(ROWS, labels) == search.score(ROWS, labels)
    pd.testing.assert_frame_equal(
        pd.DataFrame(loaded.cv_results_), pd.DataFrame(search.cv_results_)
    )


@pytest.mark.parametrize("system", ["recognizer", "papers"])
def test_forgetting_leaves_the_file_of_a_model_that_never_knew(system, examples, path):
    voices = make_speakers(3, n_recordings=1, n_clips=1, duration=2.0, random_state=1)
    names = ["ada", "bob", "somebody to forget"]
    if system == "recognizer":
        model = SpeakerRecognizer(background=examples["recognizer"][0].background_)
        X = voices.data
    else:
        model = SpeakerIdentifier(EMMixture(2), random_state=0)
        X = MFCC().transform(voices.data)
    save(model.fit(X[:2], names[:2]), path)
    never_knew = path.read_bytes()
    save(again(model.fit(X, names), path).forget(names[2]), path)
    assert path.read_bytes() == never_knew


def test_a_pipeline_leaves_its_cache_folder_behind(path, tmp_path):
    steps = [("skipped", "passthrough"), ("density", EMMixture())]
    assert again(Pipeline(steps, memory=str(tmp_path)), path).memory is None


class MyMixture(EMMixture):
    pass


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (GaussianMixture(), "GaussianMixture"),
        (make_pipeline(MFCC(), FrameWise(StandardScaler())), "transformer.*StandardSc"),
        (SpeakerIdentifier(GaussianMixture()), r"\.mixture holds a GaussianMixture"),
        (MyMixture(), "MyMixture"),
        (type("EMMixture", (EMMixture,), {})(), "EMMixture"),
        (SOEMMixture(sigma_schedule=lambda done: 1 - done), "lambda.*list of its val"),
        (SFLASearchCV(EMMixture(), {"tol": uniform()}), "param_distributions"),
        (EMMixture(means_init=pd.DataFrame(ROWS)), "DataFrame.*NumPy array"),
        ({"a": 1}, "got dict"),
    ],
)
def test_foreign_parts_are_refused_by_name_and_the_old_file_stays(model, words, path):
    save(EMMixture(), path)
    old = path.read_bytes()
    with pytest.raises(TypeError, match=words) as error:
        save(model, path)
    assert "joblib" in str(error.value)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_swapped_arguments_are_explained(path):
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        save(path, EMMixture())


def test_metadata_requests_are_kept(path):
    with config_context(enable_metadata_routing=True):
        model = EMMixture(2).set_fit_request(sample_weight="weights").fit(ROWS)
        routing = again(model, path).get_metadata_routing()
    assert routing.fit.requests == {"sample_weight": "weights"}


def test_format_1_gives_the_commands_record_and_a_calibration_to_the_model(path):
    with ZipFile(HERE / "format-1.pbsom") as old, ZipFile(path, "w") as new:
        document = json.loads(old.read("model.json"))
        lines = ["0123456789abcdef 1.500 4.000", "fedcba9876543210 0.000 0.000"]
        ledger = {"dict": [["voice01", lines]]}
        document["notes"] = {"dict": [["enrolled_clips", ledger]]}
        new.writestr("model.json", json.dumps(document))
        for name in old.namelist()[1:]:
            new.writestr(name, old.read(name))
    file = ModelFile.read(path)
    assert file.notes == {}
    clip, whole = again(file.model, path).voiceprints_[0].clips
    assert clip[1:4] == ("0123456789abcdef", 1.5, 4.0)
    assert whole.end is None
    seconds = file.model.voiceprints_[0].seconds
    assert file.model.merge_model(load(path)).voiceprints_[0].seconds == seconds
    examples = ModelFile.read(HERE / "format-1.pbsom").notes["examples"]
    assert examples["adapted"][0].calibration_ is not None


def test_an_uncalibrated_recognizer_of_format_1_gets_the_usual_thresholds():
    model = load(HERE / "format-1.pbsom")
    threshold = model.threshold_
    assert model.reset_calibration().threshold_ == threshold


def test_a_file_cannot_say_where_a_search_writes(path):
    save(sklearn_pbsom.SFLASearchCV(EMMixture(), {}, checkpoint="mine.ckpt"), path)
    with ZipFile(path) as archive:
        text = archive.read("model.json").decode()
    assert '"checkpoint":null' in text
    with ZipFile(path, "w") as archive:
        edited = text.replace('"checkpoint":null', '"checkpoint":"theirs.ckpt"')
        archive.writestr("model.json", edited)
    assert load(path).checkpoint is None


@pytest.mark.filterwarnings("ignore::sklearn_pbsom.speaker.EnrollmentWarning")
def test_merging_keeps_the_speech_that_format_1_did_not_list():
    clips = make_speakers(1, n_recordings=1, n_clips=1, random_state=0).data
    old = load(HERE / "format-1.pbsom").set_params(voiceprint_bytes=0)
    seconds = old.enroll(clips, "voice01").voiceprints_[0].seconds
    new = SpeakerRecognizer(background=old.background_).enroll(clips, "voice01")
    assert new.merge_model(old).voiceprints_[0].seconds == seconds


def test_merged_copies_of_format_1_count_their_speech_once():
    model, copy = (load(HERE / "format-1.pbsom") for _ in range(2))
    seconds = [one.seconds for one in model.voiceprints_]
    assert [one.seconds for one in model.merge_model(copy).voiceprints_] == seconds


def test_a_background_of_the_first_release_opens(path):
    background = Background.read(HERE / "background-0.1.0.npz")
    recognizer = load(HERE / "format-1.pbsom")
    background.write(path)
    model = SpeakerRecognizer(background=Background.read(path))
    voices = make_speakers(2, n_recordings=1, n_clips=1, duration=2.0, random_state=0)
    same = SpeakerRecognizer(background=recognizer.background_)
    found, expected = (
        m.fit(voices.data, voices.target).score_speakers(voices.data)
        for m in (model, same)
    )
    assert_array_equal(found, expected)
