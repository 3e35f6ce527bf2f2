"""A second reader, which follows docs/format.md and docs/order.md and shares no code with the product."""

import io
import itertools
import json
import struct
import subprocess

import pytest
from support import ids_of, json_lines, run, samples
from xxhash import xxh3_64_intdigest as digest

MASK = 2**64 - 1


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (read_varint(stream) << 7)


def read_string(stream):
    return stream.read(read_varint(stream))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def string(text):
    return varint(len(text.encode())) + text.encode()


def open_manifest(dataset):
    manifest = json.loads((dataset / "manifest.json").read_text())
    covered = struct.pack("<3Q", int(manifest["seed"], 16), manifest["short_side"], manifest["quality"])
    for names in (manifest["classes"], manifest["fields"]):
        covered += varint(len(names)) + b"".join(map(string, names))
    fingerprint = 0
    for s in manifest["shards"]:
        own, index = int(s["hash"], 16), int(s["index_hash"], 16)
        covered += string(s["name"]) + struct.pack(
            "<6Q", s["samples"], s["bytes"], s["tar_bytes"], own, s["index_bytes"], index
        )
        fingerprint = digest(struct.pack("<3Q", fingerprint, own, s["samples"]))
    assert (manifest["checksum"], manifest["fingerprint"]) == (
        f"{digest(covered):016x}",
        f"{fingerprint:016x}",
    )
    return manifest


def open_index(path, shard):
    file = io.BytesIO(path.read_bytes())
    magic, count, sections = struct.unpack("<8sII", file.read(16))
    entries = list(struct.iter_unpack("<IQQ", file.read(20 * sections)))
    assert (magic, count) == (b"SHPKIDX1", shard["samples"])
    assert digest(file.getvalue()[: file.tell()]) == int(shard["index_hash"], 16)
    contents = {kind: file.read(size) for kind, size, _ in entries}
    assert all(digest(contents[kind]) == expected for kind, _, expected in entries)
    assert digest(contents[1]) == int(shard["hash"], 16)
    return {kind: io.BytesIO(content) for kind, content in contents.items()}


def read_samples(dataset):
    for number, shard in enumerate(open_manifest(dataset)["shards"]):
        index = open_index(dataset / f"shard-{number:06}.idx", shard)
        file, tar = io.BytesIO((dataset / shard["name"]).read_bytes()), b""
        while file.tell() < shard["bytes"]:
            frame, tar_bytes = file.read(read_varint(index[1])), read_varint(index[1])
            assert struct.pack("<Q", digest(frame)) == index[1].read(8)
            if shard["name"].endswith(".zst"):
                frame = subprocess.run(["zstd", "-dc"], input=frame, capture_output=True, check=True).stdout
            assert len(frame) == tar_bytes
            tar += frame
        names, end = [read_string(index[2]).decode() for _ in range(read_varint(index[2]))], 0
        for _ in range(shard["samples"]):
            fields = {}
            for _ in range(read_varint(index[2])):
                name, gap, size = (read_varint(index[2]) for _ in range(3))
                end += gap + size
                fields[names[name]] = tar[end - size : end]
            image = (*index[5].read(2), read_varint(index[5]), read_varint(index[5]))
            yield read_string(index[4]).decode(), struct.unpack("<i", index[3].read(4))[0], image, fields


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_the_format_is_as_documented(tmp_path, small_source, compress):
    run("build", small_source, tmp_path, "--compress", compress, "--shard-size", "200k", "--seed", 3)
    read = list(read_samples(tmp_path))
    assert [(source, label) for source, label, _, _ in read] == [
        (s["source"], s["label"]) for s in samples(tmp_path)
    ]
    assert read == sorted(read, key=lambda sample: digest(sample[0].encode(), seed=3))
    for source, label, image, fields in read:
        assert fields["jpg"] == (small_source / source).read_bytes()
        assert json.loads(fields["json"]) == {"source": source, "class": f"class{label}"}
        assert image == (1, 1, 48, 40)


class Random:
    def __init__(self, purpose, *words):
        self.state = purpose
        for word in words:
            self.state = self.next() ^ word

    def next(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) & MASK
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
        return z ^ z >> 31

    def below(self, bound):
        return self.next() * bound >> 64

    def shuffled(self, items):
        for i in range(len(items), 1, -1):
            j = self.below(i)
            items[i - 1], items[j] = items[j], items[i - 1]
        return items


def split(items, parts):
    cuts = [len(items) // parts * i + min(len(items) % parts, i) for i in range(parts + 1)]
    return [items[cuts[i] : cuts[i + 1]] for i in range(parts)]


def order(shard_sizes, seed, epoch, window, partitions, partition):
    random, pieces, first = Random(3, seed, epoch, 0), [], 0
    for shard, size in enumerate(shard_sizes):
        turn = random.below(size)
        pieces.append([(shard, first + (turn + i) % size) for i in range(size)])
        first += size
    own = split([entry for piece in random.shuffled(pieces) for entry in piece], partitions)[partition]
    extents = []
    for shard in dict.fromkeys(shard for shard, _ in own):
        ids = [sample for its_shard, sample in own if its_shard == shard]
        extents += split(ids, -(-len(ids) // max(1, window // 14)))
    reads = [sample for extent in Random(4, seed, epoch, partition, 0).shuffled(extents) for sample in extent]
    starts = [0]
    for size in (max(1, window * sevenths // 7) for sevenths in (1, 2, 4)):
        if len(reads) - starts[-1] < 3 * size:
            break
        starts.append(starts[-1] + size)
    ramp, rest = starts[-1], len(reads) - starts[-1]
    count = -(-rest // window)
    starts += [ramp + rest * (i + 1) // count for i in range(count)]
    for begin, end in itertools.pairwise(starts):
        yield from Random(5, seed, epoch, partition, begin).shuffled(reads[begin:end])


@pytest.mark.parametrize(("window", "ranks"), [(4, 3), (30, 1), (45, 2), (1000, 2)])
def test_the_order_is_as_documented(small_dataset, window, ranks):
    sizes = [shard["samples"] for shard in open_manifest(small_dataset)["shards"]]
    for rank in range(ranks):
        settings = [
            "--seed",
            11,
            "--epoch",
            6,
            "--shuffle-window",
            window,
            "--rank",
            rank,
            "--world-size",
            ranks,
        ]
        assert ids_of(json_lines("read", small_dataset, *settings)) == list(
            order(sizes, 11, 6, window, ranks, rank)
        )
