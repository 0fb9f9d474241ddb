import ast
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.redaction import ALPHABETS, SPELLINGS, missed
from impanel.change import PLACEHOLDER, count_redactions, redact, redact_file
from impanel.change.redaction import OLD_PLACEHOLDER
from impanel.domain.diff import FileChange, Hunk
from tests.support.secrets import AWS_KEY, GITHUB_TOKEN, KEY_LINES, noise, pem

HEX = "0123456789abcdef"
KEYS = [
    GITHUB_TOKEN,
    AWS_KEY,
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gl" + "pat-" + noise(20),
    "sk-" + "ant-api03-" + noise(40) + "-" + noise(52),
    "sk-" + "proj-" + noise(80),
    "sk-" + noise(48),
    "AI" + "za" + noise(35),
    "xo" + "xb-1234567890-1234567890-" + noise(24),
    "sk_" + "live_" + noise(99),
    "hf" + "_" + noise(34),
    "SG" + "." + noise(22) + "." + noise(43),
    "npm" + "_" + noise(36),
    "M" + noise(23) + "." + noise(6) + "." + noise(27),
    noise(32, HEX) + "-us" + "12",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:6])
def test_a_key_is_known_by_its_shape(key):
    assert redact(f'call("{key}", 1)\n-{key}\n') == f'call("{PLACEHOLDER}", 1)\n-{PLACEHOLDER}\n'


@pytest.mark.parametrize(
    ("path", "line", "value"),
    [
        ("a.py", 'password = "{}"', "correct-horse"),
        ("a.py", "DB_PASSWORD: str = '{}'", "hunter2!"),
        ("a.py", 'app.config["SECRET_KEY"] = b"{}"', noise(24)),
        ("a.py", 'connect(user="a", passwd="{}")', "s3cr3t$pw"),
        ("a.py", 'if token == "{}":', noise(20)),
        ("a.go", 'apiKey := "{}"', noise(32, HEX)),
        ("a.go", 'const clientSecret string = "{}"', noise(30)),
        ("a.json", '{{"client_secret": "{}"}}', noise(30)),
        ("a.js", r'"{{\"password\": \"{}\"}}"', "hunter22"),
        ("a.yml", "  password: {} # the database's", "hunter22"),
        ("a.py", 'API_KEYS = ["{0}", "{0}"]', noise(30)),
        ("a.rb", 'secret_key = "{0}" \\\n  "{0}"', noise(40, HEX)),
        ("a.yml", "password: >-\n  {}\nport: 1", noise(30)),
        (".env", "SIGNING_KEY={}", noise(3000) + "=="),
        ("a.xml", "<password>{}</password>", "hunter22"),
        ("", "+export AWS_SECRET_ACCESS_KEY={}", noise(20) + "/+" + noise(18)),
        ("", "DB_PASS={}", "swordfish"),
        ("", "api_key: {}", noise(32, HEX)),
        ("", "postgres://app:{}@db/shop", "hunter22"),
        ("", "https://example.com/?access_token={}&x=1", noise(30)),
        ("", "Authorization: Bearer {}", noise(40)),
        ("", "//registry.example.com/:_authToken={}", noise(36, HEX)),
        ("", "eyJhbGciOiJIUzI1NiJ9.{}", "eyJ" + noise(30) + "." + noise(43)),
    ],
)
def test_a_value_is_known_by_its_place(path, line, value):
    assert redact(line.format(value), path) == line.format(PLACEHOLDER)


@pytest.mark.parametrize(
    "line",
    [
        "token = get_token()",
        "password = request.form['password']",
        'secret = os.environ["APP_SECRET"]',
        "    SECRET_KEY=settings.secret_key,",
        "api_key = base64_encoded_key_v2",
        "password: string;",
        "secret: Uint8Array",
        'PASSWORD_FIELD = "new-password"',
        'token = "identifier"',
        'API_KEY = "OPENAI_API_KEY"',
        'password = "${DB_PASSWORD}"',
        'password: "Enter your password"',
        'url = f"postgres://{user}:{password}@{host}"',
        "token: ${{ secrets.GITHUB_TOKEN }}",
        'key = "user:12345678"',
        "task-runnerConfigurationDefaultsForEveryone",
        f'sha256 = "{noise(64, HEX)}"',
        f'    "{noise(64, HEX)}",',
        'if text.startswith("-----BEGIN PRIVATE KEY-----"):\n    parseEncryptedPrivateKey(text)',
        "\n".join(pem("CERTIFICATE")),
    ],
)
def test_ordinary_code_is_left_alone(line):
    assert redact(line) == line


PASSWORDS = [
    "hunter22",
    "swordfish",
    "correct horse battery staple",
    "Correct Horse Battery Staple",
    "my secret pass phrase",
    "Tr0ub4dor&3",
    "salt&pepper",
    "open sesame 42",
    "p@ss w0rd!",
    "Password123!",
    "pa$$word",
    "Summer2024",
    "my-super-secret",
    "pässwörd9",
    "83749201",
    "django-insecure-k2$(w8z%s!x0q^v7(_m4@j)r5+b9e#t1h=c6y&n3u",
]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'password = "§"'),
        ("a.py", 'password = """§"""'),
        ("a.py", 'DATABASES = {"default": {"PASSWORD": "§", "HOST": "db"}}'),
        ("a.py", 'x = os.environ.get("DB_PASSWORD", "§")'),
        ("a.py", "x = os.environ.get('db_password', default='§')"),
        ("a.py", 'os.environ.setdefault("SECRET_KEY", "§")'),
        ("a.py", 'password = args.password or "§"'),
        ("a.py", '# password = "§" was the old one, wasn\'t it'),
        ("a.js", "const auth = { password: process.env.PW ?? `§` }"),
        ("a.kt", 'val password = System.getenv("PW") ?: "§"'),
        ("a.cs", 'var db = "Server=db;Uid=app;Pwd=§;";'),
        ("a.cs", 'var db = "Password=§;Server=db";'),
        ("a.go", '{Name: "DB_PASSWORD", Value: "§"},'),
        ("a.py", 'x = env.str("DB_PASSWORD", cast=str, default="§")'),
        ("a.java", 'Optional.ofNullable(System.getenv("DB_PASSWORD")).orElse("§")'),
        ("a.yml", 'args: ["--password", "§"]'),
        ("a.c", 'const char password[] = "§";'),
        ("a.gradle", '    storePassword "§"'),
        ("a.sql", "CREATE USER a IDENTIFIED BY '§';"),
        ("a.yml", "password: § # it's the database's"),
        ("a.yml", "password: &shared '§'"),
        ("a.yml", "password: ${PW:§}"),
        ("a.yml", "- name: DB_PASSWORD\r\n  value: §\r\n- name: DB_HOST\r\n  value: database\r\n"),
        ("a.yml", '- value: "§"\n  name: DB_PASSWORD\n'),
        ("a.yml", '- "DB_PASSWORD=§"'),
        ("a.yml.j2", "password: §"),
        ("a.xml", '<property name="password" value="§"/>'),
        ("a.xml", '<add value="§" key="DbPassword"/>'),
        ("a.xml", '<entry key="db.password">§</entry>'),
        ("a.xml", "<name>db.password</name>\n  <value>§</value>"),
        ("redis.conf", "requirepass §"),
        ("a.sh", ': "${DB_PASSWORD:=§}"'),
        ("a.sh", 'run --password "§" -v'),
        ("a.sh", 'docker run -e "DB_PASSWORD=§" app'),
        ("Dockerfile", 'ENV A=1 DB_PASSWORD="§"'),
        (".env", "DB_PASSWORD=§\r\nDB_HOST=db"),
        (".env.example", "export DB_PASSWORD=§ # change it"),
        ("", "+DB_PASSWORD=§"),
        ("", " - name: DB_PASSWORD\n-  value: §\n+  value: §\n"),
    ],
)
def test_a_password_that_a_person_chose_goes_whole(path, text):
    right = text.replace("§", PLACEHOLDER)
    assert [it for it in PASSWORDS if redact(text.replace("§", it), path) != right] == []
    assert redact(right, path) == right


@pytest.mark.parametrize(
    "password", ["p@ss", "p@ss@w0rd", "a/b+c=", "pa#ss?1", "p@ss w0rd", "a:b:c"]
)
@pytest.mark.parametrize("rest", ["db", "db:5432/shop?user=me@example.com", "example.com/@scope/a"])
def test_a_password_in_a_url_may_be_unescaped(password, rest):
    assert redact(f'u = "redis://me:{password}@{rest}"') == f'u = "redis://me:{PLACEHOLDER}@{rest}"'


def test_random_secrets_go_whole_in_every_spelling():
    lost = [text for it in SPELLINGS for name in ALPHABETS for text in missed(it, name, 5, seed=1)]
    assert len(lost) <= 0.005 * 5 * len(SPELLINGS) * len(ALPHABETS), lost


@pytest.mark.parametrize(
    "value",
    [
        *("required|min:12", "nullable", "sometimes|string|confirmed", "min:8|max:64", "hashed"),
        *("required,min=8", "required|regex:/^(?=.*[a-z]).+$/", r"^(?=.*\d).{8,}$", "varchar(255)"),
        *("/auth/reset-password", "/users/:id/password", "/api/v2/pw", "https://a.example/reset"),
        *("auth.password.reset", "users#password", "Auth\\PasswordController@reset", "pw.html"),
        *("Password", "Passwort", "Mot de passe", "Contraseña", "Hasło", "Wachtwoord", "Şifre"),
        *("Пароль", "パスワード", "密码至少8位", "كلمة المرور", "Mật khẩu", "Kata sandi", "Senha"),
        *(
            "Must be at least 8 characters",
            "is too short",
            "can\u2019t be blank",
            "Confirm Password",
        ),
        *("Mindestens 8 Zeichen", "Ce champ est obligatoire", "Vul dit veld in", "Forgot it?"),
        *(
            "new-password",
            "user_password",
            "passwordHash",
            "X-Api-Key",
            "X-Auth-Token",
            "API_V2_KEY",
        ),
        *("present|alpha_num", "str | None", "settings/security", "account.security.title"),
        *("#password", "input[type=password]", "string", "********", "<your password>", "^5.1.1"),
        *("${DB_PASSWORD}", "$DB_PASS", "{{ vault_pw }}", "%(pw)s", "$(cat /run/pw)", "#{pw}"),
        *("<%= ENV['PW'] %>", "{user.pw}", "%env(DB_PW)%", "/run/secrets/db", "${A}-${B}"),
    ],
)
def test_rules_routes_labels_and_names_stay(value):
    for path, text in [
        ("a.js", 'password: "§",'),
        ("a.php", "'db_password' => \"§\","),
        ("a.py", 'API_KEY = "§"'),
        ("a.yml", "password: §"),
        ("", '+  "secret": "§"'),
    ]:
        assert redact(text.replace("§", value), path) == text.replace("§", value)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'url = "?password=" + quote(password) + "&user=" + user'),
        ("a.py", 'fields = ("password", "nickname")'),
        ("a.py", 'NAMES = ["DB_PASSWORD", "HOSTNAME"]'),
        ("a.py", 'password = getpass("Gimme it")'),
        ("a.py", 'password = form.cleaned_data.get("password1", "")'),
        ("a.py", 'S3_SECRET_KEY = read_secret("S3_SECRET_KEY")'),
        ("a.py", 'if not password or "banana" in password:'),
        ("a.py", "login(user=user1, password=password1)"),
        ("a.py", "token = b64(x)[0:8] if x else sha256_of(y)"),
        ("a.py", 'run("UPDATE t SET password=:pw, secret=excluded.secret, token=%s")'),
        ("a.py", 'log("Wrong password: %s, giving up", user)'),
        ("a.py", 'FORGOT_PASSWORD = "recovery"'),
        ("a.py", 'PASSWORD_CHARS = "abcdefghjkmnpqrstuvwxyz23456789"'),
        ("a.py", 'CACHE_KEY = "u2x9:v7:q4z8k1"'),
        ("a.ts", 'type = shown ? "password" : "visible"'),
        ("a.ts", "verifyToken: async (token, c) => {"),
        ("a.ts", "headers = { Authorization: `Basic ${validBase64}` }"),
        ("a.ts", 'throw Error(\'give "name and password" or "verifyUser"\')'),
        ("a.ts", 'fetch("http://localhost:3000/@vite/client?to=me@example.com")'),
        ("a.js", "const {pass:n,fail:s}=P(o,e=>e.type)"),
        ("a.go", 'Password string `json:"password" validate:"required,min=8"`'),
        ("a.rb", 'headers = { "Authorization" => "Basic #{Base64.encode64("a:#{b}")}" }'),
        ("a.rb", 'assert_match %r{/unlock\\?unlock_token=([^"]+)">}, body'),
        ("a.rs", 'Method::ApiKey => "organization",'),
        ("a.go", 'flag.String("password", "", "what opens the database")'),
        ("a.rs", "pub password: Option<Zeroizing<String>>,"),
        ("a.java", 'PASSWORD("password"), TOKEN("bearer"), API_KEY("apiKey");'),
        ("a.html", '<a data-key="api_key">Create</a><label for="password">Whisper</label>'),
        ("a.tf", "password = random_password.db.result"),
        ("a.sh", 'run --password "$PW" --token-file token.txt --password --verbose'),
        ("a.sh", ': "${DB_PASSWORD:?must be given}"; PASSWORD=$(openssl rand -base64 32)'),
        ("a.sh", "mysql -u root -p shop; mkdir -p out; docker login --password-stdin ghcr.io"),
        ("a.yml", "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: postgres"),
        ("a.yml", "- name: Reset password\n  value: clicked"),
        ("a.yml", "existingSecret: postgres\nsecretName: shop\nid-token: write\nsecrets: inherit"),
        ("a.yml", "password: !Ref DbLogin\nsecret: *shared\npassword:\n  minLength: 12"),
        ("a.md", "Pass --password followed by it. The password should never be logged."),
        (".env", "PASSWORD_MIN_LENGTH=12\nREQUIRE_PASSWORD=always\nDB_PASSWORD=\nDB_HOST=database"),
        (".env.example", "SLACK=xo" + "xb-bot-token-goes-here"),
        ("lang/sq/auth.php", "'password' => 'Fjalkalimi',"),
        ("locales/mi.yml", "password: Kupuhipa"),
    ],
)
def test_code_about_secrets_stays(path, text):
    assert redact(text, path) == text
    assert redact(text) == text or path.startswith(("lang", "locales"))


def redacted_body(body, path="a.yml"):
    file = FileChange(path, hunks=(Hunk(1, 1, body),))
    redacted = redact_file(file)
    assert redact_file(redacted) == redacted
    assert count_redactions([file], [redacted]) == body.count("hunter")
    return redacted.hunks[0].body.replace(OLD_PLACEHOLDER, "OLD").replace(PLACEHOLDER, "SECRET")


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("-pwd: hunter22\n+pwd: hunter23\n", "-pwd: OLD\n+pwd: SECRET\n"),
        ("-pwd: hunter22\n+db_pwd: hunter22 # new\n", "-pwd: SECRET\n+db_pwd: SECRET # new\n"),
        ("-pwd: hunter22\n+db_pwd: hunter23\n", "-pwd: OLD\n+db_pwd: SECRET\n"),
        ("-pwd: hunter22\n+pwd: ${PW}\n", "-pwd: SECRET\n+pwd: ${PW}\n"),
        (f"-pwd: hunter22\n+pwd: {PLACEHOLDER}\n", "-pwd: OLD\n+pwd: SECRET\n"),
        (
            "-a_pwd: hunter22\n-b_pwd: hunter23\n+a_pwd: hunter23\n+b_pwd: hunter22\n",
            "-a_pwd: OLD\n-b_pwd: OLD\n+a_pwd: SECRET\n+b_pwd: SECRET\n",
        ),
        (
            "-{pwd: hunter22, token: hunter23}\n+{pwd: hunter22, token: hunter24}\n",
            "-{pwd: SECRET, token: OLD}\n+{pwd: SECRET, token: SECRET}\n",
        ),
        (
            " - name: DB_PASSWORD\n-  value: hunter22\n+  value: hunter23\n",
            " - name: DB_PASSWORD\n-  value: OLD\n+  value: SECRET\n",
        ),
        (
            "-- name: DB_PASSWORD\n+- name: DB_LOGIN\n   value: hunter22\n",
            "-- name: DB_PASSWORD\n+- name: DB_LOGIN\n   value: SECRET\n",
        ),
        ("   value: hunter7xQ2kZ9vB4\n+- name: A\n", "   value: SECRET\n+- name: A\n"),
    ],
)
def test_a_secret_that_changed_shows_as_changed(body, shown):
    assert redacted_body(body) == shown


def spelled(rng):
    spelling = rng.choice(SPELLINGS)
    secret = spelling.written(rng.choice(list(ALPHABETS.values()))(rng))
    return spelling.path, spelling.text.replace("§", secret) + "\n"


def test_a_hunks_new_side_reads_as_the_file_does_and_redacting_again_changes_nothing():
    rng = random.Random(1)
    for _ in range(500):
        (path, new), (_, old) = spelled(rng), spelled(rng)
        body = "".join(
            m + it for m, text in (("-", old), ("+", new)) for it in text.splitlines(True)
        )
        file = redact_file(FileChange(path, hunks=(Hunk(1, 1, body),)))
        assert "".join(f"{line.text}\n" for line in file.added()) == redact(new, path)
        assert redact_file(file) == file


def test_an_answer_in_json_stays_valid():
    rng = random.Random(1)
    for _ in range(1000):
        text = spelled(rng)[1]
        answer = {"quote": text[: rng.randint(10, 100)], "claim": text.strip(), "line": 3}
        assert json.loads(redact(json.dumps(answer))).keys() == answer.keys()


def leaks(text):
    return [line for line in KEY_LINES if line[2:14] in text]


@pytest.mark.parametrize(
    "source",
    [
        'KEY = """{}"""\n'.format("\n".join(pem())),
        "KEY = (\n{})\n".format("".join(f'    b"{line}\\n"\n' for line in pem("PRIVATE KEY"))),
        "KEY = " + json.dumps({"private_key": "\n".join(pem("OPENSSH PRIVATE KEY"))}),
    ],
)
def test_a_private_key_goes_and_the_code_stays_valid(source):
    redacted = redact(source)
    assert not leaks(redacted)
    assert redacted.count("\n") == source.count("\n")
    ast.parse(redacted)


@pytest.mark.parametrize("mark", "+- ")
@pytest.mark.parametrize("shown", [slice(None), slice(4), slice(5, 9), slice(-3, None)])
def test_a_hunk_may_show_any_part_of_a_key(mark, shown):
    body = "".join(f"{mark}{line}\n" for line in pem()[shown])
    file = FileChange("id", hunks=(Hunk(7, 7, body, KEY_LINES[0]),))
    (hunk,) = redact_file(file).hunks
    assert not leaks(hunk.body + hunk.heading)
    assert [line.mark for line in hunk.lines()] == [mark] * body.count("\n")


def test_a_heading_that_git_cut_within_a_secret_is_safe():
    heading = f'password = "{noise(90)}"'[:80]
    assert redact_file(FileChange("a", hunks=(Hunk(1, 1, "+a\n", heading),))).hunks[0].heading == (
        "password ="
    )


def test_redactions_are_counted():
    file = FileChange("a", hunks=(Hunk(1, 1, f"-{AWS_KEY}\n+{GITHUB_TOKEN}\n+{PLACEHOLDER}\n"),))
    assert count_redactions([file], [redact_file(file)]) == 2


PIECES = [*KEYS[:2], *pem()[:2], pem()[-1], "password", "=", ":", " ", '"', "\\", "\n+", "\n-", "é"]


@given(st.lists(st.sampled_from([*PIECES, "hunter22", "://", "@", "İ"]), max_size=14).map("".join))
def test_lines_marks_and_quotes_survive(text):
    redacted = redact(f"+{text}", "a.env")
    assert [line[:1] for line in redacted.split("\n")] == [
        line[:1] for line in f"+{text}".split("\n")
    ]
    assert redacted.count('"') == text.count('"')
