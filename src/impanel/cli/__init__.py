"""The `impanel` command: one module for each subcommand, loaded only when it runs.

Nothing but `sys` is imported before `main` can catch a Ctrl-C.
"""

import sys

_INTERRUPTED = 130
_HOOK_BLOCKS = 2  # at any other code, an agent CLI runs the tool


def main() -> None:
    try:
        sys.unraisablehook = _on_unraisable
        _exit_now(_run())
    except BaseException as error:
        if _was_interrupted(error):
            _exit_now(_INTERRUPTED)
        if isinstance(error, SystemExit):
            _exit_now(int(error.code or 0))
        raise


def _run() -> int:
    import gc

    gc.set_threshold(50_000)  # imports make objects that all live on; collecting them is waste
    match sys.argv[1:]:  # the hook runs before each of an agent's calls, and cannot wait for click
        case ["guard", "hook", "--agent", "claude" | "codex" | "gemini" as agent, *rest]:
            if rest in ([], ["--audit"]):
                from impanel.guard import hook

                return hook.main(agent, audit=bool(rest))
    from impanel.cli import streams
    from impanel.cli.app import run
    from impanel.domain import collector

    collector.process_is_ours = True
    streams.prepare()
    return run()


def _was_interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C led to this error. Prompts, imports and class definitions wrap it."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit at a Ctrl-C in a finaliser, where Python would print it and go on."""
    if _was_interrupted(unraisable.exc_value):
        _exit_now(_INTERRUPTED)
    sys.__unraisablehook__(unraisable)


def _exit_now(code: int) -> None:
    """Exit without the interpreter's teardown.

    That takes tenths of a second once a provider is loaded, and a kill in that time would make a
    finished run look as if it had to be paid for again.
    """
    import os

    if code == _INTERRUPTED and sys.argv[1:3] == ["guard", "hook"] and "--audit" not in sys.argv:
        code = _HOOK_BLOCKS
    try:
        import atexit

        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:  # noqa: SIM105 - importing contextlib would give a second Ctrl-C time to land
                stream.flush()
            except OSError:
                pass
    finally:
        os._exit(code)
