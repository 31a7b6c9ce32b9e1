"""Rules for the source as a whole. import-linter holds the order of the layers."""

import ast
import graphlib
import re
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
PACKAGES = ("revoca", "revoca_core", "dse_tf", "fdfnet_tf", "roi_detector")
SOURCES = {path: ast.parse(path.read_text()) for name in PACKAGES for path in (ROOT / name).rglob("*.py")}


def test_no_import_leads_in_a_circle_even_inside_a_function_or_for_types():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_no_folder_has_more_than_12_modules():
    folders = {
        path.parent for name in (*PACKAGES, "tests", "benchmarks") for path in (ROOT / name).rglob("*.py")
    }
    assert not [folder for folder in folders if len(list(folder.glob("[!_]*.py"))) > 12]


def test_only_the_command_line_spells_out_flags_and_commands():
    spelt = re.compile(r"(?<![\w-])--[a-z]|revoca (train|calibrate|enroll|list|audit)")
    for path, tree in SOURCES.items():
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [
            node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings
        ]
        assert path.parent.name == "cli" or not [
            t for t in texts if isinstance(t, str) and spelt.search(t)
        ], path


def test_the_base_class_of_errors_is_never_raised():
    calls = [
        (path, node.func)
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    ]
    assert not [path for path, called in calls if getattr(called, "id", None) == "RevocaError"]
