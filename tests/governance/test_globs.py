import pytest

from impanel.governance import matches
from impanel.governance.globs import GlobError, check_globs


@pytest.mark.parametrize(
    ("glob", "named", "other"),
    [
        ("**/*.{py,js}", "a/b.js", "a/b.ts"),
        ("*.{py, js}", "b.js", "b.ts"),
        ("*.{py}", "b.py", "b.ts"),
        ("{src/a,lib}/**", "lib/x", "src/x"),
        ("a.{c{,pp},h}", "a.cpp", "a.hpp"),
        ("{./a,b}", "a", "x/a"),
        ("[{,]a", ",a", "a"),
        ("{{cookiecutter.name}}/**", "{{cookiecutter.name}}/a", "cookiecutter.name/a"),
        (r"a\{b\,c\}", "a{b,c}", "ab"),
        (r"app/\[id\]/*", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("app/(auth)/@modal/(..)photo/+page.*", "app/(auth)/@modal/(..)photo/+page.ts", "app/a"),
        ("app/[id]/*", "app/[id]/page.tsx", "app/x/page.tsx"),
        ("app/[[...slug]]/*", "app/[[...slug]]/page.tsx", "app/x/page.tsx"),
        ("[ab]/*.[ch]", "a/x.c", "c/x.c"),
        ("**/My Docs/**", "a/My Docs/b", "a/Docs/b"),
        ("routes/$id.tsx", "routes/$id.tsx", "routes/id.tsx"),
        ("Screen Shot *.png", "Screen Shot 1.png", "Screen"),
        (".*.swp", ".a.swp", "a.swp"),
        ("c++/**", "c++/a", "c/a"),
        ("/home/**", "home/a", "x/home/a"),
        ("./home/me/**", "home/me/a", "me/a"),
    ],
)
def test_a_glob_that_works(glob, named, other):
    check_globs([glob])
    assert (matches([glob], named), matches([glob], other)) == (True, False)


def test_alternatives_can_be_taken_back():
    assert [p for p in ("a.py", "a.md", "a.txt") if matches(["**", "!*.{md,txt}"], p)] == ["a.py"]


@pytest.mark.parametrize(
    "glob",
    [
        *(r"src\**", r"src\app\*.py", "C:/code/**", r".*\.py", "^src/", "py$", "(src|lib)/**"),
        *("*.py,*.js", "*.py, *.js", "*.py *.js", "src/ lib/", "*.py;*.js", "*.py\n*.js"),
        *("*.@(py|js)", "*.+(py)", "!(docs)/**", "*.js?(x)", "*.{py,js", "*.[ch", "v{1..3}/"),
        *("/home/me/code/**", "/Users/me/code/", "~/code/**", "../src/**", "src//a", "a/./b"),
        *(".", "./", "/", "!", "'*.py'", "[z-a]", "[[:alpha:]]", "{a,b}" * 11, "{,a}"),
    ],
)
def test_a_glob_that_cannot_match_what_it_seems_to_is_an_error(glob):
    with pytest.raises(GlobError, match="is not a valid glob"):
        check_globs(["**", glob])
    with pytest.raises(ValueError, match="is not a valid glob"):
        matches([glob], "a")


def test_a_list_that_only_takes_back_is_an_error():
    with pytest.raises(GlobError, match=r"put \*\* before it"):
        check_globs(["!docs/**"])
