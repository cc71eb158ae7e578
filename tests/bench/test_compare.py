import pytest

from benchmarks import chart, publish, results, tables, workloads
from benchmarks.compare import compare, mean_ratio
from benchmarks.results import Row, Setting

pytestmark = pytest.mark.host

PI5, PI5_HALF = Setting("pi5", 4, "exact"), Setting("pi5", 4, "fp16")
PEERS = [
    Row("selfie", *PI5, "litert", 4.0, total=1000.0),
    Row("selfie", *PI5, "mnn", 6.0, total=1000.0),
    Row("selfie", *PI5_HALF, "mnn", 5.0, total=1000.0),
    Row("selfie", "pi5", 1, "exact", "mnn", 0.1),
    Row("yunet", *PI5, "mnn", 1.0),
    Row("yunet", *PI5_HALF, "mnn", 0.5),
    Row("deeplab", *PI5, "mnn", 1.0),
]


def one(row):
    return compare([row], PEERS)[row.setting][0]


@pytest.mark.parametrize(
    ("workload", "setting", "ratio"),
    [
        ("selfie", PI5, 2),
        ("selfie", PI5_HALF, 2),
        ("yunet", PI5, 0.5),
        ("yunet", PI5_HALF, 0.25),
        ("deeplab", PI5_HALF, None),
    ],
)
def test_the_ratio_is_against_the_fastest_peer_that_counts(workload, setting, ratio):
    assert one(Row(workload, *setting, "pineon", 2.0)).ratio == ratio


def test_a_mean_says_when_it_covers_part_of_a_group():
    ours = [Row("selfie", *PI5, "pineon", 0.5), Row("yunet", *PI5, "pineon", 2.0)]
    assert mean_ratio(compare(ours, PEERS)[PI5], "float") == "2.00 (2 of 10)"


def test_share_of_peak():
    assert one(Row("selfie", *PI5, "pineon", 1.0, multiply_adds=38.4e6)).share_of_peak == pytest.approx(0.5)


@pytest.mark.parametrize(("total", "flagged"), [(1001.0, False), (900.0, True), (float("nan"), True)])
def test_a_wrong_output_is_flagged(total, flagged):
    assert ("DIFFERS" in tables.detail([one(Row("selfie", *PI5, "pineon", 1.0, total=total))])) == flagged


def test_a_report_puts_the_modelled_figures_beside_the_clocks():
    by_clock = [one(Row("selfie", *PI5, "pineon", 1.0)), one(Row("yunet", *PI5, "pineon", 4.0))]
    lines = tables.beside_modelled(by_clock, [one(Row("selfie", *PI5, "pineon", 2.0))]).splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]] == [
        ["selfie", "1.00", "LiteRT 4.00, MNN 6.00", "4.00", "2.00", "LiteRT 4.00", "2.00"],
        ["yunet", "4.00", "MNN 1.00", "0.25", "", "", ""],
    ]


def test_the_chart_shows_losses_too():
    drawing = chart.draw(compare([Row("selfie", *PI5, "pineon", 2.0), Row("yunet", *PI5, "pineon", 2.0)], PEERS))
    assert ">2.00<" in drawing
    assert ">0.50<" in drawing


def test_saving_replaces_only_the_same_measurement(tmp_path):
    path, again = tmp_path / "rows.tsv", PEERS[0]._replace(ms=3.0)
    results.save(path, PEERS)
    results.save(path, [again])
    assert set(results.read(path)) == {again, *PEERS[1:]}


def test_selecting_workloads():
    assert [len(workloads.select([word])) for word in ("layers", "float", "networks", "selfie")] == [6, 10, 17, 1]
    with pytest.raises(ValueError, match="'selfi'"):
        workloads.select(["selfi"])


def test_the_documents_show_the_saved_figures():
    stale = [path.name for path, text in publish.documents().items() if not path.exists() or path.read_text() != text]
    assert not stale, "run ./dev bench --saved"
