"""The commands and the code that the manual and the help show."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from mmptrack import __version__
from mmptrack.cli.app import app
from mmptrack.documents import read_yaml
from mmptrack.session.description import Description
from mmptrack.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGHS = {"kinect.md", "realsense.md", "benchmark.md", "tracking.md"}  # each makes its own data
PROGRAM = typer.main.get_command(app)
COMMANDS = PROGRAM.commands
# These need devices, a browser, minutes, or files from elsewhere. Their own tests run them; here they are only parsed.
NOT_RUN = re.compile(
    r"mmptrack (record|review|train|demo|simulate|edit|match)|--scheduler|--results|--weights|--reid"
    r"|lobby|--color|street"
)


def commands_in(text):
    return [line.strip() for line in re.findall(r"^\s*mmptrack [a-z].*$", text, re.MULTILINE)]


def words(line):
    return shlex.split(line, comments=True)[1:]


def assert_parses(line):
    name, *arguments = words(line)
    command = COMMANDS[name]
    if name == "edit" and arguments:
        verb = next(index for index, word in enumerate(arguments) if word in command.commands)
        command, arguments = command.commands[arguments[verb]], arguments[verb + 1 :]
    _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    assert not left_over, line


def options_of(command):
    """Each as the set of its spellings, with those of the subcommands."""
    for parameter in command.params:
        if parameter.opts[0].startswith("--"):
            yield {*parameter.opts, *parameter.secondary_opts}
    for inner in getattr(command, "commands", {}).values():
        yield from options_of(inner)


def text_of(*pages):
    return "\n".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)


def options_in(text):
    return set(re.findall(r"(?<![\w#-])--[a-z][a-z-]*", text))


def test_the_manuals_commands_parse():
    text = text_of(*PAGES, ROOT / "CHANGELOG.md")
    inline = re.findall(r"`(mmptrack [a-z][^`]*)`", text)
    assert len(inline) >= 3
    for line in commands_in(text) + inline:
        assert_parses(line)


def test_the_manual_names_only_options_that_exist():
    of_other_programs = re.compile(r"^(#SBATCH|dask|srun).*|`(python|uv) [^`]*`|`--sessions`", re.MULTILINE)
    named = options_in(of_other_programs.sub("", text_of(*PAGES, ROOT / "CHANGELOG.md")))
    assert named - set().union(*options_of(PROGRAM)) == {"--help"}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_command_and_option(name):
    assert f"| `{name}" in text_of("commands.md")
    named = options_in(text_of("commands.md", "review.md" if name == "edit" else "settings.md"))
    assert [option for option in options_of(COMMANDS[name]) if not option & named] == []


def test_the_reference_has_every_setting_and_no_other():
    documented = {}
    for section in text_of("settings.md").split("\n## ")[1:]:
        first_cells = "".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE))
        documented[section.split()[0]] = set(re.findall(r"`(\w+)`", first_cells))
    assert documented == {name: set(section) for name, section in Settings().model_dump().items()}


def test_the_manuals_yaml_is_valid(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", text_of(*PAGES), re.DOTALL)
    assert len(examples) >= 6
    for example in examples:
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        kind = Description if {"cameras", "zones"} & set(yaml.safe_load(example)) else Settings
        assert read_yaml(tmp_path / "example.yaml", kind) != kind()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    from mmptrack.settings.simulate import SimulationSettings
    from mmptrack.simulation.recording import simulate

    folder = tmp_path_factory.mktemp("manual") / "rig"
    settings = SimulationSettings(seed=8, duration_s=2, people=3, cameras=2, sensor="NFOV_2X2BINNED", layout="project")
    simulate(folder, settings).rename(folder / "data" / "monday")
    shutil.copytree(folder / "data" / "monday", folder / "data" / "tuesday")
    shutil.copytree(ROOT / "configs", folder / "configs")
    return folder


def test_the_manuals_commands_and_code_run(rig, cli, monkeypatch):
    monkeypatch.chdir(rig)
    ran = 0
    for page in PAGES:
        for line in commands_in(text_of(page)) if page.name not in WALKTHROUGHS else ():
            if not NOT_RUN.search(line):
                cli(*words(line))
                ran += 1
            if "paper.yaml" in line:
                cli("annotate", "data/monday")  # later pages expect the usual boxes
    assert ran >= 12
    shutil.rmtree(rig / "people")
    (code,) = re.findall(r"```python\n(.*?)```", text_of("commands.md"), re.DOTALL)
    exec(code, {})
    assert list((rig / "people").rglob("instances_*.json"))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(name, cli):
    examples = commands_in(cli(name, "--help").out)
    assert examples
    for line in examples:
        assert_parses(line)


def test_the_example_settings_are_the_defaults():
    path = ROOT / "configs" / "example.yaml"
    assert load_settings(path).model_dump() == Settings().model_dump()
    assert set(yaml.safe_load(path.read_text())["tracking"]) == set(Settings().tracking.model_dump())


def test_links_lead_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)$", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_links_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", text_of(PAGES[0]))) == {page.name for page in PAGES[1:]}


def test_version_completion_and_wrong_usage(cli):
    assert cli("--version").out == f"mmptrack {__version__}\n"
    assert "--install-completion" in cli("--help").out
    assert "No such option" in cli("annotate", "--fast", status=2).err


def test_help_loads_nothing_heavy():
    code = "import sys, mmptrack.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "cv2", "polars"} & set(loaded)


def test_the_demo_scores_well_and_can_run_again_in_its_folder(cli, tmp_path):
    folder = tmp_path / "démo one"
    for _ in range(2):
        result = cli("demo", folder, "--json").json
    assert result["floor"]["mota"] >= 99
    assert all(Path(result[name]).exists() for name in ("picture", "annotations", "export", "report"))


def test_the_files_that_the_manual_names_exist():
    text = text_of(*PAGES)
    named = set(re.findall(r"[` ]((?:\w+/)+\w+\.py)\b", text))
    assert len(named) > 10
    assert [name for name in named if not any((top / name).exists() for top in (ROOT, ROOT / "src" / "mmptrack"))] == []


SCRIPTS = [path for path in sorted((ROOT / "scripts").glob("*.py")) if path.name != "depth_only.py"]  # imports none


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_what_the_measuring_scripts_import_from_the_package_exists(script):
    imports = [node for node in ast.walk(ast.parse(script.read_bytes())) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("mmptrack")]
    if any("training" in node.module for node in ours):
        pytest.importorskip("torch")
    assert ours
    exec("\n".join(map(ast.unparse, ours)), {})
