"""Every check passes a clean project, and finds each fault that is planted in it."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from checks.project import CACHE

ROOT = Path(__file__).resolve().parents[2]

COPIED = ["cmake", "scripts/checks", "scripts/lint.py", "CMakePresets.json", "pyproject.toml"]
COPIED += [".clang-format", ".clang-tidy", ".gitignore"]

TOP = "src/top/top.cpp"
CLEAN = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.25)
        project(sample CXX)
        include(cmake/Precompiled.cmake)
        include(cmake/Modules.cmake)
        keelson_add_subdirectories(src)""",
    "src/base/CMakeLists.txt": "keelson_module(base)",
    "src/base/base.cpp": "thread_local const int kDepth = 0;\n",
    "src/base/private.h": "",
    "src/top/CMakeLists.txt": "keelson_module(top USES base)",
    "src/top/tests/fixture.h": "",
    TOP: """#include "keelson/base/base.h"

// Neither a std::mutex nor mutable.
struct Top {
  static Top make();
  static constexpr const char* kText = "static int count;";
};
""",
    "include/keelson/base/base.h": "",
    "include/keelson/top/top.h": "",
    "apps/one/CMakeLists.txt": "keelson_module(one)",
    "apps/one/one.h": "",
    "apps/both/CMakeLists.txt": "keelson_module(both USES one)",
    "apps/both/both.h": '#include "apps/one/one.h"\n',
    "apps/one/upper/upper.h": '#include "apps/one/lower/lower.h"\n',
    "apps/one/lower/lower.h": '#include "apps/one/one.h"\n',
    "sample.sh": '#!/bin/sh\necho "$1"\n',
    "sample.py": "NUMBER: int = 1\n",
}

# The check, the file, its faulty text, and what the finding says.
FAULTS = [
    ("format", TOP, "int  x ;", "clang-format"),
    ("modules", "src/base/base.cpp", '#include "keelson/top/top.h"', "base does not use top"),
    ("modules", TOP, '#include "src/base/private.h"', "private to the module base"),
    ("modules", TOP, '#include "../base/private.h"', "private to the module base"),
    ("modules", TOP, '#include "tests/fixture.h"', "only tests"),
    ("modules", "apps/two/two.h", '#include "apps/one/one.h"', "only the app one"),
    ("modules", "apps/both/CMakeLists.txt", "keelson_module(both)", "only the app one"),
    ("modules", "include/keelson/base/base.h", '#include "src/base/private.h"', "only public"),
    ("modules", "include/keelson/base/base.h", "#include <openssl/ssl.h>", "hide this library"),
    ("modules", "apps/one/one.h", '#include "lower/lower.h"', "one -> apps/one/lower -> apps/one"),
    ("modules", "apps/one/other.cpp", '#include "upper/upper.h"', "upper -> apps/one/lower -> "),
    ("ownership", TOP, "int n = 1'000;\nstd::shared_mutex lock;", ":2: `std::shared_mutex`"),
    ("ownership", "include/keelson/top/top.h", "struct A { mutable int n; };", "`mutable`"),
    ("ownership", TOP, "void f() { static int count = 0; }", "must be const"),
    ("ownership", TOP, "void f() { if (a) {} static Counter count(1); }", "must be const"),
    ("shellcheck", "sample.sh", "#!/bin/sh\necho $1\n", "SC2086"),
    ("ruff", "sample.py", "import os\n", "os"),
    ("ruff", "sample.py", "NUMBER=1\n", "+NUMBER = 1"),
    ("mypy", "sample.py", "def untyped(x): ...\n", "no-untyped-def"),
    ("tidy", TOP, "int count = 0;", "avoid-non-const-global-variables"),
    ("tidy", "include/keelson/base/base.h", "void BadName();", "identifier-naming"),
    ("tidy", "src/top/other.cpp", "struct Top {};", "redefinition"),
]

if shutil.which("go"):
    GO = 'package sample\n\nimport "fmt"\n\nvar text = fmt.Sprintf("%d", 1)\n'
    CLEAN |= {"go.mod": "module sample\n", "sample.go": GO}
    FAULTS += [("go", "sample.go", GO.replace("1", '"a"'), "wrong type")]
    FAULTS += [("go", "sample.go", GO.replace(" = ", "="), "+var text = ")]


class ChecksTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root, self.cache = folder / "a project", folder / "cache"
        (self.cache / "keelson").mkdir(parents=True)
        (self.cache / "keelson/python").symlink_to(CACHE / "python")
        for name, text in CLEAN.items():
            self.write(name, text)
        for name in COPIED:
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, self.root / name)
        subprocess.run(["git", "init", "--quiet", self.root], check=True)
        self.write(".git/info/exclude", "/scripts")

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def lint(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.root / "scripts/lint.py", *arguments],
            env={"GOCACHE": str(CACHE.parent / "go-build")}
            | os.environ
            | {"XDG_CACHE_HOME": str(self.cache)},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )

    def test_each_check_can_fail(self) -> None:
        clean = self.lint()
        self.assertEqual(clean.returncode, 0, clean.stdout)
        for check, name, text, finding in FAULTS:
            with self.subTest(check=check, text=text):
                self.write(name, text)
                faulty = self.lint("--only", check)
                self.write(name, CLEAN.get(name, ""))
                self.assertEqual(faulty.returncode, 1)
                self.assertIn(finding, faulty.stdout)
