"""llama.cpp's server, as a program: in a process of its own, a crash or a full memory fails one
juror and not the review. It reads its settings as JSON, and writes its address to a file."""

import json
import signal
import sys
from pathlib import Path

import xllamacpp  # type: ignore[import-untyped]


def main() -> None:
    settings = json.load(sys.stdin)
    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.verbosity = 1  # errors only
    # Its defaults let any user of the machine, and any page in a browser, use the model.
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [settings["key"]]
    params.cors_origins = ""
    params.cors_origins_explicit = True
    params.cors_credentials = False
    params.ui = False
    params.endpoint_slots = False
    server = xllamacpp.Server(params)
    Path("address.new").write_text(server.listening_address)
    Path("address.new").rename("address")
    signal.pause()


if __name__ == "__main__":
    main()
