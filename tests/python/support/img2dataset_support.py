"""Runs the real img2dataset against a server on 127.0.0.1."""

import functools
import os
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from servers import HOST
from support import write

SCRIPT = """if __name__ == "__main__":
    import sys, img2dataset
    form, shard_samples, size = sys.argv[1:]
    img2dataset.download("urls.csv", output_folder=form, output_format=form, input_format="csv",
        caption_col="caption", save_additional_columns=["score"], number_sample_per_shard=int(shard_samples),
        thread_count=3, image_size=int(size))"""


def img2dataset(root, captions, forms, shard_samples, size):
    """Downloads the files of root/web that `captions` names into root/FORM. Scores count up in halves."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root / "web")
    with ThreadingHTTPServer((HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rows = (
            f"http://{HOST}:{server.server_port}/{name},{captions[name]},{n / 2}\n"
            for n, name in enumerate(captions)
        )
        write(root / "urls.csv", "url,caption,score\n" + "".join(rows))
        # It imports these two, and needs neither. The second would take seconds.
        write(root / "job/wandb.py", "")
        write(root / "job/torch.py", "raise ModuleNotFoundError")
        environment = {"PATH": os.environ["PATH"], "NO_ALBUMENTATIONS_UPDATE": "1"}
        command = [sys.executable, write(root / "job/download.py", SCRIPT)]
        jobs = [
            subprocess.Popen([*command, form, str(shard_samples), str(size)], cwd=root, env=environment)
            for form in forms
        ]
        assert [job.wait(300) for job in jobs] == [0] * len(forms)
        server.shutdown()
