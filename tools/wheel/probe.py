"""Uses an installed shardpack as a newcomer would, and fails if anything is amiss. check.sh runs it."""

import argparse
import functools
import http.server
import importlib
import importlib.metadata
import os
import platform
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SAMPLES = 12


def draw_images(folder: Path) -> None:
    """In every format, since each has a library of its own. The red level is the label's."""
    from PIL import Image

    for label in range(2):
        (folder / f"class{label}").mkdir(parents=True)
        for kind in ("jpg", "png", "webp", "tiff", "gif", "bmp"):
            Image.new("RGB", (80, 60), (200 * label, 90, 30)).save(
                folder / f"class{label}" / f"x-{kind}.{kind}"
            )


def check_reading(folder: Path, tensor_type: str) -> None:
    import shardpack

    recipe = shardpack.recipes.eval(32, resize=32)
    seen = 0
    for images, labels in shardpack.Loader(
        shardpack.Dataset(folder), batch_size=4, recipe=recipe, dtype="uint8"
    ):
        assert type(images).__name__ == tensor_type and tuple(images.shape) == (4, 3, 32, 32)
        for image, label in zip(images, labels, strict=True):
            assert abs(int(image[0, 16, 16]) - 200 * int(label)) <= 4
            seen += 1
    assert seen == SAMPLES


def check_command(command: list[str], work: Path) -> None:
    def run(*arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, timeout=120)

    assert run("--version").stdout.split() == ["shardpack", importlib.metadata.version("shardpack")]
    built = run("build", work / "photos", work / "by-command")
    assert built.returncode == 0, built.stderr
    assert run("preview", work / "by-command", "-o", work / "sheet.png", "--batch-size", 4).returncode == 0
    assert (run("ls", work / "nothing").returncode, run("ls").returncode) == (1, 2)
    os.mkfifo(work / "pipe.tar")
    with subprocess.Popen([*command, "build", work / "pipe.tar", work / "waiting"]) as waiting:
        while not (work / "waiting").exists() and waiting.poll() is None:
            time.sleep(0.01)
        waiting.terminate()
    assert waiting.returncode == -signal.SIGTERM


def check_packing(work: Path) -> None:
    import shardpack

    assert shardpack.build(work / "photos", work / "by-python").samples == SAMPLES
    with shardpack.Writer(work / "by-writer") as writer:
        for path in (work / "photos").glob("*/*"):
            writer.write(path, path.parent.name, source_path=path.relative_to(work / "photos"))
    outputs = ["by-command", "by-python", "by-writer"]
    for kind in ("zip", "gztar", "bztar", "xztar"):
        shardpack.build(shutil.make_archive(str(work / kind), kind, work / "photos"), work / f"by-{kind}")
        outputs.append(f"by-{kind}")
    assert len({(work / output / "manifest.json").read_bytes() for output in outputs}) == 1


def check_https(work: Path) -> None:
    """The host's authorities are loaded, and so refuse our certificate, until it is named."""
    import shardpack

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(http.server.ThreadingHTTPServer):
        def handle_error(self, request: object, client_address: object) -> None:
            """A client that refuses the certificate hangs up."""

    certificate, key = work / "certificate.pem", work / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=probe -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Server(("127.0.0.1", 0), functools.partial(Quiet, directory=str(work)))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"https://127.0.0.1:{server.server_port}/by-python"
    for name in (
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "SHARDPACK_CA_FILE",
    ):
        os.environ.pop(name, None)
    try:
        shardpack.Dataset(url)
    except shardpack.StorageError as error:
        assert "self-signed" in str(error), error
    else:
        raise AssertionError("an unknown certificate was accepted")
    assert len(shardpack.Dataset(url, ca_file=str(certificate))) == SAMPLES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", choices=["first", "last"], help="import it before or after shardpack")
    parser.add_argument("--glibc", help="the version that this process must be running on")
    parser.add_argument("--https", action="store_true")
    parser.add_argument("--command", nargs=argparse.REMAINDER, required=True)
    arguments = parser.parse_args()
    glibc = str(os.confstr("CS_GNU_LIBC_VERSION"))
    assert arguments.glibc is None or glibc == f"glibc {arguments.glibc}", glibc

    others = ["numpy", "PIL.Image", *(["torch", "torchvision"] if arguments.torch else [])]
    for name in [*others, "shardpack"] if arguments.torch == "first" else ["shardpack", *reversed(others)]:
        importlib.import_module(name)
    assert Path(sys.prefix).resolve() in Path(str(sys.modules["shardpack"].__file__)).resolve().parents
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        draw_images(work / "photos")
        check_command(arguments.command, work)
        check_packing(work)
        check_reading(work / "by-python", "Tensor" if arguments.torch else "ndarray")
        if arguments.https:
            check_https(work)
    versions = ", ".join(f"{name} {sys.modules[name].__version__}" for name in others)
    order = f" (imported {arguments.torch})" if arguments.torch else ""
    print(f"ok: Python {platform.python_version()}, {glibc}, {versions}{order}")


if __name__ == "__main__":
    main()
