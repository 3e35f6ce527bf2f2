"""Label files and class lists, as people and their programs save them."""

import unicodedata

import pytest
from source_support import classes_of, labels_of, make, pack
from support import summary, write

EXPECTED = {"a.jpg": "cat", "b c.jpg": "Grünfink", "d.1.png": "cat"}
CSV = "path,label\na.jpg,cat\nb c.jpg,Grünfink\nd.1.png,cat\n"
JSON_LINES = "".join(f'{{"file": "{path}", "label": "{name}"}}\n' for path, name in EXPECTED.items())

FORMS = {
    "csv": CSV,
    "tsv": CSV.replace(",", "\t"),
    "list": CSV.replace(",", " ").split("\n", 1)[1],
    "excel": b"\xef\xbb\xbf" + ("sep=;\n" + CSV.replace(",", ";") + ";\n;\n").replace("\n", "\r\n").encode(),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "title": 'Labels for the "pets" set, 2024\n\n' + CSV.replace("path,label", " File Name , CLASS"),
    "no header": CSV.split("\n", 1)[1],
    "foreign header": CSV.replace("path,label", "Datei,Tier"),
    "data frame": ",label,width,filename\n0,cat,3,a.jpg\n1,Grünfink,4,b c.jpg\n2,cat,5,d.1.png\n",
    "quotes": '"path","label"\n"a.jpg", "cat"\n\n"b c.jpg","Grünfink\u00a0"\n"d.1.png","cat"\n"a.jpg","cat"',
    "ids": "id,animal\na,cat\nb c,Grünfink\nd.1,cat\n",
    "windows paths": "C:\\data\\pets\\a.jpg,cat\n.\\b c.JPG,Grünfink\n/home/x/pets/d.1.png,cat\n",
    "macos accents": unicodedata.normalize("NFD", CSV),
    "no-break space": CSV.replace("b c", "b\u00a0c").replace("a.jpg,cat", "a.jpg,\uff43at"),
    "json lines": JSON_LINES,
    "commented json": "// exported\n" + JSON_LINES,
    "json array": "[\n" + JSON_LINES.strip().replace("\n", ",\n").replace(", ", ",\n ") + "\n]",
    "json object": '{"a.jpg": "cat", "b c.jpg": "Gr\\u00fcnfink", "d.1.png": "cat"}',
}


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    return make(tmp_path_factory.mktemp("labels") / "pets", *EXPECTED)


def labelled(source, tmp_path, text, *options, status=0):
    return pack(
        source, tmp_path / "out", "--labels", write(tmp_path / "labels", text), *options, status=status
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(tmp_path, pets, form):
    assert "without a" not in labelled(pets, tmp_path, FORMS[form]).stderr
    assert classes_of(tmp_path / "out") == EXPECTED
    assert summary(tmp_path / "out")["classes"] == ["Grünfink", "cat"]


@pytest.mark.parametrize(
    "text, status, message",
    [
        (CSV + "a.jpg,dog\n", 1, "a.jpg is 'cat' on line 2 and 'dog' on line 5"),
        (CSV + 'e.jpg,"dog\n', 1, "line 5: a quote is never closed"),
        (CSV + "e.jpg,tench, Tinca\n", 1, "line 5 has 3 cells"),
        ("x.jpg,cat\n", 1, "no row of"),
        ("", 1, "has no rows"),
        ("a.jpg\nb c.jpg\n", 1, "labels"),
        ("a.jpg,cat,3\n", 2, "--label-column"),
        ("a.jpg 3 10 20\n", 2, "--label-column"),
        ("path,class_id,class_name\na.jpg,3,cat\n", 2, "--label-column"),
        ('{"path": "a.jpg", "label": [1, 2]}', 1, "not one label"),
        (JSON_LINES + '{"file": "e.jpg"', 1, "line 4 is not a JSON object"),
        ("ImageId,PredictionString\na,n01440764 1 2 3 4 n01443537 1 2 3 4\n", 1, "conflict"),
        (b"PK\3\4\0\0", 2, "not a text file"),
    ],
)
def test_a_faulty_file_names_its_cause(tmp_path, pets, text, status, message):
    assert message in labelled(pets, tmp_path, text, status=status).stderr
    assert not list(tmp_path.rglob("shard-*"))


def test_columns_can_be_chosen(tmp_path, pets):
    labelled(pets, tmp_path, "x\ty\tz\nb c\t1\ta\n", "--path-column", "Z", "--label-column", 1)
    assert classes_of(tmp_path / "out") == {"a.jpg": "b c"}


@pytest.mark.parametrize(
    "choice, expected", [("skip", {}), ("keep", {"b c.jpg": None, "d.1.png": None}), ("fail", None)]
)
def test_rows_and_files_without_a_partner_are_reported(tmp_path, pets, choice, expected):
    text = "a.jpg,cat\ngone.jpg,dog\nb c.jpg,\n"
    result = labelled(pets, tmp_path, text, "--unlabelled", choice, status=int(expected is None))
    assert "1 row without a file: 'gone.jpg' (line 2)" in result.stderr
    assert "b c.jpg, d.1.png" in result.stderr
    if expected is not None:
        assert classes_of(tmp_path / "out") == {"a.jpg": "cat", **expected}


@pytest.mark.parametrize(
    "two, missing", [("2.0", "NaN"), ("2.000000000000000000e+00", "-1"), ("\uff12", "#DIV/0!"), ('"2,0"', "")]
)
def test_numbers_stay_the_labels(tmp_path, pets, two, missing):
    labelled(pets, tmp_path, f"a.jpg,10\nb c.jpg,{two}\nd.1.png,{missing}\n")
    assert labels_of(tmp_path / "out") == {"a.jpg": 10, "b c.jpg": 2}


@pytest.mark.parametrize(
    "first, second, message", [("cat", "Cat.", "are two classes"), ("1", "about 1", "no whole number")]
)
def test_likely_slips_are_pointed_out(tmp_path, pets, first, second, message):
    assert message in labelled(pets, tmp_path, f"a.jpg,{first}\nb c.jpg,{second}\n").stderr


def test_accents_match_however_they_are_stored(tmp_path):
    apart = unicodedata.normalize("NFD", "é")
    source = make(tmp_path / "s", "train/a/0.jpg", f"train/{apart}/0.jpg", f"val/{apart}.jpg")
    labelled(source, tmp_path, "é.jpg,é\n")
    assert labels_of(tmp_path / "out/val") == {f"val/{apart}.jpg": 1}


def test_rows_of_another_folder_label_nothing(tmp_path, pets):
    labelled(pets, tmp_path, "pets/a.jpg,cat\nother/a.jpg,dog\nother/b c.jpg,dog\n")
    assert classes_of(tmp_path / "out") == {"a.jpg": "cat"}


@pytest.mark.parametrize(
    "classes, cell",
    [(["cat", "dog"], "dog"), (["cat", "dog"], "1"), (["10", "2"], "2"), (["001", "007"], "7")],
)
def test_a_flat_split_is_labelled_in_step_with_training(tmp_path, classes, cell):
    source = make(tmp_path / "s", *(f"train/{name}/0.jpg" for name in classes), "val/0.jpg")
    assert "--labels FILE" in pack(source, tmp_path / "bare").stderr
    labelled(source, tmp_path, f"0.jpg {cell}\n")
    assert labels_of(tmp_path / "out/val") == {"val/0.jpg": 1}
    assert summary(tmp_path / "out/train")["classes"] == classes


def test_numbers_beyond_the_classes_are_refused(tmp_path):
    source = make(tmp_path / "s", "train/cat/0.jpg", "train/dog/0.jpg", "val/1.jpg")
    assert "run from 0 to 1" in labelled(source, tmp_path, "1.jpg 2\n", status=1).stderr


def test_a_name_in_two_splits_needs_the_split(tmp_path):
    source = make(tmp_path / "s", "train/0.jpg", "val/0.jpg")
    assert "--labels train=FILE" in labelled(source, tmp_path, "0.jpg,cat\n", status=1).stderr
    other = write(tmp_path / "val.csv", "0.jpg,ant\n")
    pack(source, tmp_path / "out", "--labels", f"train={tmp_path / 'labels'}", "--labels", f"val={other}")
    assert labels_of(tmp_path / "out/train") | labels_of(tmp_path / "out/val") == {
        "train/0.jpg": 0,
        "val/0.jpg": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        "zebra\nsea lion\ncat\n",
        'Class\r\n"zebra"\r\n\r\nsea lion \r\ncat'.encode("utf-16"),
        "id,name\n2,cat\n0,zebra\n1,sea lion\n",
        '["zebra", "sea lion", "cat"]',
        'Our classes\n\n"Name";"Id";"Note"\n"zebra";"0.0";"x"\n"sea lion";"1.0";"y"\n"cat";"2.0";\n',
        "0 zebra, plains\n1 sea lion\n2 cat\n",
        "0,zebra, plains\n1,sea lion\n2,cat\n",
    ],
)
def test_a_class_list_sets_the_labels(tmp_path, text):
    source = make(tmp_path / "s", "cat/0.jpg", "sea lion/0.jpg")
    result = pack(source, tmp_path / "out", "--classes", write(tmp_path / "classes", text))
    assert "no sample here: 'zebra" in result.stderr
    assert labels_of(tmp_path / "out") == {"cat/0.jpg": 2, "sea lion/0.jpg": 1}


def test_classes_come_from_a_dataset_or_a_synset_list(tmp_path):
    pack(make(tmp_path / "t", "train/n01440764/0.jpg", "train/n01443537/0.jpg"), tmp_path / "train")
    synsets = write(tmp_path / "synsets", "n01440764 tench, Tinca tinca\nn01443537 goldfish\n")
    source = make(tmp_path / "v", "n01443537/0.jpg")
    for number, classes in enumerate([tmp_path / "train", tmp_path / "train/train", synsets]):
        pack(source, tmp_path / str(number), "--classes", classes)
        assert labels_of(tmp_path / str(number)) == {"n01443537/0.jpg": 1}


@pytest.mark.parametrize(
    "text, message",
    [
        ("dog\n", "--classes lacks, such as 'cat'"),
        ("cat\ncat\n", "line 1 and line 2"),
        ("1 cat\n2 dog\n", "from 0 to 1"),
    ],
)
def test_a_faulty_class_list_names_its_cause(tmp_path, text, message):
    source = make(tmp_path / "s", "cat/0.jpg")
    assert (
        message
        in pack(source, tmp_path / "out", "--classes", write(tmp_path / "classes", text), status=1).stderr
    )
