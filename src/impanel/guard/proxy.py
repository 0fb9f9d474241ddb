"""A proxy in front of an MCP server on standard input and output. It holds back refused calls."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from impanel.domain.errors import InputError
from impanel.gate import ALLOW
from impanel.guard.calls import Call
from impanel.guard.folders import Environment
from impanel.guard.judging import judge, log_failure

AGENT = "mcp"
_AS_TOOLS = {"resources/read": "read_resource", "prompts/get": "get_prompt"}
_REFUSED, _UNREADABLE = -32001, -32700
_GRACE = 5  # seconds for a server to end once its input has


@dataclass(frozen=True)
class Proxy:
    server: str
    session: str
    env: Environment
    audit: bool = False
    _output_lock: threading.Lock = field(default_factory=threading.Lock)

    def serve(self, command: Sequence[str]) -> int:
        """Run the server until it ends, and return its exit code."""
        try:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise InputError(f"{command[0]} cannot be started: {error.strerror}") from None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda received, _: child.send_signal(received))
        threading.Thread(target=self._forward, args=(child,), daemon=True).start()
        for line in child.stdout or ():
            self._write_to_client(line)
        code = child.wait()
        return code if code >= 0 else 128 - code

    def _forward(self, child: "subprocess.Popen[bytes]") -> None:
        server: IO[bytes] = child.stdin  # type: ignore[assignment]
        # A reader of its own: Python cannot exit while a thread waits in `sys.stdin`.
        with suppress(BrokenPipeError), server, os.fdopen(os.dup(0), "rb") as client:
            for line in client:
                server.write(self._admitted(line))
                server.flush()
        try:
            child.wait(_GRACE)
        except subprocess.TimeoutExpired:
            child.terminate()

    def _write_to_client(self, line: bytes) -> None:
        with self._output_lock, suppress(BrokenPipeError):
            while line:
                line = line[os.write(1, line) :]

    def _admitted(self, line: bytes) -> bytes:
        """The part of a line that goes on to the server. Refused calls are answered here."""
        try:
            parsed = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            if self.audit or b"method" not in line:
                return line
            # A more lenient reader might find a call in it.
            error = {"code": _UNREADABLE, "message": "impanel guard: this line is not JSON"}
            self._write_to_client(_line({"jsonrpc": "2.0", "id": None, "error": error}))
            return b""
        messages = parsed if isinstance(parsed, list) else [parsed]
        kept = [message for message in messages if self._admits(message)]
        return line if len(kept) == len(messages) else _line(kept) if kept else b""

    def _admits(self, message: Any) -> bool:
        method = message.get("method") if isinstance(message, dict) else None
        if method not in ("tools/call", *_AS_TOOLS):
            return True
        if not (reason := self._refusal(method, message.get("params"))) or self.audit:
            return True
        answer: dict[str, Any] = {"error": {"code": _REFUSED, "message": reason}}
        if method == "tools/call":  # as the tool's result, which the model gets to read
            content = [{"type": "text", "text": reason}]
            answer = {"result": {"content": content, "isError": True, "resultType": "complete"}}
        if "id" in message:
            self._write_to_client(_line({"jsonrpc": "2.0", "id": message["id"], **answer}))
        return False

    def _refusal(self, method: str, params: Any) -> str:
        try:
            tool = _AS_TOOLS.get(method) or params["name"]
            arguments = params if method in _AS_TOOLS else params.get("arguments") or {}
            call = Call(AGENT, self.session, str(Path.cwd()), tool, arguments, self.server)
            judgement = judge(call, self.env, audit=self.audit)
        except Exception as error:  # noqa: BLE001 - a call that was not judged must not run
            return log_failure(AGENT, error, self.env, audit=self.audit)
        return "" if judgement.decision == ALLOW else judgement.message


def _line(message: object) -> bytes:
    return f"{json.dumps(message)}\n".encode()
