import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from sklearn_pbsom import EMMixture, MAPMixture, SOEMMixture, load, save
from sklearn_pbsom.persistence import ModelFile, ModelFileError

FIXTURE = Path(__file__).with_name("format-1.pbsom")
# No score or later fit reads these.
RECORDS = {"precisions_", "stage_values_", "key"}


@pytest.fixture(scope="module")
def examples():
    return ModelFile.read(FIXTURE).notes["examples"]


def members_of(model, path):
    save(model, path)
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members, document, extra):
    """Write the file again, with `extra` as one more stack."""
    number = document["n_stacks"]
    members = members | {"model.json": json.dumps(document | {"n_stacks": number + 1})}
    with ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
        with archive.open(f"arrays/{number}.npy", "w") as member:
            np.save(member, extra[None])


def array_nodes(node, name=""):
    """Yield each reference to an array, with the name of the field that holds it."""
    if isinstance(node, list):
        for item in node:
            yield from array_nodes(item, name)
    elif isinstance(node, dict) and "array" in node:
        yield name, node
    elif isinstance(node, dict):
        for key in node.keys() - RECORDS:
            yield from array_nodes(node[key], name if key == "tuple" else key)


@pytest.mark.parametrize(
    "name", ["recognizer", "papers", "adapted", "full", "supervectors", "map"]
)
def test_any_array_of_another_shape_or_without_numbers_is_refused(
    examples, tmp_path, name
):
    path = tmp_path / "model.pbsom"
    members = members_of(examples[name][0], path)
    document, stacks = json.loads(members["model.json"]), dict(np.load(path))
    nodes = list(array_nodes(document))
    assert len(nodes) >= 5
    for field, node in nodes:
        stack, row = place = node["array"]
        array = stacks[f"arrays/{stack}"][row]
        node["array"] = [document["n_stacks"], 0]
        for wrong in (array[..., :-1], np.full(array.shape, np.nan)):
            write(path, members, document, wrong)
            with pytest.raises(ModelFileError, match=r"model\.pbsom' is damaged"):
                pytest.fail(f"{field} of shape {wrong.shape} got into {load(path)}")
        node["array"] = place


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("models", lambda models: {"tuple": models["tuple"][:1]}),
        ("encoder", lambda _: {"object": 0}),
        ("calibration", lambda _: {"object": 0}),
    ],
)
def test_missing_and_misplaced_parts(examples, tmp_path, field, change):
    path = tmp_path / "model.pbsom"
    members = members_of(examples["recognizer"][0], path)
    document = json.loads(members["model.json"])
    state = document["objects"][-1]["state"]["gallery_"]["record"]
    state[field] = change(state[field])
    write(path, members, document, np.zeros(1))
    with pytest.raises(ModelFileError, match=r"damaged \(in the SpeakerRecognizer"):
        load(path)


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_every_form_of_covariance_fits(tmp_path, form):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    plain = EMMixture(3, covariance_type=form, variance_floor=0.1).partial_fit(rows)
    lattice = SOEMMixture(4, covariance_type=form, random_state=0).fit(rows)
    for mixture in (plain, lattice, MAPMixture(plain).fit(rows[:1])):
        save(mixture, tmp_path / "model.pbsom")
        assert load(tmp_path / "model.pbsom").score(rows) == mixture.score(rows)


def test_a_model_that_would_not_load_replaces_no_file(tmp_path):
    path, mixture = tmp_path / "model.pbsom", EMMixture().fit([[0.0, 1.0], [2.0, 0.0]])
    save(mixture, path)
    mixture.means_ = mixture.means_[:, :1]
    with pytest.raises(ValueError, match=r"Cannot save.*EMMixture, means_"):
        save(mixture, path)
    assert load(path).means_.tolist() == [[1.0, 0.5]]
