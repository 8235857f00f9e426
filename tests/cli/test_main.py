import os
import shutil
import subprocess
import sys

import pytest

from jaxera.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_does_not_import_jax(command):
    words = [sys.executable, "-X", "importtime", "-m", "jaxera", *command.split(), "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "usage" in done.stdout
    assert " jax\n" not in done.stderr


def test_output_is_utf8_whatever_the_code_page():
    words = [sys.executable, "-m", "jaxera", "nli", "train", "--help"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(words, capture_output=True, check=True, env=environment)
    assert "⊙" in done.stdout.decode("utf-8")


@pytest.mark.parametrize("writable", [True, False])
def test_the_compile_cache_is_used_only_where_it_can_be_written(writable, tmp_path):
    if not writable:
        (tmp_path / "jaxera").touch()
    script = """
import os, sys
from jaxera.cli.process import set_up_process
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
set_up_process()
sys.exit("JAX_COMPILATION_CACHE_DIR" in os.environ)
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == writable and not done.stderr


def test_importing_changes_no_jax_setting():
    script = """
import jax, flax.linen, optax
before = dict(jax.config.values)
import jaxera
for name in jaxera.__all__:
    getattr(jaxera, name)
assert before == {name: jax.config.values[name] for name in before}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("claims nonsense", "unknown claim 'nonsense'"),
        ("claims --seeds 0", "--seeds must be"),
        ("claims --first-seed -1", "--first-seed must be"),
        ("claims --generalisation.hidden -3", "generalisation.hidden must be"),
        ("claims --embeddings.learning-rate nan", "embeddings.learning_rate must be"),
        ("claims --activations.hidden 2 2", "activations.hidden"),
        ("merge missing", "holds no jaxera run"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(words, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*words.split(), "--out", str(tmp_path / "out")])
    assert stop.value.code
    assert message in f"{stop.value.code} {capsys.readouterr().err}"
    assert not (tmp_path / "out").exists()


def imports_of(words, folder):
    command = [sys.executable, "-X", "importtime", "-m", "jaxera", *words.split()]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}, done.stdout


def test_a_finished_run_is_read_and_drawn_without_jax_until_it_changes(tmp_path):
    claims = "claims depth --depth.layers 2 --depth.steps 5 --out out --seeds "
    imported, verdicts = imports_of(claims + "5", tmp_path)
    assert "jax" in imported
    shutil.rmtree(tmp_path / "cache" / "jaxera")
    imported, again = imports_of(claims + "5", tmp_path)
    assert "jax" not in imported and again == verdicts

    page = (path := tmp_path / "out" / "report.html").read_bytes()
    path.unlink()
    assert "jax" not in imports_of("report out", tmp_path)[0]
    assert path.read_bytes() == page
