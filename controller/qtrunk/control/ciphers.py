"""The cipher library, and the delivery of its modules to the agents."""

import asyncio
import hashlib
from collections.abc import Iterable

from qtrunk.control.audit import Audit
from qtrunk.control.events import Events
from qtrunk.control.model import Cipher, Module
from qtrunk.control.nodes import End, Nodes
from qtrunk.control.problems import Invalid, NotFound, Refused, StorageFailed
from qtrunk.control.tokens import Caller
from qtrunk.library import Bundle, Entry, Library, LibraryError, Target
from qtrunk.validation import shown


class Ciphers:
    def __init__(self, library: Library, nodes: Nodes, events: Events, audit: Audit) -> None:
        self._audit = audit
        self._library = library
        self._nodes = nodes
        self._events = events

    async def modules(self) -> list[Module]:
        return [_describe(entry) for entry in await asyncio.to_thread(self._library.entries)]

    async def add_module(
        self, caller: Caller, manifest: bytes, signature: bytes, image: bytes
    ) -> Module:
        bundle, digest = Bundle(manifest, signature, image), hashlib.sha256(manifest).hexdigest()
        with self._audit.request(caller, "add_module", "library", manifest_sha256=digest):
            try:
                entry = await asyncio.to_thread(self._library.add, bundle)
            except LibraryError as error:
                raise Invalid(str(error)) from None
            except OSError as error:
                raise StorageFailed(f"the controller cannot write its library: {error}") from None
        module = _describe(entry)
        self._events.publish("module.added", module.id, ", ".join(module.ciphers), caller)
        return module

    async def remove_module(self, caller: Caller, module_id: str) -> None:
        # It is a way to make room.
        with self._audit.request(caller, "remove_module", module_id, urgent=True):
            try:
                await asyncio.to_thread(self._library.remove, module_id)
            except LibraryError:
                raise NotFound(f"the library has no module {shown(module_id)}") from None
            except OSError as error:
                raise StorageFailed(f"the controller cannot write its library: {error}") from None
        self._events.publish("module.removed", module_id, "removed", caller)

    async def strength(self, name: str, ends: Iterable[End]) -> int:
        """The strength of a cipher in bits. An unknown one is refused with the known ones."""
        for end in ends:
            for held in end.line.ciphers:
                if held.name == name:
                    return held.strength_bits
        known = {cipher.name: cipher.strength_bits for cipher in await self.list()}
        if name not in known:
            raise Invalid(
                f"unknown cipher {name}; the known ones are {', '.join(known) or 'none'}",
                known_ciphers=list(known),
            )
        return known[name]

    async def deliver(self, cipher: str, ends: Iterable[End]) -> None:
        """Gives each end the library's module for a cipher, unless it has just that one."""
        loading = [end for end in ends if end.line.HasField("module_target")]
        outcomes = await asyncio.gather(
            *(self._deliver(cipher, end) for end in loading if end.agent.connected),
            return_exceptions=True,
        )
        for outcome in outcomes:
            if outcome is not None:
                raise outcome

    async def _deliver(self, cipher: str, end: End) -> None:
        target = end.line.module_target
        entry = await asyncio.to_thread(
            self._library.find,
            cipher,
            Target.model_construct(board=target.board, shell=target.shell),
        )
        if entry is None:
            return  # the agent may have a module of its own, and says so if it has none
        if holds(end, cipher) and end.agent.delivered.get(entry.manifest.name) == entry.id:
            return
        try:
            bundle = await asyncio.to_thread(self._library.read, entry)
        except (LibraryError, OSError) as error:
            raise Refused(f"the library cannot read module {entry.id}: {error}") from None
        await end.agent.put_module(bundle)
        end.agent.delivered[entry.manifest.name] = entry.id

    async def list(self) -> list[Cipher]:
        """The library's ciphers, and those that nodes have of their own."""
        ciphers: dict[str, Cipher] = {}

        def named(name: str, strength_bits: int) -> Cipher:
            blank = Cipher(name=name, strength_bits=strength_bits, modules=[], built_in=False)
            return ciphers.setdefault(name, blank)

        for entry in await asyncio.to_thread(self._library.entries):
            for offered in entry.manifest.ciphers:
                named(offered.name, offered.strength_bits).modules.append(entry.id)
        for agent in self._nodes.agents.values():
            for line in agent.lines.values():
                for held in line.ciphers:
                    named(held.name, held.strength_bits).built_in |= not held.module
        return [ciphers[name] for name in sorted(ciphers)]


def holds(end: End, cipher: str) -> bool:
    return any(held.name == cipher for held in end.line.ciphers)


def _describe(entry: Entry) -> Module:
    manifest = entry.manifest
    return Module(
        id=entry.id,
        name=manifest.name,
        version=manifest.version,
        board=manifest.target.board,
        shell=manifest.target.shell,
        ciphers=[cipher.name for cipher in manifest.ciphers],
        image_bytes=manifest.image.bytes,
        manifest_sha256=entry.manifest_sha256,
        signer=entry.signer,
    )
