"""The exceptions of this package. Each is a `shardpack.Error` and also the built-in that fits it."""

import builtins


class Error(Exception):
    """The message names the file, the cause and the remedy."""


class InvalidArgumentError(Error, ValueError):
    """An option or call that cannot work."""


class NotFoundError(Error, FileNotFoundError):
    """A dataset, file or field that is not there."""


class DamagedError(Error, OSError):
    """Bytes that fail their checks. Pillow raises OSError for those too."""


class StorageError(Error, OSError):
    """Storage that failed or refused."""


class UnsupportedError(Error, NotImplementedError):
    """A version, feature or image format that this package lacks."""


class MismatchError(Error, ValueError):
    """A saved state, or another rank, that disagrees with this loader."""


class TimeoutError(Error, builtins.TimeoutError):
    """Storage or a rank that did not answer in time."""


class DeviceError(Error, RuntimeError):
    """A GPU that is missing or failed."""


class InternalError(Error, RuntimeError):
    """Out of memory or threads, or a bug of ours."""
