import random
import string

import pytest

from impanel.analysers.edits import Edit
from impanel.analysers.leaks import find_leaks
from impanel.domain.diff import FileChange, Hunk
from impanel.domain.findings import Severity
from tests.support.secrets import AWS_KEY, GITHUB_TOKEN, KEY_LINES, noise, pem

GOOGLE_KEY = "AI" + "zaSy" + noise(33)
SLACK = "xo" + "xb-"
BEGIN, END = pem()[0], pem()[-1]


def blocks(path, text):
    hunk = Hunk(1, 1, "".join(f"+{line}\n" for line in text.split("\n")))
    found = find_leaks(Edit(FileChange(path, hunks=(hunk,)), None, None))
    return any(each.severity is not Severity.MINOR for each in found)


@pytest.mark.parametrize("path", [".env.example", "app.py"])
@pytest.mark.parametrize(
    "value",
    [
        SLACK + "bot-token-goes-here",
        SLACK + "1234-5678-abcdef",
        SLACK + "111-222-team-bot",
        SLACK + "PUT-THE-TOKEN-OF-THE-BOT",
        "sk-" + "ant-api03-paste-the-key-from-the-console",
        "sk-" + "proj-abc123def456ghi789jkl012",
        "sk_" + "live_ReplaceMeWithTheLiveKey",
        "gh" + "p_PersonalAccessTokenWithRepoScope1",
        "gh" + "p_16C7e42F292c6912E7710c" + noise(14),
        "AK" + "IAACCESSKEYIDENTIF",
        "https://hooks.slack.com/services/TEAM/BOT/SECRET",
        "AccountKey=Eby8vdM02xNOcqFlqUwJPL" + noise(64) + "==",
        f"{BEGIN}\\n{KEY_LINES[0]}...\\n{END}",
        f"{BEGIN}\\n{'X' * 64}\\n{END}",
    ],
)
def test_a_placeholder_or_a_published_example_does_not_block(path, value):
    assert not blocks(path, f'A="{value}"')


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app/google-services.json", '"api_key": [{\n  "current_key": "§"\n}]'),
        ("ios/GoogleService-Info.plist", "<key>API_KEY</key>\n\t<string>§</string>"),
        ("lib/firebase_options.dart", "apiKey: '§',"),
        ("web.js", 'const config = {\n  apiKey: "§",\n  authDomain: "shop.example",\n}'),
        ("web.js", 'const firebaseConfig = { apiKey: "§" }'),
        (".env", "NEXT_PUBLIC_FIREBASE_API_KEY=§"),
        ("index.html", '<script src="https://maps.googleapis.com/maps/api/js?v=3&key=§">'),
        (
            "AndroidManifest.xml",
            'android:name="com.google.android.geo.API_KEY"\n android:value="§"',
        ),
    ],
)
def test_a_client_key_is_public_but_another_key_in_its_place_is_not(path, text):
    assert not blocks(path, text.replace("§", GOOGLE_KEY))
    assert blocks(path, text.replace("§", GITHUB_TOKEN))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("google-services.json", '"gemini_api_key": "§"'),
        ("web.js", 'const firebaseConfig = { authDomain: "a" }\nnew Gemini({ apiKey: "§" })'),
        ("web.js", 'import "firebase/app"\nconst apiKey = "§"'),
        (".env", "FIREBASE_AUTH_DOMAIN=a\nNEXT_PUBLIC_GEMINI_API_KEY=§"),
        (".env.example", "GOOGLE_API_KEY=§"),
    ],
)
def test_any_other_google_key_blocks(path, text):
    assert blocks(path, text.replace("§", GOOGLE_KEY))


def test_the_key_id_in_a_signed_link_is_public():
    assert not blocks("a.md", f"![a](https://s3.example/a.png?X-Amz-Credential={AWS_KEY}%2F2024)")
    assert blocks("a.md", f"aws_access_key_id = {AWS_KEY}")


@pytest.mark.parametrize(
    ("prefix", "letters", "length"),
    [
        ("AK" + "IA", string.ascii_uppercase + "234567", 16),
        ("gl" + "pat-", string.ascii_letters + string.digits + "-_", 20),
        (SLACK + "2847193056-5930217748213-", string.ascii_letters + string.digits, 24),
        ("hf" + "_", string.ascii_letters, 34),
        ("shp" + "at_", "0123456789abcdef", 32),
    ],
)
def test_real_keys_block_in_a_sample_file(prefix, letters, length):
    rng = random.Random(1)
    keys = [prefix + "".join(rng.choices(letters, k=length)) for _ in range(500)]
    assert [key for key in keys if not blocks(".env.example", f"A={key}")] == []
