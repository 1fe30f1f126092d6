import polars as pl


def test_trackeval_finds_the_true_boxes_in_the_export_of_an_annotated_simulated_rig(cli, readers, tmp_path):
    session, data = tmp_path / "take", tmp_path / "trackers" / "MOT17-train" / "truth" / "data"
    cli("simulate", session, "--cameras", 4, "--people", 7, "--duration", 3, "--fps", 5, "--seed", 77)
    cli("annotate", session)
    cli("export", session, "--format", "mot")
    data.mkdir(parents=True)
    for path in (session / "truth" / "boxes").iterdir():
        sizes = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")
        rows = pl.read_csv(path).select(pl.col("frame") + 1, "id", pl.col("left", "top") + 1, *sizes, score=1)
        rows.write_csv(data / f"take-{path.stem}.txt", include_header=False)
    scores = readers("trackeval_scores", session / "export" / "mot", tmp_path / "trackers")
    assert len(scores) == 4 + 1
    assert scores["COMBINED_SEQ"]["MOTA"] >= 0.85
