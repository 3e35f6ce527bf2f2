"""Input past each limit of docs/reference/limits.md is refused, and large input within them is not, under
caps on memory and on CPU time. The caps are generous: they tell a refusal from a runaway."""

import io
import json
import os
import resource
import shutil
import struct
import subprocess
import tarfile
import zlib

import pytest
from PIL import Image
from spec_reader import digest, fingerprint, manifest_checksum, string, varint
from support import SANITIZED, ids_of, image_bytes, image_folder, run, write

GIB = 2**30
JPEG = image_bytes(0, (8, 8))
TAR_END = bytes(1024)


def cap():
    if SANITIZED:
        return  # Shadow memory would count as data.
    resource.setrlimit(resource.RLIMIT_DATA, (900 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    # Each thread's stack counts as data.
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20,) * 2)


def capped(command, *arguments, status=0):
    threads = [] if command in ("ls", "plan") else ["--threads", 2]
    return run(command, *arguments, *threads, status=status, preexec_fn=cap, timeout=3600)


def check_refusal(arguments, *parts, status=1):
    message = capped(*arguments, status=status).stderr
    assert len(message) < 2000
    assert all(part in message for part in parts), message


def count_read(dataset, *options):
    return len(ids_of(map(json.loads, capped("read", dataset, *options).stdout.splitlines())))


def sparse(path, start, size):
    os.truncate(write(path, start), size)
    return path


def header(name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf(tarfile.GNU_FORMAT)


def tar_of(members):
    parts = (header(name, len(data)) + data + bytes(-len(data) % 512) for name, data in members.items())
    return b"".join(parts) + TAR_END


def zstd(data, *options):
    return subprocess.run(["zstd", "-c", *options], input=data, capture_output=True, check=True).stdout


def saved(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def png_of_size(width, height):
    png = bytearray(image_bytes(0, kind="PNG"))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


def jpeg_of_size(width, height):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", height, width) + JPEG[at + 4 :]


def tiff_of_wide_tiles():
    """One column of pixels, in 4,096 tiles of 32 MiB that are all the same blank fax."""
    count, start = 4096, 8 + 2 + 9 * 12 + 4
    tags = {256: 1, 257: 256 * count, 258: 1, 259: 4, 262: 0, 322: 2**20, 323: 256}
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items()]
    entries += [struct.pack("<HHII", 324 + i, 4, count, start + 4 * count * i) for i in range(2)]
    places = struct.pack("<I", start + 8 * count) * count + struct.pack("<I", 32) * count
    return b"II*\0\x08\0\0\0\x09\0" + b"".join(entries) + bytes(4) + places + b"\xff" * 32


def jpeg_with_scans(count):
    jpeg = image_bytes(0, mode="L", progressive=True)
    start = jpeg.index(b"\xff\xda")
    scan = bytearray(jpeg[start : jpeg.index(b"\xff\xc4", start)])
    scan[9] = 0  # With no bits left for later, it may be repeated.
    return jpeg[:start] + scan * count + jpeg[-2:]


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("x.png", png_of_size(20_000, 20_000), "20000 x 20000 pixels, and the limit is 268435456"),
        ("x.jpg", jpeg_of_size(65_500, 65_500), "65500 x 65500 pixels, and the limit is 268435456"),
        ("x.pgm", b"P5 2000000000 2000000000 255 ", "and the limit is 268435456"),
        ("x.png", png_of_size(1, 200_000_000), "the limit is 1048576 a side"),
        ("x.png", png_of_size(16_000, 16_000), "the PNG is truncated"),
        ("x.jpg", jpeg_of_size(16_000, 16_000), "the JPEG is truncated"),
        ("x.jpg", jpeg_with_scans(501), "more than 500 scans"),
        ("x.tiff", tiff_of_wide_tiles(), "its strips or tiles have over 8589934592 bytes"),
    ],
    ids=["png", "jpeg", "pgm", "thin", "hollow png", "hollow jpeg", "scans", "tiles"],
)
def test_an_image_past_a_limit_is_refused_by_the_packer_and_the_reader(tmp_path, name, image, cause):
    path = write(tmp_path / "source" / name, image)
    check_refusal(["build", path.parent, tmp_path / "out", "--strict"], str(path), cause, "remove it")
    tar = write(tmp_path / "theirs.tar", tar_of({name: image}))
    capped("index", tar, "-o", tmp_path / "adopted")
    check_refusal(["read", tmp_path / "adopted", "--recipe", "eval"], "theirs.tar", cause)


def test_large_images_are_packed_and_decoded(tmp_path):
    write(tmp_path / "source/phone.jpg", saved(Image.new("L", (12_000, 9_000), 99), "JPEG"))
    write(tmp_path / "source/strip.png", saved(Image.new("RGB", (200_000, 8), "red"), "PNG"))
    write(tmp_path / "source/scans.jpg", jpeg_with_scans(500))
    capped("build", tmp_path / "source", tmp_path / "out", "--strict")
    assert count_read(tmp_path / "out", "--recipe", "eval", "--batch-size", 4) == 3


def test_a_file_past_the_limit_is_not_read(tmp_path):
    path = sparse(tmp_path / "source/x.jpg", JPEG, 10**9 + 1)
    arguments = ["build", path.parent, tmp_path / "out", "--strict"]
    check_refusal(arguments, str(path), "larger than the limit of 1.00 GB", "remove it")
    tar = sparse(tmp_path / "theirs.tar", header("x.jpg", 2 * GIB), 2 * GIB + 2048)
    check_refusal(["index", tar, "-o", tmp_path / "adopted"], "theirs.tar:x.jpg", "limit", "split it")


def test_a_header_that_promises_more_than_there_is_takes_no_memory(tmp_path):
    tar = write(tmp_path / "cut.tar", header("x.jpg", 999_000_000) + JPEG)
    check_refusal(["index", tar, "-o", tmp_path / "adopted"], "cut.tar", "complete")
    check_refusal(["build", tar, tmp_path / "out"], "cut.tar", "complete")


def test_an_archive_may_hold_a_large_member_that_compresses_well(tmp_path):
    archive = write(
        tmp_path / "x.tar.zst", zstd(tar_of({"1.jpg": JPEG, "1.npy": bytes(50 << 20)}), "--long=27")
    )
    capped("build", archive, tmp_path / "out", "--strict")
    assert count_read(tmp_path / "out") == 1


def test_a_large_zstd_window_is_refused(tmp_path):
    archive = write(tmp_path / "x.tar.zst", zstd(tar_of({"1.jpg": JPEG}), "--long=31"))
    check_refusal(["build", archive, tmp_path / "out"], "x.tar.zst", "window", "128 MiB", "zstd -d --long=31")


@pytest.mark.parametrize("sizes", [[8192], [512] * 16], ids=["one member", "many"])
@pytest.mark.parametrize("nested", [False, True])
def test_an_archive_that_expands_without_end_is_refused(tmp_path, sizes, nested):
    zeros = zstd(bytes(16 << 20))
    # Hidden members are passed over, which spares the disk.
    bomb = b"".join(
        zstd(header(".zeros", mebibytes << 20)) + zeros * (mebibytes // 16) for mebibytes in sizes
    )
    archive = write(tmp_path / "x.tar.zst", zstd(tar_of({"inner.tar.zst": bomb})) if nested else bomb)
    check_refusal(["build", archive, tmp_path / "out"], "x.tar.zst", "expands past the limit", "unpack it")


def test_archives_nest_three_deep(tmp_path):
    archive = tar_of({"1.jpg": JPEG})
    for _ in range(3):
        archive = tar_of({"inner.tar": archive})
    capped("build", write(tmp_path / "x.tar", archive), tmp_path / "out")
    deeper = write(tmp_path / "y.tar", tar_of({"inner.tar": archive}))
    check_refusal(["build", deeper, tmp_path / "other"], "y.tar:inner.tar", "more than 3 archives", "unpack")


def shard(samples, stored, tar_bytes, index_bytes, hash=0, index_hash=0):
    sizes = {"samples": samples, "bytes": stored, "tar_bytes": tar_bytes, "index_bytes": index_bytes}
    return {
        "name": "shard-000000.tar.zst",
        "hash": f"{hash:016x}",
        "index_hash": f"{index_hash:016x}",
        **sizes,
    }


def write_manifest(folder, shards, classes=("a",)):
    manifest = {"format": "shardpack", "version": 1, "required_features": [], "seed": "0" * 16}
    manifest |= {"short_side": 0, "quality": 0, "fields": ["jpg"], "classes": classes, "shards": shards}
    manifest["samples"] = sum(shard["samples"] for shard in shards)
    manifest |= {
        "fingerprint": f"{fingerprint(shards):016x}",
        "checksum": f"{manifest_checksum(manifest):016x}",
    }
    write(folder / "manifest.json", json.dumps(manifest))


def test_a_manifest_past_a_limit_is_refused(tmp_path):
    sparse(tmp_path / "manifest.json", "{", GIB + 1)
    check_refusal(["read", tmp_path], "manifest.json", "over the limit of 1.07 GB", "check the location")
    for text, cause in [
        ('{"a":' * 100_000, "nested more than 64 deep"),
        ('{"a": [' + ("[" + "0," * 999 + "0],") * 16_000 + "0]}", "over the limit of 16,000,000 values"),
    ]:
        write(tmp_path / "manifest.json", text)
        check_refusal(["read", tmp_path], "manifest.json", cause, "restore it")
    write_manifest(tmp_path, [shard(2**31 - 1, 100, 100, 100)])
    check_refusal(["read", tmp_path], "manifest.json", "sizes that cannot be true", "restore it")
    write_manifest(tmp_path, [shard(1, 100, 2048, 4 * GIB + 1)])
    check_refusal(["read", tmp_path], "manifest.json", "index of shard-000000", "4.29 GB", "smaller shards")


def test_a_manifest_of_many_shards_and_classes_is_read(tmp_path):
    write_manifest(tmp_path, [shard(10_000, 10**9, 10**9, 10**6)] * 50_000, [*map(str, range(200_000))])
    text = (tmp_path / "manifest.json").read_text()
    write(tmp_path / "manifest.json", '{"from_a_later_version": [' + "{}," * 500_000 + "{}]," + text[1:])
    assert json.loads(capped("ls", tmp_path, "--json", "--brief").stdout)["samples"] == 500_000_000


@pytest.mark.parametrize(("stored", "tar_bytes"), [(40, GIB), (1 << 20, GIB + 1)], ids=["ratio", "size"])
def test_a_chunk_past_a_limit_is_refused(tmp_path, stored, tar_bytes):
    chunk = write(tmp_path / "shard-000000.tar.zst", bytes(stored)).read_bytes()
    sections = {
        1: varint(stored) + varint(tar_bytes) + struct.pack("<Q", digest(chunk)),
        2: varint(1) + string("jpg") + bytes([1, 0, 0, 9]),
        3: bytes(4),
    }
    start = b"SHPKIDX1" + struct.pack("<II", 1, len(sections))
    start += b"".join(struct.pack("<IQQ", kind, len(data), digest(data)) for kind, data in sections.items())
    index = write(tmp_path / "shard-000000.idx", start + b"".join(sections.values()))
    write_manifest(
        tmp_path, [shard(1, stored, tar_bytes, index.stat().st_size, digest(sections[1]), digest(start))]
    )
    check_refusal(["read", tmp_path], "shard-000000.idx", "chunks section is malformed", "restore the file")


def test_an_adopted_label_makes_no_endless_list_of_classes(tmp_path):
    metadata = b'{"shardpack": 1, "source": "x.jpg", "class": "last"}'
    tar = tar_of({"x.jpg": JPEG, "x.cls": b"2147483647", "x.shardpack.json": metadata})
    arguments = ["index", write(tmp_path / "theirs.tar", tar), "-o", tmp_path / "out"]
    check_refusal(arguments, "theirs.tar", "over the limit of 10,000,000 classes", "from 0")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return image_folder(tmp_path_factory.mktemp("limits") / "source", classes=1, per_class=1)


ROW = "0.jpg,cat\n"
# For each, the option, the file's start, its size if it goes on in zeros, and what the refusal says.
TEXTS = {
    "huge": ("--labels", ROW * 2000, 16 * GIB + 1, "larger than the limit of 17.2 GB; check the path"),
    "an archive": ("--labels", header("x.jpg", 8 * GIB), 8 * GIB, "not a text file; save it"),
    "columns": (
        "--labels",
        ROW + "," * 30_000_000,
        None,
        "line 2 is over the limit of 200,000 columns; keep",
    ),
    "words": (
        "--labels",
        "0.jpg" + " 1" * 300_000,
        None,
        "line 1 is over the limit of 200,000 columns; keep",
    ),
    "prose": (
        "--labels",
        "word " * 100_000,
        None,
        "line 1 has a path or a label over the limit of 4096 bytes",
    ),
    "coco": ("--labels", '{"annotations": [' + '{"id": 1},' * 500_000 + "{}]}", None, "no column of labels"),
    "classes": ("--classes", "a\n" * 10_000_001, None, "over the limit of 10,000,000 lines; list each"),
    "accents": ("--classes", "0,a" + "\u0301\u0316" * 200_000, None, "line 1 has a name over the limit"),
}


@pytest.mark.parametrize("case", TEXTS)
def test_a_label_file_past_a_limit_is_refused(tmp_path, source, case):
    option, start, size, refusal = TEXTS[case]
    path = sparse(tmp_path / "list", start, size) if size else write(tmp_path / "list", start)
    status = 2 if case == "an archive" else 1
    check_refusal(["build", source, tmp_path / "out", option, path], str(path), refusal, status=status)


def test_long_and_wide_label_files_are_read(tmp_path, source):
    classes = write(tmp_path / "classes", "cat\n" + "".join(f"class {n}\n" for n in range(30_000)))
    long = write(tmp_path / "long", ROW + "".join(f"other/{n}.jpg,cat\n" for n in range(100_000)))
    wide = write(tmp_path / "wide", "path,label" + ",x" * 30_000 + "\n0.jpg,cat" + ",0" * 30_000)
    for labels in (long, wide):
        capped("build", source, tmp_path / "out", "--labels", labels, "--classes", classes)
        assert json.loads(capped("ls", tmp_path / "out", "--samples", "--json").stdout)["class"] == "cat"
        shutil.rmtree(tmp_path / "out")


def test_a_state_is_read_up_to_its_limit(tmp_path, small_dataset):
    state = tmp_path / "state"
    capped("read", small_dataset, "--batch-size", 20, "--stop-after", 1, "--save-state", state)
    body = state.read_text().split('"checksum"')[0]

    def resume_after(stretches):
        text = body.replace("]],", "]," + "[1048576,1,0]," * stretches + "[1,20,1]],")
        write(state, f'{text}"checksum":"{digest(text.encode()):016x}"}}')
        return [small_dataset, "--batch-size", 20, "--resume", state]

    assert count_read(*resume_after(70_000)) == 80
    check_refusal(["read", *resume_after(80_000)], str(state), "far too large", "earlier checkpoint")
    os.truncate(state, 8 * GIB)
    check_refusal(["read", small_dataset, "--resume", state], str(state), "larger than the limit")
