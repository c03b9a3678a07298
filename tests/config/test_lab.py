import pytest

from harness.config.lab import LabConfig
from harness.config.selection import select_boards, select_targets
from harness.errors import UsageError

RACK = """
[boards.sim]
simulated = true
designs = ["b"]
[boards.rack-1]
host = "rack-1.lab.example"
limits = { max_watts = 17 }
design_limits.a = { min_fps = 5 }
[boards.rack-2]
host = "${RACK_2}"
[designs.a]
kind = "finn"
model = "models/a.onnx"
limits = { min_fps = 550, max_watts = 16, min_accuracy = 0.9 }
[designs.b]
kind = "finn"
model = "${OUT}/b.onnx"
cycles_per_image = "${CYCLES}"
"""


@pytest.fixture
def load(tmp_path):
    def load(text=RACK, *settings):
        (tmp_path / "boards.toml").write_bytes(text.encode())
        return LabConfig(tmp_path / "boards.toml", settings)

    return load


def test_paths_start_from_the_file(load, tmp_path):
    assert (
        load("\ufeff" + RACK.replace("\n", "\r\n")).design("a").model == tmp_path / "models/a.onnx"
    )


def test_a_variable_matters_only_to_a_table_in_use(load, monkeypatch):
    monkeypatch.setenv("OUT", "")
    with pytest.raises(UsageError, match=r"designs.b.model in boards.toml uses \$\{OUT\}"):
        load().design("b")
    monkeypatch.setenv("OUT", "/builds/7")
    monkeypatch.setenv("CYCLES", "1200")
    design = load().design("b")
    assert (str(design.model), design.cycles_per_image) == ("/builds/7/b.onnx", 1200)


def test_set_overrides_and_creates(load):
    lab = load(
        RACK,
        "designs.b.model=2024",
        "designs.b.cycles_per_image=9",
        'boards.sim.faults=["slow-clock"]',
        "designs.c.kind=finn",
        "designs.c.model=a=b.onnx",
        "require_hardware=true",
    )
    assert (lab.design("b").model.name, lab.design("b").cycles_per_image) == ("2024", 9)
    assert lab.board("sim").faults == ("slow-clock",)
    assert lab.design("c").model.name == "a=b.onnx"
    assert lab.require_hardware is True


def test_a_limit_knows_where_it_was_set(load):
    limits = load(RACK, "designs.a.limits.min_accuracy=0.5").limits("rack-1", "a")
    assert {key: (limit.value, limit.set_in) for key, limit in limits.items()} == {
        "max_mismatches": (0, "the default of max_mismatches"),
        "max_freezes": (0, "the default of max_freezes"),
        "max_source_difference": (0.05, "the default of max_source_difference"),
        "min_accuracy": (0.5, "--set designs.a.limits.min_accuracy"),
        "max_watts": (17, "boards.rack-1.limits.max_watts in boards.toml"),
        "min_fps": (5, "boards.rack-1.design_limits.a.min_fps in boards.toml"),
    }
    assert not limits["min_fps"].is_met_by(float("nan"))
    assert "4.999, below the limit of 5.0" in limits["min_fps"].describe_miss(4.999)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "min_fps = 550",
            "min_fsp = 550",
            r"designs.a.limits.min_fsp in boards.toml .* unknown key.\n.*`min_fps`",
        ),
        ("min_fps = 5 ", "MIN_FPS = 5 ", r"design_limits.a.MIN_FPS .*\n.*`min_fps`"),
        ("cycles_per_image", "cycles", "`cycles_per_image`"),
        ("[boards.sim]", "[board.sim]", "`boards`"),
        ("0.9", "96.3", "such as 0.963 for 96.3%"),
        ("550", "nan", "finite"),
        ('kind = "finn"', 'kind = "FINN"', "'finn', 'axi-dma' or 'python'"),
        ('kind = "finn"\n', "", "designs.a.kind in boards.toml is missing"),
        ('model = "models/a.onnx"', "", "needs a `model` or a `golden`"),
        ('model = "models/a.onnx"', 'model = "m"\nbitstream = "top.bit"', "needs the `package`"),
        ('["b"]', '["c"]', "unknown design 'c'"),
        ('["b"]', '"b"', r"a list in \[ \]"),
        ("simulated = true", "", "needs a `host`, or `simulated = true`"),
        ("max_watts = 17 }", 'max_watts = 17 }\nfaults = ["slow-clock"]', "takes no `faults`"),
        ("[boards.sim]", '[boards."../sim"]', "name that cannot be used"),
        ("simulated = true", "simulated = True", "not valid TOML.*line 3"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, old, new, message):
    with pytest.raises(UsageError, match=message):
        load(RACK.replace(old, new, 1))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("designs.a.modle=x", "--set designs.a.modle is an unknown key"),
        ("designs.a", "KEY=VALUE"),
        ("designs.a.kind.x=1", "kind is a value"),
        ("boards.sim.faults=[slow-clock]", "Quote text"),
    ],
)
def test_a_bad_setting_is_named(load, setting, message):
    with pytest.raises(UsageError, match=message):
        load(RACK, setting)


def test_all_problems_are_listed_at_once(load):
    with pytest.raises(UsageError, match="There are 2 problems"):
        load(RACK.replace("550", "-1").replace("max_watts = 17", "watts = 17"))


@pytest.mark.parametrize(
    ("patterns", "boards"),
    [
        (["all"], ["rack-1", "rack-2"]),
        (["*"], ["rack-1", "rack-2"]),
        (["sim, rack-?", "rack-1"], ["sim", "rack-1", "rack-2"]),
    ],
)
def test_beside_real_boards_a_simulated_one_needs_its_name(load, patterns, boards):
    assert select_boards(load(), patterns) == boards


def test_selection_that_finds_nothing(load):
    with pytest.raises(UsageError, match="only simulated boards"):
        select_boards(load(), ["s*"])
    with pytest.raises(UsageError, match="The nearest is rack-1"):
        select_boards(load(), ["rak-1"])


def test_a_boards_own_designs_are_the_default(load):
    lab = load()
    assert list(map(str, select_targets(lab, ["sim", "rack-1"], []))) == [
        "sim/b",
        "rack-1/a",
        "rack-1/b",
    ]
    assert list(map(str, select_targets(lab, ["sim"], ["all"]))) == ["sim/a", "sim/b"]
