import functools
import hashlib
import http.server
import threading

import pytest

from rapl import RaplError
from rapl.datasets import grapevines
from tests.support.files import create_multi_leaf_image


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback HTTP server with four synthetic photos in the layout of the real dataset."""
    root_directory = tmp_path / "served"
    (root_directory / "set/images").mkdir(parents=True)
    rows = ["variety\timage"]
    for index, name in enumerate(["Béclan", "Melon", "Durif", "Aramon"]):
        create_multi_leaf_image(2, seed=2 * index).save(root_directory / f"set/images/K{index}.JPG")
        rows.append(f"{name}\tK{index}")
    (root_directory / "set/key.txt").write_bytes("\r".join(rows).encode("mac_roman"))
    checksum_lines = (
        f"{path.relative_to(root_directory).as_posix()} {hashlib.sha256(path.read_bytes()).hexdigest()}\n"
        for path in root_directory.rglob("*.*")
    )
    (tmp_path / "checksums").write_text("".join(checksum_lines))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root_directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(grapevines, "CHECKSUMS_PATH", tmp_path / "checksums")
        monkeypatch.setattr(grapevines.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
        monkeypatch.setenv("RAPL_GRAPEVINE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield server, root_directory
        server.shutdown()


def test_demo_splits_photos_and_hides_half_of_the_classes(mirror, project):
    project.make_demo("grapevines")
    assert (project.labels().counts()["given"], project.labels().counts()["unlabeled"]) == (4, 4)
    assert "Chitwood" in project.notice
    true_labels = project.score_demo().true_labels
    assert set(true_labels.values()) | {leaf_class.name for leaf_class in project.labels().classes.values()} == {
        "Béclan",
        "Melon",
        "Durif",
        "Aramon",
    }
    project.review().label(true_labels, "All one")
    assert (project.score_demo().confirmed_count, project.score_demo().correct_count) == (4, 2)


def test_checksum_mismatch_is_rejected(mirror, project):
    (mirror[1] / "set/images/K1.JPG").write_bytes(b"something else")
    with pytest.raises(RaplError, match="checksum"):
        project.make_demo("grapevines")


def test_download_error_suggests_synthetic_demo(mirror, project):
    mirror[0].shutdown()
    mirror[0].server_close()
    with pytest.raises(RaplError, match="synthetic demo"):
        project.make_demo("grapevines")
