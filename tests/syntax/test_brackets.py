import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.syntax import CannotTell, unpaired

# In each, the brackets of the code are round or curly, and every square one is in a literal.
SOUND = {
    "go": 'func f() { g("[\\"", \'[\', `[\n`) /* [ */ } // [\n',
    "java": 'class A { void f() { g("[", \'[\', """\n  "[\n  """); } } // [\n',
    "rust": "fn f<'a>(a: &'a u8) { g('[', b'\\'', r#\"[\"\"#, \"[\n\"); /* [ */ }\n",
    "csharp": '#region [ it\'s\nclass A { string a = f(@"[""\\", $"[", \'[\'); }\n',
    "javascript": "f(a / 2, /\\[/g, `[${g('[')}`, () => { if (a) /\\[/.test(b) }, c++ / 2)\n",
    "typescript": "function f<T>(a: T) { return g(<T>a, b! / 2, c.in / 2, '[') } // [\n",
    "tsx": 'f(<T,>(a: T) => <A<T> b="[" c={g(1 < 2)}>[ Don\'t // <></> {h(<i />)}</A>)\n',
}
CUTS = [
    (language, at)
    for language, text in SOUND.items()
    for at, mark in enumerate(text)
    if mark in "()"
]


@pytest.mark.parametrize("language", SOUND)
def test_brackets_in_literals_and_comments_do_not_count(language):
    assert unpaired(language, SOUND[language]) is None


@pytest.mark.parametrize(("language", "at"), CUTS)
def test_each_missing_bracket_is_found(language, at):
    assert unpaired(language, SOUND[language][:at] + " " + SOUND[language][at + 1 :])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(\n{\n", "the `{` of line 2 is never closed"),
        ("f(\n]", "the `]` of line 2 meets the `(` of line 1"),
        ("f())", "the `)` of line 1 closes nothing"),
        ("\n`a", "the backtick of line 2 is never closed"),
        ("<a>{b\n</a>", "the `{` of line 1 is never closed"),
    ],
)
def test_the_message_names_the_lines(text, message):
    assert unpaired("javascript", text) == message


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ruby", "f("),
        ("csharp", "#if A\n{\n#else\n{\n#endif\n}"),
        ("rust", "/* /* */ ( */"),
        ("tsx", "type F = <T>(a: T) => T"),
    ],
)
def test_what_takes_more_than_lexical_rules_is_not_judged(language, text):
    with pytest.raises(CannotTell):
        unpaired(language, text)


@given(st.sampled_from(sorted(SOUND)), st.text("(){}[]<>/*\\\"'`$#@r \n", max_size=30))
def test_an_opener_in_front_of_sound_text_is_never_sound(language, text):
    def is_sound(text):
        try:
            return unpaired(language, text) is None
        except CannotTell:
            return False

    assert not (is_sound(text) and is_sound(f"{{\n{text}"))
