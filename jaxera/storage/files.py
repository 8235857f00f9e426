"""Output folders that lose nothing: one writer, one run, whole files."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from jaxera.errors import InputError

type Folder = str | os.PathLike[str]
MANIFEST = "run.json"
LOCK = ".lock"
PARTIAL = ".partial"
# The version of each kind of folder that this release writes, and the newest that it reads.
FORMATS = {"sweep": 2, "study": 2, "nli-model": 1}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_manifest(folder: Path, kind: str | None = None) -> dict[str, Any]:
    """What a folder holds: its `kind`, `format` and `settings`, and whatever its writer added."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} holds no jaxera run: it has no {MANIFEST}")
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not {"kind", "format", "settings"} <= manifest.keys():
        raise InputError(f"{path} is damaged, or is not jaxera's")
    if manifest["format"] > FORMATS.get(manifest["kind"], 0):
        raise InputError(f"{folder} was saved by a newer jaxera; upgrade to open it")
    if kind not in (None, manifest["kind"]):
        raise InputError(f"{folder} holds a run of kind '{manifest['kind']}', not '{kind}'")
    return manifest


@contextmanager
def own_folder(folder: Path, kind: str, settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Lock a folder that is new or holds this same run, and yield its manifest."""
    settings = json.loads(json.dumps(settings))  # tuples come back from the disk as lists
    if folder.exists() and not (folder / MANIFEST).exists():
        if not folder.is_dir():
            raise InputError(f"{folder} is a file; the output needs a folder")
        if any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise InputError(f"{folder} holds other files; choose a new or empty output folder")
    with lock(folder):
        if not (folder / MANIFEST).exists():
            manifest = {"kind": kind, "format": FORMATS[kind], "settings": settings}
            write_json(folder / MANIFEST, manifest)
        manifest = read_manifest(folder, kind)
        if changes := differences(manifest["settings"], settings):
            raise InputError(
                f"{folder} holds another run ({'; '.join(changes[:3])}); choose a new output folder"
            )
        if manifest["format"] < FORMATS[kind]:  # what is written from now on is of this version
            manifest["format"] = FORMATS[kind]
            write_json(folder / MANIFEST, manifest)
        yield manifest


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system frees the lock however this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    with held:
        yield


def differences(saved: Any, asked: Any, name: str = "") -> list[str]:
    """One phrase for each setting that differs."""
    if isinstance(saved, dict) and isinstance(asked, dict):
        return [
            change
            for key in {**saved, **asked}
            for change in differences(saved.get(key), asked.get(key), f"{name}.{key}".lstrip("."))
        ]
    return [] if saved == asked else [f"{name} was {saved!r:.60}, and is now {asked!r:.60}"]
