"""What is shared is immutable, and what is mutable has one owner.

Only the modules that provide this may share mutable state. clang-tidy checks the rest of the rule:
globals, and references in coroutines.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from checks.modules import home_of
from checks.project import Project, code_only, line_at

PROVIDERS = [Path("src", name) for name in ("base", "value", "async", "testing")]

SHARING = re.compile(
    r"""\b( mutable | const_cast | thread_local | pthread_(create|mutex_t|rwlock_t)
          | std::( \w*mutex | j?thread | async | atomic\w* | condition_variable\w*
                 | \w+_semaphore | call_once | const_pointer_cast ) )\b""",
    re.VERBOSE,
)
STATIC = re.compile(r"\bstatic\s(?P<declaration>[^;={(]*)(?P<end>[;={(])")
CONSTANT = re.compile(r"\s*((inline|constinit)\s+)*const(expr|eval)?\b")
CLASS_OR_NAMESPACE = re.compile(r"\b(class|struct|namespace)\b[^;{}()]*$")


def is_in_function(code: str, offset: int) -> bool:
    depth = 0
    for brace in reversed(list(re.finditer(r"[{}]", code[:offset]))):
        depth += 1 if brace[0] == "}" else -1
        if depth < 0:
            return not CLASS_OR_NAMESPACE.search(code[: brace.start()])
    return False


def faults(code: str) -> Iterator[tuple[int, str]]:
    for found in SHARING.finditer(code):
        yield found.start(), f"`{found[0]}` shares mutable state; use keelson/async/threads.h"
    for found in STATIC.finditer(code):
        is_function = found["end"] == "(" and not is_in_function(code, found.start())
        if not is_function and not CONSTANT.match(found["declaration"]):
            yield found.start(), "a static must be const; give this state an owner"


def check(project: Project) -> list[str]:
    findings = []
    for file in project.chosen_cpp():
        if "tests" in file.parts or any(map(home_of(file).is_relative_to, PROVIDERS)):
            continue
        code = code_only(project.read(file))
        findings += [f"{file}:{line_at(code, at)}: {fault}" for at, fault in sorted(faults(code))]
    return findings
