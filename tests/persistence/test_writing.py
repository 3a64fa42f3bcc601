import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sklearn_pbsom import EMMixture, _files, load, save
from sklearn_pbsom.persistence import ModelFile, ModelFileError

posix = pytest.mark.skipif(os.name != "posix", reason="links and permission bits")


@pytest.fixture
def path(tmp_path):
    save(EMMixture(1), tmp_path / "model.pbsom")
    return tmp_path / "model.pbsom"


def test_no_edit_is_lost_and_readers_see_whole_files(path):
    def count(_):
        for _ in range(15):
            with ModelFile.edit(path) as file:
                file.model.n_components += 1
            assert load(path).n_components >= file.model.n_components

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(6)))
    assert load(path).n_components == 1 + 6 * 15
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_alone(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(EMMixture(2), path)
    assert load(path).n_components == 1
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_edit_writes_nothing(path):
    def edit_and_fail(target):
        with ModelFile.edit(target, create=True) as file:
            file.model = EMMixture(2)
            raise ZeroDivisionError

    for target in (path, path.with_name("new")):
        with pytest.raises(ZeroDivisionError):
            edit_and_fail(target)
    assert load(path).n_components == 1
    assert list(path.parent.iterdir()) == [path]


def test_edit_takes_an_empty_file_as_new_and_refuses_any_other(path):
    path.write_text("my thesis")
    with pytest.raises(ModelFileError), ModelFile.edit(path, create=True):
        pass
    assert path.read_text() == "my thesis"
    path.write_text("")
    with ModelFile.edit(path, create=True) as file:
        file.model, file.notes = EMMixture(3), {"owner": "ada"}
    assert ModelFile.read(path).notes == {"owner": "ada"}


def test_notes_stay_only_with_an_editor_who_minds_them(path):
    with ModelFile.edit(path) as file:
        file.notes["ada"] = 1
    for keep in (True, False):
        with ModelFile.edit(path, keep_notes=keep):
            pass
        assert (b'"ada"' in path.read_bytes()) == keep


def test_a_long_wait_is_announced(path, monkeypatch):
    monkeypatch.setattr(_files, "_PATIENCE_SECONDS", 0.01)
    waiting = threading.Event()

    def read_in_turn():
        with ModelFile.edit(path, on_wait=waiting.set) as file:
            return file.model.n_components

    with ThreadPoolExecutor(1) as pool:
        with ModelFile.edit(path) as first:
            second = pool.submit(read_in_turn)
            assert waiting.wait(60)
            first.model.n_components = 5
        assert second.result() == 5


def test_what_a_killed_writer_left_goes_with_the_next_write(path):
    for suffix in ("tmp", "lock"):
        path.with_name(f".{path.name}.{suffix}").write_text("left behind")
    save(EMMixture(2), path)
    assert list(path.parent.iterdir()) == [path]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_links_and_permissions_survive(path, mode):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(mode)
    save(EMMixture(2), link)
    assert link.is_symlink()
    assert load(path).n_components == 2
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix
def test_places_that_take_no_model(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for target in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(OSError, match="folder or a device"):
            save(EMMixture(), target)
    with pytest.raises(ModelFileError, match="pipe"):
        load(tmp_path / "pipe")
    with pytest.raises(FileNotFoundError, match="no folder"):
        save(EMMixture(), tmp_path / "missing" / "model.pbsom")


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    # The superuser, who often runs tests, may write anywhere.
    monkeypatch.setattr(os, "access", lambda place, mode: place != path.resolve())
    with pytest.raises(PermissionError, match="read-only"):
        save(EMMixture(2), path)


@pytest.mark.parametrize("content", [b"RIFF....WAVEfmt ", b"PK\x03\x04" + bytes(60)])
def test_a_file_of_another_kind_is_never_replaced(tmp_path, content):
    (path := tmp_path / "talk.wav").write_bytes(content)
    with pytest.raises(FileExistsError, match="not a model file"):
        save(EMMixture(), path)
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_a_new_file_is_private_and_a_failing_chown_blocks_nothing(
    tmp_path, monkeypatch
):
    save(EMMixture(2), path := tmp_path / "model.pbsom")
    assert path.stat().st_mode & 0o777 == 0o600

    def refuse(*arguments):
        raise OSError(22, "Invalid argument")

    monkeypatch.setattr(os, "chown", refuse)
    save(EMMixture(3), path)
    assert load(path).n_components == 3
