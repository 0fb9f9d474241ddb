"""Does redaction take out secrets whole, and leave code alone?

Without arguments: writes random secrets of several alphabets in many spellings, and prints the
share that is redacted. One counts only if the text comes back with the placeholder in its place
and nothing else changed. With repositories: prints every line of their files that redaction
changes, to be read and judged.
"""

import argparse
import base64
import json
import random
import string
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from impanel.change import PLACEHOLDER, redact

_ALNUM = string.ascii_letters + string.digits


def _drawn(letters: str, shortest: int, longest: int) -> Callable[[random.Random], str]:
    return lambda rng: "".join(rng.choices(letters, k=rng.randint(shortest, longest)))


def _spaced(rng: random.Random) -> str:
    return " ".join(_drawn(_ALNUM + "&!", 4, 8)(rng) for _ in range(rng.randint(2, 4)))


ALPHABETS: dict[str, Callable[[random.Random], str]] = {
    "django": _drawn(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50, 50),
    "manager": _drawn(_ALNUM + "!@#$%^&*", 12, 24),
    "printable": _drawn(_ALNUM + string.punctuation, 16, 32),
    "alnum": _drawn(_ALNUM, 12, 40),
    "letters": _drawn(string.ascii_letters, 16, 32),
    "hex": lambda rng: rng.randbytes(rng.choice((16, 20, 32))).hex(),
    "base64": lambda rng: base64.b64encode(rng.randbytes(rng.randint(16, 48))).decode(),
    "url-safe": _drawn(_ALNUM + "-_", 22, 64),
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "spaced": _spaced,
}


class Spelling(NamedTuple):
    path: str
    text: str  # `§` stands for the secret
    banned: str = ""  # characters that a value cannot hold there; they are left out of it

    def written(self, secret: str) -> str:
        """The secret as this place spells it."""
        secret = "".join(letter for letter in secret if letter not in self.banned)
        if self.path.endswith((".xml", ".config", ".plist")):
            return escape(secret, {'"': "&quot;"})
        return json.dumps(secret)[1:-1] if '"§"' in self.text else secret


_SINGLE, _BARE = "'\\", "'\"`"
_WORD = _BARE + " \\;&|<>()"
SPELLINGS = [
    Spelling("settings.py", "SECRET_KEY = '§'", _SINGLE),
    Spelling("settings.py", 'SECRET_KEY = (\n    "§"\n)'),
    Spelling("db.py", 'connect(user="app", password="§", port=5432)'),
    Spelling("db.py", 'API_TOKEN: Final[str] = "§"'),
    Spelling("db.py", 'pw = os.environ.get("DB_PASSWORD", "§")'),
    Spelling("db.py", 'key = env(\n    "SECRET_KEY",\n    default="§",\n)'),
    Spelling("db.py", 'pw = os.getenv("DB_PASSWORD") or "§"'),
    Spelling("db.py", 'password = os.getenv("DB_LOGIN", "§")'),
    Spelling("db.py", 'requests.get(url, auth=("app", "§"))'),
    Spelling("db.js", "const options = { user: 'app', password: '§' };", _SINGLE),
    Spelling("db.js", 'const apiKey =\n  "§";'),
    Spelling("db.js", 'const key = process.env.JWT_SECRET || "§";'),
    Spelling("db.ts", 'const key = process.env["API_KEY"] ?? "§";'),
    Spelling("db.js", 'headers.set("X-Api-Key", "§");'),
    Spelling("db.go", 'dbPassword := "§"'),
    Spelling("db.go", 'var jwtSecret = []byte("§")'),
    Spelling("db.go", 'dsn := "app:§@tcp(db:3306)/shop"', _BARE + " \\"),
    Spelling("Db.java", 'private static final String DB_PASSWORD = "§";'),
    Spelling("Db.java", 'source.setPassword("§");'),
    Spelling("Db.java", 'System.getenv().getOrDefault("DB_PASSWORD", "§");'),
    Spelling("db.rs", 'const CLIENT_SECRET: &\'static str = "§";'),
    Spelling("db.rs", 'env::var("DB_PASSWORD").unwrap_or_else(|_| "§".into())'),
    Spelling("db.rb", 'ENV.fetch("DB_PASSWORD") { "§" }'),
    Spelling("db.php", "'password' => env('DB_PASSWORD', '§'),", _SINGLE),
    Spelling("db.php", "define('DB_PASSWORD', '§');", _SINGLE),
    Spelling("wifi.h", '#define WIFI_PASSWORD "§"'),
    Spelling("db.sql", "CREATE USER app WITH PASSWORD '§';", _SINGLE),
    Spelling("db.json", '{"user": "app", "password": "§"}'),
    Spelling("task.json", '{"name": "DB_PASSWORD", "value": "§"}'),
    Spelling("app.json", '"Db": "Server=db;User Id=app;Password=§;Encrypt=true"', _BARE + ";\\"),
    Spelling("db.toml", 'password = "§"'),
    Spelling("db.tf", 'variable "db_password" {\n  type    = string\n  default = "§"\n}'),
    Spelling("db.yml", "db:\n  password: §\n  port: 5432", _BARE),
    Spelling("db.yml", 'client_secret: "§" # rotated in May'),
    Spelling("pod.yml", "env:\n  - name: DB_PASSWORD\n    value: §", _BARE),
    Spelling("pod.yml", 'env:\n  - name: API_TOKEN\n    value: "§"'),
    Spelling("secret.yml", "kind: Secret\nstringData:\n  login: §", _BARE),
    Spelling("compose.yml", "environment:\n  - POSTGRES_PASSWORD=§", _BARE),
    Spelling("compose.yml", "POSTGRES_PASSWORD: ${DB_PASSWORD:-§}", _BARE + "{}"),
    Spelling(".env", "DB_PASSWORD=§", _BARE),
    Spelling(".env.local", 'GITHUB_TOKEN="§"'),
    Spelling("app.properties", "spring.datasource.password=§", _BARE),
    Spelling("app.ini", "password = §", _BARE),
    Spelling("pom.xml", "<password>§</password>"),
    Spelling("web.config", '<add key="SmtpPassword" value="§" />'),
    Spelling("Info.plist", "<key>ClientSecret</key>\n<string>§</string>"),
    Spelling("run.sh", "export DB_PASSWORD='§'", "'"),
    Spelling("run.sh", "PGPASSWORD=§ psql -h db", _WORD),
    Spelling("run.sh", "deploy --password § --yes", _WORD),
    Spelling("run.sh", "deploy --api-key=§", _WORD),
    Spelling("run.sh", "mysql -u app -p§ shop", _WORD),
    Spelling("run.sh", "curl -u app:§ https://example.com", _WORD),
    Spelling("run.sh", "curl -H 'Authorization: Bearer §' https://example.com", _WORD),
    Spelling("Dockerfile", "ENV DB_PASSWORD=§ PORT=80", _WORD),
    Spelling("Dockerfile", "ENV DB_PASSWORD §", _WORD),
    Spelling(".env", "DATABASE_URL=postgres://app:§@db:5432/shop", _BARE + " "),
    Spelling("db.py", 'URL = "https://app:§@example.com/api"', _BARE + " \\"),
    Spelling("db.py", 'URL = "https://example.com/?api_key=§&page=2"', _WORD),
    Spelling("", "DB_PASSWORD=§", _BARE),
    Spelling("", "password: §", _BARE),
]


def missed(spelling: Spelling, alphabet: str, count: int, seed: int) -> list[str]:
    """The texts, of `count` with a random secret each, that were not redacted exactly."""
    rng = random.Random(f"{seed} {spelling.text} {alphabet}")
    secrets = (spelling.written(ALPHABETS[alphabet](rng)) for _ in range(count))
    texts = (spelling.text.replace("§", secret) + "\n" for secret in secrets)
    right = spelling.text.replace("§", PLACEHOLDER) + "\n"
    return [text for text in texts if redact(text, spelling.path) != right]


def _measure_secrets(count: int, seed: int, shown: int) -> None:
    total = low = 0
    for spelling in SPELLINGS:
        misses = {alphabet: missed(spelling, alphabet, count, seed) for alphabet in ALPHABETS}
        worst = max(misses, key=lambda alphabet: len(misses[alphabet]))
        lost = sum(map(len, misses.values()))
        total += lost
        low += sum(len(texts) > count * 0.005 for texts in misses.values())
        mean, least = 1 - lost / count / len(ALPHABETS), 1 - len(misses[worst]) / count
        print(f"{mean:8.2%}, at worst {least:7.2%} ({worst:9}) {spelling.path}: {spelling.text!r}")
        for text in misses[worst][:shown]:
            print(f"{'':10}{text!r} -> {redact(text, spelling.path)!r}")
    cases = len(SPELLINGS) * len(ALPHABETS)
    print(f"{1 - total / count / cases:.3%} of {count * cases:,} secrets are redacted.")
    print(f"{low} of {cases} pairs of a spelling and an alphabet are under 99.5%.")


def _measure_code(repository: Path, with_paths: bool) -> None:
    listing = subprocess.check_output(["git", "-C", repository, "ls-files", "-z"]).decode()
    lines = changed = 0
    for path in filter(None, listing.split("\0")):
        file = repository / path
        if file.is_symlink() or not file.is_file() or b"\0" in (content := file.read_bytes()):
            continue
        text = content.decode(errors="replace")
        redacted = redact(text, path if with_paths else "")
        for number, (old, new) in enumerate(
            zip(text.split("\n"), redacted.split("\n"), strict=True), 1
        ):
            lines += 1
            if old != new:
                changed += 1
                start = max(new.index(PLACEHOLDER) - 60, 0)
                print(f"{path}:{number}: {old[start:].strip()[:150]}")
                print(f"{'':8}{new[start:].strip()[:150]}")
    print(f"{repository.name}: {changed} of {lines:,} lines are changed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="*")
    parser.add_argument("--count", type=int, default=2000, help="for each spelling and alphabet")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=0, help="misses to print for each spelling")
    parser.add_argument("--no-paths", action="store_true", help="as a tool's output is redacted")
    args = parser.parse_args()
    for repository in args.repositories:
        _measure_code(repository, not args.no_paths)
    if not args.repositories:
        _measure_secrets(args.count, args.seed, args.show)


if __name__ == "__main__":
    main()
