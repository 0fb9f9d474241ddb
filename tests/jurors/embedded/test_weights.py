import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from impanel.domain.calls import CallFailure
from impanel.jurors.embedded import find_weights

WEIGHTS = b"GGUF and so on"


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face as serves one file."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(200 if self.path == "/org/coder/resolve/main/q4.gguf" else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", '"one"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


@pytest.mark.parametrize("model", ["org/coder/q4.gguf", "org/coder:q4.gguf"])
def test_a_model_is_downloaded_once_after_asking(model, hub):
    questions = []
    first = find_weights(model, lambda question: not questions.append(question))
    requests = len(hub.paths)
    assert find_weights(model, pytest.fail) == first
    assert (first.read_bytes(), len(hub.paths)) == (WEIGHTS, requests)
    assert "org/coder" in questions[0]


def test_without_consent_nothing_is_fetched(hub):
    with pytest.raises(CallFailure, match=r"hf download org/coder q4\.gguf"):
        find_weights("org/coder/q4.gguf", lambda question: False)
    assert hub.paths == []


def test_a_file_that_the_hub_lacks_is_named():
    with pytest.raises(CallFailure, match=r"cannot download q9\.gguf from org/coder"):
        find_weights("org/coder/q9.gguf", lambda question: True)


def test_a_local_file_comes_first(home):
    (home / "mine.gguf").write_bytes(WEIGHTS)
    assert find_weights("~/mine.gguf", pytest.fail) == Path(home, "mine.gguf")


def test_a_missing_file_is_named():
    with pytest.raises(CallFailure, match=r"there is no file mine\.gguf"):
        find_weights("mine.gguf", pytest.fail)
