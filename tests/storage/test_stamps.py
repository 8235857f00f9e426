import pytest

from jaxera.storage import stamps


@pytest.mark.parametrize("change", ["asked", "edited", "deleted", "added", "code", "setting"])
def test_any_change_voids_a_stamp(change, tmp_path, monkeypatch):
    (path := tmp_path / "figures" / "a.png").parent.mkdir()
    path.write_text("one")
    assert not stamps.is_stamped(tmp_path, "5 seeds")
    stamps.stamp(tmp_path, "5 seeds")
    assert stamps.is_stamped(tmp_path, "5 seeds")
    {
        "asked": lambda: stamps.stamp(tmp_path, "6 seeds"),
        "edited": lambda: path.write_text("other"),
        "deleted": path.unlink,
        "added": (tmp_path / "b.npz").touch,
        "code": lambda: monkeypatch.setattr(stamps, "_code", list),
        "setting": lambda: monkeypatch.setenv("JAX_ENABLE_X64", "1"),
    }[change]()
    assert not stamps.is_stamped(tmp_path, "5 seeds")
