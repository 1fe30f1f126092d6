import ast
from collections import defaultdict
from pathlib import Path

import mmptrack


def test_no_public_class_name_is_defined_twice():
    root, modules = Path(mmptrack.__file__).parent, defaultdict(list)
    for path in sorted(root.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                modules[node.name].append(path.relative_to(root).as_posix())
    assert modules["MmptrackError"] == ["errors.py"]
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
