"""The running datastore and the model's operations, on top of the service layer."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from qtrunk.control.model import Link, LinkChange, LinkSettings, NewLink
from qtrunk.control.netconf import schema, subtree, wire
from qtrunk.control.netconf.wire import Element, RpcError
from qtrunk.control.problems import NotSupported, Unreachable
from qtrunk.control.service import Controller
from qtrunk.control.store import DesiredLink
from qtrunk.control.tokens import Caller
from qtrunk.validation import shown

MONITORING = "urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring"

_EDITS = ("merge", "replace", "create", "delete", "remove")
_NODES = ("first_node", "second_node")
_Step = Callable[[], Awaitable[object]]


def _configuration(link: DesiredLink) -> dict[str, Any]:
    return {
        "id": link.id,
        **dict(zip(_NODES, link.nodes, strict=True)),
        **link.settings.model_dump(),
    }


def _edit_of(element: Element, inherited: str) -> str:
    edit = element.get(f"{{{wire.BASE}}}operation") or element.get("operation")
    if edit is not None and edit not in _EDITS:
        raise RpcError(
            "bad-attribute",
            f"{shown(edit)} is not one of {', '.join(_EDITS)}",
            bad_attribute="operation",
            bad_element=wire.name_of(element),
        )
    return edit or inherited


def _missing(name: str) -> RpcError:
    return RpcError("missing-element", f"{name} is missing", bad_element=name)


class Datastore:
    def __init__(self, controller: Controller, module: schema.Module) -> None:
        self._controller = controller
        self._links = controller.links
        self.module = module
        self.modules = {served.name: served for served in (module, *schema.standard_modules())}

    async def read(self, selection: Element | None, *, with_state: bool) -> Element:
        data = wire.new(wire.BASE, "data")
        sources: dict[str, Callable[[], Awaitable[Any]]] = {"links": self._configured_links}
        if with_state:
            sources = {
                "links": partial(self._live_links, selection),
                "nodes": self._nodes,
                "ciphers": self._controller.ciphers.list,
                "spans": self._spans,
            }
            if selection is None or selection.find("{*}netconf-state") is not None:
                data.append(self._monitoring())
        for name, source in sources.items():
            container = wire.new(self.module.namespace, name)
            if selection is None or any(subtree.matches(part, container) for part in selection):
                model = schema.named(self.module.root, name)
                rows = [dict(row) for row in await source()]
                schema.write(container, model, {model.i_children[0].arg: rows})
                data.append(container)
        if selection is not None:
            subtree.prune(data, selection)
        return data

    async def _configured_links(self) -> list[dict[str, Any]]:
        return [_configuration(link) for link in self._links.desired().values()]

    async def _live_links(self, selection: Element | None) -> list[dict[str, Any]]:
        """Asks only the agents of the links that a filter names, where it names them."""
        desired = self._links.desired()
        if selection is not None:
            entries = selection.findall("{*}links/{*}link")
            ids = {wire.text_of(wire.parameter(entry, "id")) for entry in entries}
            if len(selection.findall("{*}links")) == 1 and ids and "" not in ids:
                desired = {link_id: desired[link_id] for link_id in desired if link_id in ids}
        live = await self._links.describe(desired.values())
        return [_configuration(desired[link.id]) | {"status": dict(link)} for link in live]

    async def _nodes(self) -> list[Any]:
        return self._controller.nodes.list()

    async def _spans(self) -> list[Any]:
        with suppress(NotSupported, Unreachable):
            return await self._controller.paths.spans()
        return []

    def _monitoring(self) -> Element:
        state = wire.new(MONITORING, "netconf-state")
        schemas = wire.add(state, "schemas")
        for module in self.modules.values():
            entry = wire.add(schemas, "schema")
            wire.add(entry, "identifier", module.name)
            wire.add(entry, "version", module.revision)
            wire.add(entry, "format", "yang")
            wire.add(entry, "namespace", module.namespace)
            wire.add(entry, "location", "NETCONF")
        return state

    async def edit(self, caller: Caller, config: Element, default: str) -> None:
        """Checks the whole edit, then makes it link by link, and stops at the first refusal."""
        caller.require_operator()
        before = {link.id: _configuration(link) for link in self._links.desired().values()}
        after = {} if default == "replace" else dict(before)
        for container in config:
            model = self._writable(self.module.root, container)
            edit = _edit_of(container, default)
            if edit in ("replace", "delete", "remove"):
                after.clear()
            if edit not in ("delete", "remove"):
                for entry in container:
                    self._edit_link(after, self._writable(model, entry), entry, edit)
        steps: list[_Step] = [
            partial(self._links.delete, caller, old) for old in before if old not in after
        ]
        changes = [
            self._step(caller, before.get(link_id), link)
            for link_id, link in after.items()
            if link != before.get(link_id)
        ]
        for step in (*steps, *changes):
            await step()

    def _writable(self, parent: schema.Statement, element: Element) -> schema.Statement:
        model = self.module.child(parent, element)
        if model.keyword == "rpc" or not model.i_config:
            raise RpcError("invalid-value", f"{model.arg} is not configuration")
        return model

    def _edit_link(
        self, links: dict[str, dict[str, Any]], model: schema.Statement, entry: Element, outer: str
    ) -> None:
        link_id = wire.text_of(entry.find(f"{{{self.module.namespace}}}id"))
        if not link_id:
            raise _missing("id")
        edit = _edit_of(entry, outer)
        if edit == "create" and link_id in links:
            raise RpcError("data-exists", f"link {link_id} exists")
        if edit in ("delete", "none") and link_id not in links:
            raise RpcError("data-missing", f"no link is named {shown(link_id)}")
        if edit in ("delete", "remove"):
            links.pop(link_id, None)
            return
        defaults = LinkSettings().model_dump()
        link = links[link_id] = defaults | ({} if edit == "replace" else links.get(link_id, {}))
        for element in entry:
            leaf = self._writable(model, element)
            member, leaf_edit = schema.member_of(leaf), _edit_of(element, edit)
            if leaf_edit in ("delete", "remove"):
                link[member] = defaults.get(member)
            elif leaf_edit != "none":
                link[member] = schema.read(leaf, element)
        link["id"] = link_id

    def _step(self, caller: Caller, before: dict[str, Any] | None, after: dict[str, Any]) -> _Step:
        nodes = [after.get(end) for end in _NODES]
        settings = {name: after[name] for name in LinkSettings.model_fields}
        if before is None:
            for end in _NODES:
                if after.get(end) is None:
                    raise _missing(end.replace("_", "-"))
            new = NewLink.model_validate({"id": after["id"], "nodes": nodes, **settings})
            return partial(self._links.create, caller, new)
        if any(node not in (None, before[end]) for end, node in zip(_NODES, nodes, strict=True)):
            raise RpcError(
                "invalid-value", "a link's nodes cannot change: delete it, and make another"
            )
        changed = {name: value for name, value in settings.items() if value != before[name]}
        return partial(self._links.change, caller, after["id"], LinkChange.model_validate(changed))

    async def call(self, caller: Caller, operation: Element) -> list[Element]:
        """Runs one of the model's operations, and returns its output."""
        model = schema.named(self.module.root, wire.name_of(operation))
        if model is None or model.keyword != "rpc":
            name = shown(wire.name_of(operation))
            raise RpcError("operation-not-supported", f"there is no operation {name}")
        inputs = schema.named(model, "input")
        given: dict[str, Any] = {}
        for element in operation:
            leaf = self.module.child(inputs, element)
            given[leaf.arg] = schema.read(leaf, element)
        for leaf in inputs.i_children:
            if leaf.arg not in given:
                raise _missing(leaf.arg)
        links, paths = self._links, self._controller.paths
        operations: dict[str, Callable[..., Awaitable[Any]]] = {
            "change-cipher": partial(self._change_cipher, caller),
            "rotate": lambda link: links.rotate(caller, link),
            "zeroize": lambda link: links.zeroize(caller, link),
            "resume": lambda link: links.resume(caller, link),
            "start-span": lambda span: paths.set_span(caller, span, enabled=True),
            "stop-span": lambda span: paths.set_span(caller, span, enabled=False),
        }
        output = wire.new(self.module.namespace, "output")
        schema.write(
            output, schema.named(model, "output"), dict(await operations[model.arg](**given))
        )
        return list(output)

    async def _change_cipher(self, caller: Caller, link: str, cipher: str) -> Link:
        return await self._links.change(caller, link, LinkChange(cipher=cipher))
