"""Label files and class lists, as people and their programs save them."""

import unicodedata

import pytest
from source_support import classes_of, columns_of, labels_of, make, offers_in, pack
from support import run, summary, write

EXPECTED = {"a.jpg": "cat", "b c.jpg": "Grünfink", "d.1.png": "cat"}
CSV = "path,label\na.jpg,cat\nb c.jpg,Grünfink\nd.1.png,cat\n"
JSON_LINES = "".join(f'{{"file": "{path}", "label": "{name}"}}\n' for path, name in EXPECTED.items())

FORMS = {
    "csv": CSV,
    "tsv": CSV.replace(",", "\t"),
    "list": CSV.replace(",", " ").split("\n", 1)[1],
    "blanks under a header": "id label path\n1 cat a.jpg\n2 Grünfink b c.jpg\n3 cat d.1.png\n".replace(
        "b c.jpg", '"b c.jpg"'
    ),
    "headings of two words": "file name class name\n" + CSV.replace(",", " ").split("\n", 1)[1],
    "aligned": "Label   Size  File name\ncat   3  a.jpg\nGrünfink  40  b c.jpg\ncat   5  d.1.png\n",
    "numbers after the name": "path label width\na.jpg cat 3\nb c.jpg Grünfink 4\nd.1.png cat 5\n",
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
        ("id,path\n1,a.jpg\n2,b c.jpg\n3,d.1.png\n", 2, "--label-column"),
        ("a.jpg,cat,3\n", 2, "--label-column"),
        ("a.jpg 3 10 20\n", 2, "--label-column"),
        ("path,class_id,class_name\na.jpg,3,cat\n", 2, "--label-column"),
        (CSV + 'e.jpg,"dog\ncat"\n', 1, "not one label"),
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
    (offer,) = offers_in(labelled(source, tmp_path, "0.jpg,cat\n", status=1).stderr)
    other = write(tmp_path / "val.csv", "0.jpg,ant\n")
    run(*offer, "--labels", f"val={other}")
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
        "zebra 0\ncat 2\nsea lion 1\n",
        "name,id\ncat,3\nzebra,1\nsea lion,2\n",
        "name id\ncat 3\nzebra 1\nsea lion 2\n",
        "cat;2\nsea lion;1\nzebra;0\n",
        "1. zebra\n2. sea lion\n3. cat\n",
        "Our classes\n0) zebra\n1 - sea lion\n2: 'cat',\n",
        "zebra=0\ncat=2\nsea lion=1\n",
        "1\tzebra\n2\tsea lion\n3\tcat\n",
        '{"2": "cat", "0": "zebra", "1": "sea lion"}',
        '```json\n{"2": " cat ", "0": "zebra", "1": "sea lion"}\n```',
        '{"cat": 3, "zebra": 1, "sea lion": 2}',
        '{"0": ["zebra", "x"], "1": ["sea lion", "y"], "2": ["cat", "z"]}',
        '{"model_type": "vit", "id2label": {"0": "zebra", "1": "sea lion", "2": "cat"}}',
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
        ("1 cat\n3 dog\n", "from 1 to 2"),
    ],
)
def test_a_faulty_class_list_names_its_cause(tmp_path, text, message):
    source = make(tmp_path / "s", "cat/0.jpg")
    assert (
        message
        in pack(source, tmp_path / "out", "--classes", write(tmp_path / "classes", text), status=1).stderr
    )


def test_a_list_from_one_names_the_numbers_of_tables_and_folders(tmp_path, pets):
    classes = write(tmp_path / "classes", "1 dog\n2 cat\n")
    labelled(pets, tmp_path, "a.jpg 2\nd.1.png 1\n", "--classes", classes)
    assert classes_of(tmp_path / "out") == {"a.jpg": "cat", "d.1.png": "dog"}
    pack(make(tmp_path / "s", "1/a.jpg", "2/b.jpg"), tmp_path / "folders", "--classes", classes)
    assert classes_of(tmp_path / "folders") == {"1/a.jpg": "dog", "2/b.jpg": "cat"}
    result = labelled(pets, tmp_path, "a.jpg 0\nd.1.png 1\n", "--classes", classes, "--overwrite", status=1)
    assert "run from 1 to 2" in result.stderr


def test_names_that_end_in_numbers_stay_whole(tmp_path):
    source = make(tmp_path / "s", "1025794.jpg", "1340192.jpg")
    right = {"1025794.jpg": "Boeing 707", "1340192.jpg": "Cessna 172 Skyhawk"}
    for number, text in enumerate(
        [
            "1025794 Boeing 707\n1340192 Cessna 172 Skyhawk\n",
            "".join(f"{path} {name}\n" for path, name in right.items()),
        ]
    ):
        pack(source, tmp_path / str(number), "--labels", write(tmp_path / "labels", text))
        assert classes_of(tmp_path / str(number)) == right
    pack(
        make(tmp_path / "t", "Type 1/a.jpg", "Type 2/b.jpg"),
        tmp_path / "types",
        "--classes",
        write(tmp_path / "c", "Type 2\nType 1\n"),
    )
    assert summary(tmp_path / "types")["classes"] == ["Type 2", "Type 1"]


@pytest.mark.parametrize(
    "text, column, values",
    [
        (
            "file,labels\na.jpg,rust\nb c.jpg,rust scab\nd.1.png,scab\n",
            "labels",
            [["rust"], ["rust", "scab"], ["scab"]],
        ),
        ("Id,Target\na,16 0\nb c,7\nd.1,\n", "Target", [[16, 0], [7], []]),
        ("a.jpg,x|y\nb c.jpg,y\nd.1.png,z\n", "tags", [["x", "y"], ["y"], ["z"]]),
        ('{"path": "a.jpg", "label": [1, 2]}', "label", [[1, 2], None, None]),
        ("file;label\na.jpg;0,25\nb c.jpg;3\nd.1.png;n/a\n", "label", [0.25, 3, None]),
        ("file age\na.jpg 31\nb c.jpg 4\nd.1.png 77\n", "age", [31, 4, 77]),
        (
            "a.jpg A cat is asleep on a mat\nb c.jpg A bird sits in a tree\n",
            "caption",
            ["A cat is asleep on a mat", "A bird sits in a tree", None],
        ),
        (
            "image,caption\na.jpg,One\na.jpg,Two\nb c.jpg,Three\n",
            "caption",
            [["One", "Two"], ["Three"], None],
        ),
    ],
)
def test_tags_captions_and_measurements_become_columns(tmp_path, pets, text, column, values):
    assert "gives columns and no labels" in labelled(pets, tmp_path, text).stderr
    assert summary(tmp_path / "out")["classes"] == []
    assert columns_of(tmp_path / "out", column) == {
        path: (value,) for path, value in zip(EXPECTED, values, strict=True)
    }


def test_a_class_that_joins_two_others_gets_a_warning(tmp_path, pets):
    (offer,) = offers_in(
        labelled(pets, tmp_path, "file,label\na.jpg,hot\nb c.jpg,dog\nd.1.png,hot dog\n").stderr
    )
    assert summary(tmp_path / "out")["classes"] == ["dog", "hot", "hot dog"]
    run(*offer)
    assert columns_of(tmp_path / "out", "label")["d.1.png"] == (["hot", "dog"],)


def test_the_offer_for_a_wide_table_passes_over_row_numbers_and_keeps_the_rest(tmp_path, pets):
    text = "n,breed,file,weight\n1,cat,a.jpg,3.5\n2,Grünfink,b c.jpg,0.1\n3,cat,d.1.png,4\n"
    run(*offers_in(labelled(pets, tmp_path, text, status=2).stderr)[0])
    assert classes_of(tmp_path / "out") == EXPECTED
    assert columns_of(tmp_path / "out", "weight")["a.jpg"] == (3.5,)


def test_other_encodings_are_named_or_warned_of(tmp_path, pets):
    text = "file,label\na.jpg,ねこ\nb c.jpg,表\n".encode("cp932")
    assert "read as Windows-1252" in labelled(pets, tmp_path, text).stderr
    classes = write(tmp_path / "classes", "表\nねこ\n".encode("cp932"))
    result = labelled(pets, tmp_path, text, "--encoding", "shift_jis", "--classes", classes, "--overwrite")
    assert "1252" not in result.stderr
    assert classes_of(tmp_path / "out") == {"a.jpg": "ねこ", "b c.jpg": "表"}
    run("relabel", tmp_path / "out", write(tmp_path / "new", "a.jpg,表\n".encode("gbk")), "--encoding", "gbk")
    assert labels_of(tmp_path / "out") == {"a.jpg": 0, "b c.jpg": 0}
    assert "no known encoding" in labelled(pets, tmp_path, text, "--encoding", "klingon", status=2).stderr


@pytest.mark.parametrize(
    "first, second",
    [
        ("animal;cat", "animal;dog"),
        ("bullet train", "freight train"),
        ("Apollo 1", "Gemini 2"),
        ("1.2", "1.1"),
    ],
)
def test_odd_names_stay_classes(tmp_path, pets, first, second):
    listed = ["--classes", write(tmp_path / "c", f"{first}\n{second}\n")] if first[-1].isdigit() else []
    labelled(pets, tmp_path, f"a.jpg {first}\nd.1.png {second}\n", *listed)
    assert classes_of(tmp_path / "out") == {"a.jpg": first, "d.1.png": second}


def test_numbers_that_may_be_no_classes_get_an_offer(tmp_path, pets):
    run(*offers_in(labelled(pets, tmp_path, "file,year\na.jpg,2001\nd.1.png,2019\n").stderr)[0])
    assert columns_of(tmp_path / "out", "year")["a.jpg"] == (2001,)
    run(*offers_in(labelled(pets, tmp_path, "a.jpg,1.1\nd.1.png,1.2\n", "--overwrite").stderr)[0])
    assert classes_of(tmp_path / "out") == {"a.jpg": "1.1", "d.1.png": "1.2"}


@pytest.mark.parametrize("captions", ["xxy", "xyx"])
def test_rows_that_differ_all_count_in_any_order(tmp_path, captions):
    rows = "".join(f"a.jpg,cat,{caption},7\n" for caption in captions)
    labelled(make(tmp_path / "s", "a.jpg"), tmp_path, "path,label,note,n\n" + rows, "--columns", "note,n")
    assert columns_of(tmp_path / "out", "note", "n") == {"a.jpg": (list(captions), 7)}


def test_a_label_file_finds_its_split_among_hundreds(tmp_path):
    source = make(tmp_path / "s", *(f"s{n:03}/{name}.jpg" for n in range(258) for name in "ab"))
    table = write(tmp_path / "labels.csv", "a.jpg,cat\n")
    pack(source, tmp_path / "out", "--files", "{split}/{key}.jpg", "--labels", f"s257={table}")
    assert classes_of(tmp_path / "out" / "s257") == {"s257/a.jpg": "cat"}
    assert set(labels_of(tmp_path / "out" / "s001").values()) == {-1}
