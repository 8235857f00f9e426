"""Finds the command, sets up the process, and turns a user's mistake into one message."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from jaxera.cli.process import set_up_process, write_utf8
from jaxera.errors import InputError

# `jaxera nli train` is the `Command` of cli/nli_train.py, which is imported only when asked for.
COMMANDS = {
    "claims": "test the small-network claims on many seeds",
    "lesson": "write a page that trains those claims live in a browser",
    "sweep": "train many networks on your own table",
    "merge": "join runs that differ only in their seeds",
    "report": "draw a saved run again, without training",
    "gradcheck": "check the gradients of the energy V",
    "nli train": "train the NLI energy model",
    "nli eval": "score a saved NLI model",
    "nli predict": "label a pair of sentences, or a file of pairs",
    "nli audit": "test the NLI claims on many seeds",
    "nli map": "map where the paper's swap survives, by rate and epoch",
}


def main(arguments: Sequence[str] | None = None) -> None:
    write_utf8()
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = choose_command(words)
    import tyro

    from jaxera.storage.reproduction import own_command

    set_up_process()
    module = import_module(f"jaxera.cli.{name.replace(' ', '_')}")
    try:
        command = tyro.cli(module.Command, args=words[len(name.split()) :], prog=f"jaxera {name}")
        with own_command(words):
            command.run()
    except (InputError, OSError) as error:
        sys.exit(f"jaxera: {error}")
    except KeyboardInterrupt:
        print("jaxera: stopped; the same command goes on from what was saved", file=sys.stderr)
        sys.exit(130)


def choose_command(words: list[str]) -> str:
    for name in COMMANDS:
        if words[: len(name.split())] == name.split():
            return name
    parser = argparse.ArgumentParser(
        prog="jaxera",
        usage="jaxera COMMAND [--help] ...",
        description="Test claims about neural networks on thousands of seeds at once.",
        epilog="commands:\n" + "\n".join(f"  {name:13}{does}" for name, does in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.parse_known_args(words)  # answers --help
    problem = f"unknown command '{' '.join(words[:2])}'" if words else "no command given"
    parser.error(f"{problem}; choose from {', '.join(COMMANDS)}")
