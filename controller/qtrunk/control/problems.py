"""Why a request failed, in terms that each face turns into its own protocol's errors."""

from http import HTTPStatus
from typing import ClassVar

from qtrunk.errors import QtrunkError
from qtrunk.validation import printable

_DETAIL_CHARACTERS = 2000


class Problem(QtrunkError):
    """`kind` is what programs match on; `members` are further facts for them."""

    kind: ClassVar[str]
    title: ClassVar[str]
    status: ClassVar[HTTPStatus]

    def __init__(self, detail: str, **members: object) -> None:
        super().__init__(printable(detail, _DETAIL_CHARACTERS))  # it may quote an agent
        self.members = members
        self.recorded = False  # in the audit log


class Unauthenticated(Problem):
    kind = "unauthenticated"
    title = "A valid token is needed"
    status = HTTPStatus.UNAUTHORIZED


class Forbidden(Problem):
    kind = "forbidden"
    title = "The token's role does not allow this"
    status = HTTPStatus.FORBIDDEN


class NotFound(Problem):
    kind = "not-found"
    title = "No such thing"
    status = HTTPStatus.NOT_FOUND


class Invalid(Problem):
    kind = "invalid"
    title = "The request is not valid"
    status = HTTPStatus.UNPROCESSABLE_ENTITY


class TooLarge(Problem):
    kind = "too-large"
    title = "The request is too large"
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class Conflict(Problem):
    kind = "conflict"
    title = "The request conflicts with the present state"
    status = HTTPStatus.CONFLICT


class Refused(Problem):
    kind = "refused"
    title = "A node refused the change"
    status = HTTPStatus.CONFLICT


class Unreachable(Problem):
    kind = "unreachable"
    title = "A node or the QKD network does not answer"
    status = HTTPStatus.SERVICE_UNAVAILABLE


class NotSupported(Problem):
    kind = "not-supported"
    title = "The QKD network does not support this"
    status = HTTPStatus.NOT_IMPLEMENTED


class StorageFailed(Problem):
    kind = "storage-failed"
    title = "The change could not be stored"
    status = HTTPStatus.INSUFFICIENT_STORAGE
