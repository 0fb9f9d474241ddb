"""The ruff rules that point at a failure rather than a style, each with what goes wrong."""

UNDEFINED_NAME = "F821"

# The line fails whenever it is reached, or plainly does not do what it says.
_CERTAIN = {
    "F821": "Nothing in the file defines or imports the name, so using it raises NameError.",
    "F823 PLE0118": "The variable is read before it is bound, which raises an error.",
    "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 PLE1300 PLE1307": (
        "The format string and its arguments do not match, so formatting raises an error."
    ),
    "F404 F407 F622 F701 F702 F706 F707 PLE0115 PLE0117 PLE1700": (
        "Python refuses to compile this, so importing the module raises SyntaxError."
    ),
    "F631 F634": "A tuple that is not empty is always true, so the condition tests nothing.",
    "F901 B016 B030 PLE0100 PLE0241 PLE0303 PLE0304 PLE0307 PLE0604 PLE0605 PLE1507": (
        "Python raises TypeError when this is used."
    ),
    "PLE0643": "The index is outside the literal, which raises IndexError.",
}
_LIKELY = {
    "F822": "`from module import *` raises AttributeError for a name that is not defined.",
    "F601 F602 B035": "The later entry silently replaces the earlier one.",
    "F632": "`is` compares identity, so equal values can compare as different.",
    "F704 PLE1142": "Outside a notebook, Python refuses to compile this.",
    "B002 B015": "The expression has no effect; an assignment or an `assert` was probably meant.",
    "B003": "Child processes keep the old environment.",
    "B005": "`strip` takes a set of characters, so it removes more than this prefix or suffix.",
    "B006 B039": "The default is made once, so what one call puts in it is seen by the next.",
    "B012": "Leaving a `finally` block this way swallows the exception in flight.",
    "B023": "If it is called after the loop moves on, it sees the variable's last value.",
    "B025 B029": "This handler can never run.",
    "B031": "The group is used up by its first reader; the second gets nothing.",
    "PLE0101 PLE0302 PLE1132": "Python raises TypeError when it is called in the usual way.",
    "PLE1205 PLE1206": "With the standard logger the message is lost, and an error is printed.",
    "T100": "The program stops and waits for a debugger when it gets here.",
    "ASYNC210 ASYNC212 ASYNC251": "It blocks the event loop, and with it every other task.",
    "S102 S307": "If a user can shape the text, they can run any code.",
    "S301 S302 S506": "Loading data that a user can shape lets them run any code.",
    "S602 S605 S609": "If a user can shape the command, the shell runs what they put in it.",
    "S608 S610 S611": "If a user can shape the value, they can rewrite the query.",
    "S201": "The debugger lets whoever reaches the server run any code.",
    "S202": "A crafted archive can write outside the target folder.",
    "S306": "Another process can take the name before the file is made.",
    "S323 S501 S507": "Without the check, anyone on the network path can pose as the server.",
    "S304 S305 S502 S505": "This cipher, protocol or key size can be broken.",
    "S701": "Values reach the page unescaped, which allows cross-site scripting.",
}

CERTAIN = frozenset(code for codes in _CERTAIN for code in codes.split())
CONSEQUENCES = {
    code: consequence
    for codes, consequence in (_CERTAIN | _LIKELY).items()
    for code in codes.split()
}
