"""The management API. Its listener admits only certificates of the management CA."""

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from qtrunk_qkd import etsi015, metrics
from qtrunk_qkd.errors import new_app
from qtrunk_qkd.fibre import Fibre, OpticalPath
from qtrunk_qkd.kme import Refusal
from qtrunk_qkd.network import KEY_BITS, Network, oriented
from qtrunk_qkd.serving import caller_of, read_body

MONITOR = "monitor"


def _performance(path: OpticalPath) -> etsi015.Performance:
    qber = etsi015.Measurement(value=path.qber_percent)
    return etsi015.Performance(skr=path.key_rate_bps, phys_perf=(qber,))


def _link(network: Network, fibre: Fibre) -> etsi015.Link:
    span = fibre.span
    path = network.plant.path([span.id])
    return etsi015.Link(
        qkdl_id=span.id,
        qkdl_enable=fibre.enabled,
        qkdl_status="ACTIVE" if path.key_rate_bps else "PENDING" if fibre.enabled else "OFF",
        qkdl_local=etsi015.LinkEnd(qkdn_id=span.ends[0]),
        qkdl_remote=etsi015.LinkEnd(qkdn_id=span.ends[1]),
        qkdl_performance=_performance(path),
        phys_channel_att=span.loss_db,
        qtrunk_length_km=span.length_km,
        qtrunk_cut=fibre.cut,
    )


def _change(fibre: Fibre, change: etsi015.LinkChange) -> None:
    if change.qkdl_enable is not None:
        fibre.enabled = change.qkdl_enable
    if change.qtrunk_cut is not None:
        fibre.cut = change.qtrunk_cut
    given = change.qtrunk_qber_percent
    qber = fibre.span.usual_qber_percent if given is None or given == "usual" else given
    if given is not None:
        fibre.qber_percent = qber
    if change.skr is not None:
        fibre.set_key_rate(change.skr, qber)


def _nodes(network: Network, pair: etsi015.Application) -> tuple[str, str] | None:
    source = network.node_of.get(pair.server_app_id)
    target = network.node_of.get(pair.client_app_id)
    return (source, target) if source and target and source != target else None


def _paths(network: Network, nodes: tuple[str, str] | None) -> etsi015.ApplicationPaths:
    def describe(path: OpticalPath) -> etsi015.Path:
        return etsi015.Path(
            backing_qkdl_id=oriented(*nodes, path.span_ids) if nodes else [],
            qkdl_performance=_performance(path),
            phys_channel_att=path.loss_db,
        )

    if nodes is None:
        return etsi015.ApplicationPaths(
            qtrunk_path=describe(OpticalPath()), qtrunk_candidates=[], qtrunk_stored_keys=0
        )
    pool = network.pool(*nodes)
    return etsi015.ApplicationPaths(
        qtrunk_path=describe(pool.path),
        qtrunk_candidates=[describe(path) for path in network.candidates(*nodes)],
        qtrunk_stored_keys=pool.level_bits() // KEY_BITS,
    )


async def _refuse_monitor(request: Request) -> None:
    if caller_of(request).common_name == MONITOR:
        raise Refusal(403, "this certificate may only read /metrics")


def create_app(network: Network) -> FastAPI:
    app, registry = new_app(), metrics.registry(network)
    api = APIRouter(dependencies=[Depends(_refuse_monitor)])

    @app.get("/metrics")
    async def measure() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @api.get(etsi015.LINKS)
    async def links() -> etsi015.Links:
        fibres = network.plant.fibres.values()
        return etsi015.Links(qkd_links=[_link(network, fibre) for fibre in fibres])

    @api.patch(etsi015.LINKS + "/{span_id}")
    async def change_link(request: Request, span_id: str) -> etsi015.Link:
        fibre = network.plant.fibres.get(span_id)
        if fibre is None:
            raise Refusal(404, "no such span")
        _change(fibre, await read_body(request, etsi015.LinkChange))
        network.span_changed(span_id)
        return _link(network, fibre)

    @api.post(etsi015.PATHS)
    async def paths(request: Request) -> etsi015.Paths:
        """Switches the pairs that name spans, all or none, and describes every pair."""
        pairs = (await read_body(request, etsi015.Applications)).qkd_applications
        moves = []
        for index, pair in enumerate(pairs):
            if pair.backing_qkdl_id is not None:
                nodes = _nodes(network, pair)
                if nodes is None or not network.plant.joins(*nodes, pair.backing_qkdl_id):
                    message = f"qkd_applications[{index}]: these spans do not join its two SAEs"
                    raise Refusal(400, message)
                moves.append((*nodes, pair.backing_qkdl_id))
        for move in moves:
            network.connect(*move)
        described = [_paths(network, _nodes(network, pair)) for pair in pairs]
        return etsi015.Paths(qkd_applications=described)

    app.include_router(api)
    return app
