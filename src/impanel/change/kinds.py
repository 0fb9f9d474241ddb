"""What kind of file a path names. Only the path counts: a change writes its own headers."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SETTINGS_SUFFIXES = _words("""
    cfg cnf conf config env hcl ini json json5 jsonc npmrc pypirc netrc properties tfvars toml
    xml yaml yml
""")
_SOURCE_SUFFIXES = _words("""
    ada adb asm asp aspx astro awk bash bat bazel bzl c cc cfm cgi cjs clj cljc cljs cmake cmd
    coffee cpp cr cs cshtml csproj css cts cu cxx dart ejs el elm erb erl ex exs f f90 fish fs
    fsx gemspec go gql gradle graphql groovy h hbs hh hpp hrl hs htm html hxx inc ipynb j2 java
    jinja jl js jsp jsx ksh kt kts less lisp lua m md mjs mk ml mli mm mts nim nix pas php phtml
    pl pm proto ps1 psd1 psm1 pth py pyi pyw pyx r rake razor rb rego rs rst s sass scala scm
    scss sh sol sql svelte swift tcl tf tmpl ts tsx twig txt v vb vbs vue zig zsh
""")
_BINARY_SUFFIXES = _words("""
    7z a aar apk avi avif bmp br bz2 class db deb dll dmg docx dylib egg eot exe flac gguf gif gz
    heic icns ico iso jar jpeg jpg m4a mkv mo mov mp3 mp4 npy npz o odt ogg onnx otf parquet pdf
    pkl png pptx psd pyc rar rpm safetensors so sqlite sqlite3 tar tgz tif tiff ttf war wasm wav
    webm webp whl woff woff2 xls xlsx xz zip zst
""")
_SOURCE_STEMS = _words("""
    brewfile build containerfile dockerfile gemfile gitattributes gitmodules gnumakefile
    jenkinsfile justfile makefile podfile procfile rakefile vagrantfile workspace
""")
_TEST = re.compile(
    r"(?:^|/)_*(?:tests?|testing|test[-_]?data|testsuite|specs?|fixtures?|mocks?|e2e)_*/"
    r"|[-_.]tests?/|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|(?:[-_.](?:test|spec)|Tests?)\.\w+$"
)
_TEST_FOLDER = re.compile(
    r"(?:^|/)_*(?:[Tt]ests?|[Tt]est[-_]?(?:[Dd]ata|[Rr]esources|[Ff]iles|suite)|[Ff]ixtures?"
    r"|spec|\w+Tests?|[\w.]+\.Tests?)_*/"
)
_SERVED = re.compile(r"^(?:(?!test|fixture)[^/]+/)*(?:public|static|www|wwwroot|templates)/")
_DOCUMENTS = _words("css htm html json json5 jsonc md rst txt xml yaml yml")
_RUN_BY_NAME = re.compile(r"cmakelists\.txt|.*requirements.*\.txt|package\.json|pom\.xml")
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])
_SAMPLE = 65_536


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


def suffix(path: str) -> str:
    """The file's suffix, in lower case and without its dot. That of `.env` is `env`."""
    _, dot, last = _name(path).rpartition(".")
    return last if dot else ""


def is_source(path: str) -> bool:
    """Whether it is code, settings or prose, which must be read whatever bytes it holds."""
    if suffix(path) in _BINARY_SUFFIXES:
        return False
    stem = _name(path).lstrip(".").partition(".")[0]
    return suffix(path) in _SOURCE_SUFFIXES or stem in _SOURCE_STEMS or is_settings(path)


def is_settings(path: str) -> bool:
    """Whether it is a settings file, in which a value may need no quotes."""
    return suffix(path) in _SETTINGS_SUFFIXES or _name(path).startswith(".env.")


def is_binary_kind(path: str) -> bool:
    return suffix(path) in _BINARY_SUFFIXES


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def is_test_data(path: str) -> bool:
    """Whether it is a document in a folder for tests, which is read there and never run."""
    folders = path.rpartition("/")[0] + "/"
    is_document = suffix(path) in _DOCUMENTS and not _RUN_BY_NAME.fullmatch(_name(path))
    return is_document and bool(_TEST_FOLDER.search(folders)) and not _SERVED.search(folders)


def reads_as_text(content: bytes) -> bool:
    """Whether it is a script or mostly text. git gives up at the first NUL byte; we do not."""
    sample = content[:_SAMPLE]
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return sample.startswith(b"#!") or controls <= max(len(sample) // 20, 2)
