from pathlib import Path

import pytest

from rapl import filesystem


@pytest.mark.parametrize(("refusal_count", "expected_text"), [(3, "new"), (10**9, "old")])
def test_replacement_waits_for_a_reader_as_on_windows(tmp_path, monkeypatch, refusal_count, expected_text):
    path, replace, refusals = tmp_path / "file.txt", Path.replace, iter(range(1, refusal_count + 1))

    def replace_unless_open(source, target):
        if next(refusals, 0):
            raise PermissionError(13, "The file is in use")
        return replace(source, target)

    path.write_text("old")
    monkeypatch.setattr(filesystem, "REPLACE_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    has_failed = False
    try:
        with filesystem.atomic_write_path(path) as temporary_path:
            temporary_path.write_text("new")
    except PermissionError:
        has_failed = True
    assert (path.read_text(), has_failed, list(tmp_path.iterdir())) == (expected_text, expected_text == "old", [path])
