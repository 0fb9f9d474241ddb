"""The process: the command ends quietly at a Ctrl-C, and the library leaves its host alone."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.programs import IMPANEL

# Sends a real SIGINT when a module is first imported, from a place that treats it in its own way.
INTERRUPTER = """
import os, signal, sys

def directly(*_):
    signal.raise_signal(signal.SIGINT)

def in_a_finaliser():
    type("Dropped", (), {"__del__": directly})()

def in_a_class():
    type("Owner", (), {"field": type("Field", (), {"__set_name__": directly})()})

class Finder:
    def find_spec(self, name, *_):
        if name == os.environ["AT"]:
            sys.meta_path.remove(self)
            globals()[os.environ["HOW"]]()

sys.meta_path.insert(0, Finder())
"""
HOOK = ("guard", "hook", "--agent", "claude")


@pytest.fixture
def interrupted(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTER)

    def run(command, at, how="directly"):
        env = os.environ | {"PYTHONPATH": str(tmp_path), "AT": at, "HOW": how}
        done = subprocess.run(command, env=env, input="", capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.returncode

    return run


@pytest.mark.parametrize("how", ["directly", "in_a_finaliser", "in_a_class"])
@pytest.mark.parametrize("at", ["click", "impanel.cli.review"])
def test_while_the_command_loads(interrupted, at, how):
    assert interrupted([IMPANEL, "review"], at, how) == 130


@pytest.mark.parametrize(
    ("words", "at"),
    [
        ([], "impanel.cli"),
        (["--version"], "importlib.metadata"),
        (["doctor"], "impanel.jurors.detection"),
    ],
)
def test_as_a_module(interrupted, words, at):
    assert interrupted([sys.executable, "-m", "impanel", *words], at) == 130


def test_while_a_provider_loads_in_the_background(interrupted, court):
    assert interrupted([IMPANEL, *court.arguments()], "openai") == 130
    assert not court.model.calls


def test_at_a_question():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([IMPANEL, "init", "--wizard"], **pipes) as process:
        process.stdin.write(b"\n")
        process.stdin.flush()
        said = b""
        while b"Rounds" not in said:
            said += process.stderr.read1() or pytest.fail(said.decode())
        while process.poll() is None:  # `input` drops one that comes while it writes the prompt
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        assert process.returncode == 130


@pytest.mark.parametrize(("flags", "code"), [([], 2), (["--agent=codex"], 2), (["--audit"], 130)])
def test_an_interrupted_hook_blocks_the_tool_unless_it_only_logs(interrupted, flags, code):
    assert interrupted([IMPANEL, *HOOK, *flags], "impanel.guard.judging") == code


HOST = """
import gc, logging, os, signal, sys, threading

def state():
    return {
        "gc": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold(), gc.callbacks[:]),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": (dict(os.environ), os.getcwd(), sys.path[:], sys.getrecursionlimit()),
        "streams": (sys.stdin, sys.stdout, sys.stderr, sys.stdout.errors),
        "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
        "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
    }

before = state()
gc.disable = None  # not even for a while, as the host's other threads go on
import impanel
assert impanel.review(commit="HEAD", config=sys.argv[1]).outcome.complete
assert state() == before, [name for name, now in state().items() if now != before[name]]
"""


def test_the_library_leaves_its_host_as_it_was(court):
    done = subprocess.run(
        [sys.executable, "-c", HOST, court.config], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
