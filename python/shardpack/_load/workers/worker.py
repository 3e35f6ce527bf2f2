"""One forked process that makes batches, and the trainer's handle on it.

It is forked directly. multiprocessing would end the workers when a forked child of the trainer exits, and
refuses to start any from a daemonic trainer.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import gc
import mmap
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

from ..._errors import Error
from . import parcel
from .failure import Failure, TransformError, WorkerError, summary
from .maker import Maker
from .room import own_peak_bytes
from .task import Task

_POLL_MILLISECONDS = 200
_NUMBER = struct.Struct("q")
# Offsets in the memory that a worker shares with the trainer.
_POSITION_AT, _PEAK_BYTES_AT = 0, 8
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _KEPT_BYTES = -1, -3, 32 << 20

_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


class Worker:
    """Answers tasks in the order in which they were sent."""

    def __init__(self, maker: Maker) -> None:
        self._maker = maker
        self.result_bytes = 0  # Of the largest so far.
        self._pid: int | None = None
        self._status: int | None = None
        self._shared = mmap.mmap(-1, 2 * _NUMBER.size)
        self._note_row(-1)
        self._channel, self._far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        for end in (self._channel, self._far_end):
            end.settimeout(None)  # Whatever socket.setdefaulttimeout says.
        _workers.add(self)

    def start(self) -> None:
        with self._far_end:
            self._fork(self._far_end)

    def send(self, task: Task) -> None:
        assert task.file is not None
        # If the worker has died, `receive` reports that when this task's turn comes.
        with contextlib.suppress(ConnectionError):
            _send(self._channel, task.file)

    @property
    def peak_bytes(self) -> int:
        """What its first batch took besides the task and the result, or 0 before its first answer."""
        return int(_NUMBER.unpack_from(self._shared, _PEAK_BYTES_AT)[0])

    def has_answered(self, milliseconds: int = 0) -> bool:
        poller = select.poll()
        poller.register(self._channel, select.POLLIN)
        return bool(poller.poll(milliseconds))

    def receive(self, task: Task, meanwhile: Callable[[int], None]) -> Any:
        """The batch of `task`, the oldest that is unanswered. `meanwhile` hears the row being transformed."""
        # Watch the process too: a child of the transform can keep the channel open after the worker dies.
        while not self.has_answered(_POLL_MILLISECONDS) and self._running():
            meanwhile(self._position())
        file = _receive(self._channel) if self.has_answered() else None
        if file is None:
            raise WorkerError(self._obituary(task))
        with file:
            self.result_bytes = max(self.result_bytes, os.fstat(file.fileno()).st_size)
            answer = parcel.unpack(file)
        if isinstance(answer, Failure):
            raise answer.error()
        return answer

    def kill(self) -> None:
        if self._running():
            assert self._pid is not None
            os.kill(self._pid, signal.SIGKILL)

    def join(self) -> None:
        self._running(options=0)
        self._channel.close()

    def disown(self) -> None:
        """Forgets the worker in a forked child, which must not kill it or keep its batches in memory."""
        self._pid = None
        self._channel.close()

    def _running(self, options: int = os.WNOHANG) -> bool:
        if self._pid is not None:
            try:
                pid, status = os.waitpid(self._pid, options)
                if pid:
                    self._pid, self._status = None, os.waitstatus_to_exitcode(status)
            except ChildProcessError:  # The trainer ignores SIGCHLD, or has waited for it.
                self._pid = None
        return self._pid is not None

    def _obituary(self, task: Task) -> str:
        self.kill()
        self.join()
        where = self._maker.describe_place(task, self._position())
        remedy = "run with workers=0 to debug the transform"
        if self._status is None:
            how = "ended"
        elif self._status >= 0:
            how = f"exited with status {self._status}"
        else:
            how = f"was killed by signal {-self._status} ({signal.strsignal(-self._status)})"
            if self._status == -signal.SIGKILL:
                remedy = "if memory ran out, use fewer workers or smaller batches"
        return f"a worker process {how} at {where}; {remedy}"

    def _note_row(self, position: int) -> None:
        _NUMBER.pack_into(self._shared, _POSITION_AT, position)

    def _position(self) -> int:
        return int(_NUMBER.unpack_from(self._shared, _POSITION_AT)[0])

    def _fork(self, channel: socket.socket) -> None:
        parent = os.getpid()
        from_main_thread = threading.get_native_id() == parent
        _flush_output()
        # Block signals and garbage collection, so that the child runs no handler or finaliser of the trainer.
        collecting = gc.isenabled()
        gc.disable()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._pid = os.fork()
            if self._pid == 0:
                self._live(channel, parent, from_main_thread, mask)
        finally:
            if collecting:
                gc.enable()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _live(self, channel: socket.socket, parent: int, from_main_thread: bool, mask: Any) -> NoReturn:
        status = 1
        try:
            # Never collect the objects inherited from the trainer, such as readers and GPU tensors.
            gc.freeze()
            gc.enable()
            _end_with(parent, from_main_thread)
            _leave_signals_to_trainer()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            _use_one_thread()
            _keep_freed_pages()
            while file := _receive(channel):
                task = Task.of_shared(file)
                with file, self._answer(task) as answer:
                    _flush_output()
                    _send(channel, answer)
            status = 0
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else 1
        except ConnectionError:
            pass  # The trainer has gone.
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _answer(self, task: Task) -> BinaryIO:
        try:
            batch = self._maker.make(task, self._note_row, lazy=True)
            if not self.peak_bytes:  # Measuring is slow.
                _NUMBER.pack_into(self._shared, _PEAK_BYTES_AT, own_peak_bytes())
            try:
                return parcel.pack(batch)
            except Exception as error:
                message = f"cannot send {task} from its worker: {summary(error)}"
                raise TransformError(message) from error
        except Error as error:
            self._note_row(-1)
            return parcel.pack(Failure(error))


def _send(channel: socket.socket, file: BinaryIO) -> None:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [file.fileno()]))
    channel.sendmsg([b"."], [rights], socket.MSG_NOSIGNAL)


def _receive(channel: socket.socket) -> BinaryIO | None:
    """None once the other end has gone."""
    descriptors = array.array("i")
    try:
        data, rights, _, _ = channel.recvmsg(
            1, socket.CMSG_LEN(descriptors.itemsize), socket.MSG_CMSG_CLOEXEC
        )
    except ConnectionResetError:
        # The peer closed with tasks unread. That error comes once, before the answers that it did send.
        return _receive(channel)
    if not data:
        return None
    if not rights:
        raise OSError("too many open files to receive a batch; raise the limit with `ulimit -n`")
    descriptors.frombytes(rights[0][2])
    return open(descriptors[0], "rb")


def _end_with(parent: int, from_main_thread: bool) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_MILLISECONDS / 1000)
        os._exit(1)

    # PR_SET_PDEATHSIG needs no GIL, but fires when the forking thread ends, not its process. So a worker that
    # was not forked by the main thread polls instead.
    if not from_main_thread or ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)):
        threading.Thread(target=watch, daemon=True).start()
    elif os.getppid() != parent:
        os._exit(1)


def _leave_signals_to_trainer() -> None:
    """Ignores the signals that the trainer handles. Ctrl-C and a scheduler's warnings reach workers too."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            # Not SIG_IGN, which the programs that a transform starts would inherit.
            signal.signal(number, lambda *_: None)
            signal.siginterrupt(number, False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def _use_one_thread() -> None:
    """Turns off the libraries' thread pools. They did not survive the fork, so using them would hang."""
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(0)  # With 1, it would join its threads.


def _keep_freed_pages() -> None:
    """malloc would give each image's memory back to the kernel, which clears it again for the next."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
    libc.mallopt(_M_TRIM_THRESHOLD, 8 * _KEPT_BYTES)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _disown_all() -> None:
    for worker in _workers:
        worker.disown()


os.register_at_fork(after_in_child=_disown_all)
