"""What a face knows of one request, for the metrics and the audit log."""

from dataclasses import dataclass, replace

from qtrunk.control.problems import Problem
from qtrunk.control.tokens import Caller


@dataclass
class Request:
    face: str
    host: str
    operation: str
    """One of the face's own few names, and never text from the client."""
    caller: Caller | None = None
    problem: Problem | None = None
    unanswered: str = ""

    def identify(self, caller: Caller) -> Caller:
        self.caller = replace(caller, face=self.face, host=self.host)
        return self.caller

    @property
    def outcome(self) -> str:
        return self.problem.kind if self.problem else self.unanswered or "ok"
