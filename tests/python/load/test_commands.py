import json
import shutil

import pytest
from PIL import Image
from support import (
    flip_byte,
    ids_of,
    image_bytes,
    image_folder,
    json_lines,
    run,
    samples,
    summary,
    tree_digest,
    write,
)

COMMANDS = ["build", "merge", "index", "ls", "plan", "read", "verify", "bench", "preview", "extract"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(command):
    assert f"shardpack {command}" in run(command, "--help").stdout.partition("Example")[2]
    assert "--help" in run(command, status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        [],
        ["read", "D", "--last", "some"],
        ["read", "D", "--batch-size", "0"],
        ["read", "D", "--seed", "-1"],
        ["read", "D", "--rank", "2", "--world-size", "2"],
        ["read", "D", "--rank", "1"],
        ["plan", "D"],
        ["build", "a", "b", "--shard-size", "big"],
        ["read", "D", "--batch-size", "500", "--last", "drop"],
    ],
)
def test_wrong_usage_exits_with_2(small_dataset, arguments):
    result = run(*(small_dataset if word == "D" else word for word in arguments), status=2)
    assert result.stderr
    assert result.stderr.count("--batch-size: ") <= 1
    assert not result.stdout


def test_ls_lists_shards_samples_and_counts(small_dataset):
    listed, all_samples = summary(small_dataset), samples(small_dataset)
    assert (listed["samples"], listed["class_counts"]) == (120, [30] * 4)
    assert listed["width"] == {"min": 48, "median": 48, "max": 48}
    assert [sample["id"] for sample in all_samples] == list(range(120))
    assert all(sample["source"].startswith(f"class{sample['label']}/") for sample in all_samples)
    name = listed["shards"][1]["name"]
    assert json_lines("ls", small_dataset / name, "--json") == [s for s in all_samples if s["shard"] == name]
    text = run("ls", small_dataset).stdout
    assert all(part in text for part in ("120 samples of 4 classes", "120 JPEG", "30  class3", name))


def test_names_cannot_steer_the_terminal(tmp_path):
    name = "\x1b[2J\n\udcff.jpg"
    write(tmp_path / "source" / "a\tb" / name, image_bytes(0))
    run("build", tmp_path / "source", tmp_path / "out")
    assert run("ls", tmp_path / "out", "--samples").stdout.endswith("\ta\\x09b/\\x1b[2J\\x0a\\xff.jpg\n")
    assert "a\\x09b" in run("ls", tmp_path / "out").stdout
    assert samples(tmp_path / "out")[0]["source"] == f"a\tb/{name}"


def test_read_gives_what_plan_says(small_dataset):
    layout = ["--world-size", 7, "--batch-size", 4, "--epoch", 3, "--seed", 5]
    by_id, seen = samples(small_dataset), []
    for rank in json_lines("plan", small_dataset, "--json", *layout)[0]["ranks"]:
        batches = json_lines("read", small_dataset, "--rank", rank["rank"], *layout)
        assert [batch["step"] for batch in batches] == list(range(rank["steps"]))
        assert len(ids_of(batches)) == rank["samples"]
        assert {by_id[i]["shard"] for i in ids_of(batches)} == {shard["name"] for shard in rank["shards"]}
        assert all(batch["labels"] == [by_id[i]["label"] for i in batch["ids"]] for batch in batches)
        seen += ids_of(batches)
    assert sorted(seen) == list(range(120))


def test_read_takes_its_rank_from_the_launcher(small_dataset):
    launched = run("read", small_dataset, env={"RANK": "1", "WORLD_SIZE": "3"})
    assert launched.stdout == run("read", small_dataset, "--rank", 1, "--world-size", 3).stdout
    assert "rank 1 of 3 (torchrun)" in launched.stderr
    assert (
        len(ids_of(json_lines("read", small_dataset, env={"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}))) == 120
    )


def test_read_stops_saves_and_resumes(tmp_path, small_dataset):
    state, shape = tmp_path / "state", ["--batch-size", 7, "--recipe", "train", "--size", 16]
    whole = json_lines("read", small_dataset, *shape, "--epoch", 2, "--seed", 9)
    parts = json_lines(
        "read", small_dataset, *shape, "--epoch", 2, "--seed", 9, "--stop-after", 5, "--save-state", state
    )
    parts += json_lines(
        "read", small_dataset, *shape, "--resume", state, "--stop-after", 4, "--save-state", state
    )
    assert "seed 9" in run("read", small_dataset, *shape, "--resume", state, "--seed", 1, status=1).stderr
    parts += json_lines("read", small_dataset, *shape, "--resume", state, "--save-state", state)
    assert parts == whole
    assert json_lines("read", small_dataset, *shape, "--resume", state) == []
    following = json_lines("read", small_dataset, *shape, "--resume", state, "--epoch", 3)
    assert following == json_lines("read", small_dataset, *shape, "--epoch", 3, "--seed", 9)
    flip_byte(state, 70)
    assert (
        f"{state}: the saved state is damaged"
        in run("read", small_dataset, "--resume", state, status=1).stderr
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_takes_subsets_from_files_as_people_save_them(tmp_path, small_dataset, encoding):
    ids = write(tmp_path / "ids", 'id\r\n7 \r\n\r\n"99"\r\n'.encode(encoding))
    assert sorted(ids_of(json_lines("read", small_dataset, "--only-ids", ids))) == [7, 99]
    paths = write(tmp_path / "paths", "class1/5.jpg\r\n\r\n29.jpg".encode(encoding))
    assert sorted(json_lines("read", small_dataset, "--only-paths", paths)[0]["labels"]) == [0, 1, 1, 2, 3]
    assert "line 1" in run("read", small_dataset, "--only-ids", paths, status=2).stderr


def test_read_samples_by_class_and_mixes(small_dataset):
    (batch,) = json_lines(
        "read", small_dataset, "--only-classes", "class1, class3", "--class-weights", "0,1,0,2"
    )
    assert (batch["labels"].count(1), batch["labels"].count(3)) == (20, 40)
    mix = ["--mix", small_dataset, "--weights", "1,3", "--epoch-samples", 80, "--label-rule", "offset"]
    (batch,) = json_lines("read", small_dataset, *mix)
    assert batch["source_indices"].count(1) == sum(label >= 4 for label in batch["labels"]) == 60


@pytest.mark.parametrize("damage", ["flip", "flip the seek table", "cut", "grow", "remove", "flip the index"])
def test_verify_says_where_damage_is(tmp_path, small_dataset, damage):
    dataset = shutil.copytree(small_dataset, tmp_path / "copy")
    shard = dataset / "shard-000001.tar.zst"
    size, first_id = shard.stat().st_size, summary(dataset)["shards"][0]["samples"]
    act, expected = {
        "flip": (lambda: flip_byte(shard, 100), f"(sample {first_id})"),
        "flip the seek table": (
            lambda: flip_byte(shard, -20),
            f"to {size} fail their checksum (no sample is lost)",
        ),
        "cut": (lambda: write(shard, shard.read_bytes()[:5000]), "cut short at byte 5000"),
        "grow": (lambda: write(shard, shard.read_bytes() + b"x"), f"ends at byte {size + 1}"),
        "remove": (shard.unlink, "No such file"),
        "flip the index": (lambda: flip_byte(dataset / "shard-000001.idx", -1), ".idx is damaged"),
    }[damage]
    act()
    errors = run("verify", dataset, status=1).stderr
    assert "shard-000001" in errors
    assert expected in errors
    assert "shard-000000" not in errors


def test_bench_reports_the_contract_and_the_target(small_dataset):
    (result,) = json_lines("bench", small_dataset, "--json", "--epochs", 2, "--target", 1000)
    assert result["images"] == 240
    assert result["images_per_s"] == pytest.approx(240 / result["seconds"], rel=0.01)
    assert result["target"]["cores"] == pytest.approx(result["cpu_ms_per_image"], abs=0.01)
    assert result["target"]["bytes_per_s"] == pytest.approx(
        1000 * result["bytes_per_s"] / result["images_per_s"], rel=0.01
    )
    assert result["diagnosis"].startswith(f"limited by {result['bottleneck']}")


def test_extract_restores_the_source_and_keeps_other_files(tmp_path, small_source, small_dataset):
    run("extract", small_dataset, tmp_path)
    assert tree_digest(tmp_path) == tree_digest(small_source)
    mine = write(tmp_path / "class0" / "1.jpg", "mine")
    assert "class0/1.jpg" in run("extract", small_dataset, tmp_path, status=1).stderr
    assert mine.read_text() == "mine"
    run("extract", small_dataset, tmp_path, "--overwrite")
    assert tree_digest(tmp_path) == tree_digest(small_source)


def test_extract_restores_all_but_the_damaged_samples(tmp_path, small_source, small_dataset):
    damaged = shutil.copytree(small_dataset, tmp_path / "damaged")
    flip_byte(damaged / "shard-000000.tar.zst", 100)
    errors = run("extract", damaged, tmp_path / "restored", status=1).stderr
    source, restored = tree_digest(small_source), tree_digest(tmp_path / "restored")
    assert restored.items() <= source.items()
    lost = len(source) - len(restored)
    assert 0 < lost <= summary(damaged)["shards"][0]["samples"]
    assert errors.count("shard-000000.tar.zst") == lost
    assert f"error: {lost} sample" in errors


def test_extract_follows_no_link_out_of_its_folder(tmp_path, small_dataset):
    outside = write(tmp_path / "outside" / "1.jpg", "untouched")
    (tmp_path / "target" / "class1").mkdir(parents=True)
    (tmp_path / "target" / "class0").symlink_to(outside.parent)
    (tmp_path / "target" / "class1" / "1.jpg").symlink_to(outside)
    assert (
        "30 files could not"
        in run("extract", small_dataset, tmp_path / "target", "--overwrite", status=1).stderr
    )
    assert list(outside.parent.iterdir()) == [outside]
    assert outside.read_text() == "untouched"


def test_preview_draws_the_first_batch_with_captions(tmp_path):
    colours = {"blue": (0, 0, 255), "red": (255, 0, 0)}
    for name, colour in colours.items():
        (tmp_path / "source" / name).mkdir(parents=True)
        for number in range(4):
            Image.new("RGB", (60, 50), colour).save(tmp_path / "source" / name / f"{number}.png")
    run("build", tmp_path / "source", tmp_path / "out")
    legend = run(
        "preview", tmp_path / "out", "-o", tmp_path / "sheet.png", "--batch-size", 4
    ).stdout.splitlines()
    first = json.loads(run("read", tmp_path / "out", "--batch-size", 4, "--stop-after", 1).stdout)
    assert [int(line.split("\t")[0]) for line in legend] == first["ids"]
    sheet = Image.open(tmp_path / "sheet.png")
    for cell, line in enumerate(legend):
        left, top = cell % 2 * sheet.width // 2, cell // 2 * sheet.height // 2
        assert sheet.getpixel((left + 100, top + 100)) == colours[line.split("\t")[2]]
        assert (0, 0, 0) in {
            colour for _, colour in sheet.crop((left, top + 232, left + 200, top + 252)).getcolors()
        }


def test_a_state_is_refused_if_an_append_has_moved_the_labels_of_a_mix(tmp_path):
    for folder, name in (("first", "a"), ("second", "z"), ("more", "b")):
        for number in range(4):
            write(tmp_path / folder / name / f"{number}.jpg", image_bytes(f"{name}{number}"))
    for folder in ("first", "second"):
        run("build", tmp_path / folder, tmp_path / f"{folder}.out")
    mix = ["read", tmp_path / "first.out", "--mix", tmp_path / "second.out", "--batch-size", 2]
    run(*mix, "--stop-after", 1, "--save-state", tmp_path / "state")
    assert "resumes epoch 0 after 1 of its 4 steps" in run(*mix, "--resume", tmp_path / "state").stderr
    run("build", tmp_path / "more", tmp_path / "first.out", "--append")
    assert "labels of a mix" in run(*mix, "--resume", tmp_path / "state", status=1).stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *[(f"first --mix grows --label-rule {rule}",) * 2 for rule in ("name", "offset", "keep")],
        ("grows --balance-classes",) * 2,
        ("grows --class-weights 1,2,3", "grows --class-weights 1,2,3,9"),
    ],
)
def test_a_state_outlasts_an_appended_class_that_moves_no_label(tmp_path, before, after):
    def read(options, *more):
        return json_lines("read", *options.split(), "--batch-size", 2, *more, cwd=tmp_path)

    run("build", image_folder(tmp_path / "a", classes=2), tmp_path / "first")
    run("build", image_folder(tmp_path / "b", classes=3), tmp_path / "grows")
    whole = read(before)
    read(before, "--stop-after", 1, "--save-state", "state")
    run(
        "build",
        write(tmp_path / "c" / "new" / "0.jpg", image_bytes(0)).parents[1],
        tmp_path / "grows",
        "--append",
    )
    assert read(after, "--resume", "state", "--stop-after", 2, "--save-state", "state") == whole[1:3]
    assert read(after, "--resume", "state") == whole[3:]
    if before != after:
        run("read", "grows", "--class-weights", "1,2,4,9", "--resume", "state", cwd=tmp_path, status=1)


@pytest.mark.parametrize("flag", ["--size=32", "--apply-exif"])
def test_a_flag_of_a_recipe_needs_one(small_dataset, flag):
    assert "need a recipe that decodes" in run("read", small_dataset, flag, status=2).stderr


def test_a_dataset_beside_the_splits_is_not_passed_over_in_silence(tmp_path):
    for split in ("train", "val"):
        image_folder(tmp_path / "source" / split, classes=2, per_class=1)
    run("build", tmp_path / "source", tmp_path / "out")
    assert "warning" not in run("verify", tmp_path / "out").stderr
    run("build", tmp_path / "source" / "val", tmp_path / "out" / "extra")
    for command in (["verify"], ["extract", tmp_path / "restored"]):
        assert "leaving out" in run(command[0], tmp_path / "out", *command[1:]).stderr
