"""The service layer's parts that need no agent."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qtrunk.control import events as events_module
from qtrunk.control import traffic
from qtrunk.control import turns as turns_module
from qtrunk.control.events import KEPT_EVENTS, Events
from qtrunk.control.paths import KEY_BITS, auto_interval_s, shares_bps
from qtrunk.control.problems import Conflict
from qtrunk.control.turns import MAX_WAITING, Turns
from qtrunk.generated import agent_pb2 as pb
from qtrunk.qkd import Route


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1e-3, 200_000), st.floats(0, 0.99))
def test_auto_uses_nearly_all_of_the_rate_but_never_the_reserve(rate_bps, reserve):
    used_bps = KEY_BITS / auto_interval_s(rate_bps, reserve)
    assert 0.9 <= used_bps / (rate_bps * (1 - reserve)) <= 1 + 1e-12


def test_auto_stops_rotating_by_time_without_a_rate():
    assert auto_interval_s(0, 0.2) == 0


def test_links_share_a_span():
    routes = {
        "around": Route(spans=["L2", "L3"], key_rate_bps=430),
        "direct": Route(spans=["L2"], key_rate_bps=1400),
        "alone": Route(spans=["L1"], key_rate_bps=1700),
        "cut off": Route(),
    }
    assert shares_bps(routes) == {"around": 215, "direct": 700, "alone": 1700, "cut off": 0}


def test_goodput_is_by_either_clock_and_ends_when_the_engine_goes_silent(monkeypatch):
    meter, clock = traffic.Meter(1), SimpleNamespace()
    monkeypatch.setattr(traffic, "time", clock)
    for second in range(3):
        clock.monotonic = partial(float, second)
        port = pb.PortCounters(out_frames=10 * second, out_bytes=960 * second)
        meter.add(pb.Traffic(elapsed_s=second / 1000, ports=[port]))
    assert (meter.goodput_bps(), meter.goodput_bps(engine_time=True)) == (8e3, 8e6)
    clock.monotonic = lambda: 60
    assert meter.goodput_bps() == 0


def test_changes_of_one_link_run_in_order_and_outlive_their_callers():
    async def scenario():
        turns, release, done = Turns(), asyncio.Event(), []

        def ask(link, name):
            async def change():
                if link == "slow":
                    await release.wait()
                done.append(name)

            return asyncio.create_task(turns.run(link, change))

        first, second = ask("slow", "first"), ask("slow", "second")
        await ask("other", "other")
        first.cancel()
        release.set()
        await second
        assert done == ["other", "first", "second"]
        assert not turns.busy("slow")

    asyncio.run(scenario())


def test_waiting_is_bounded_in_number_and_time(monkeypatch):
    monkeypatch.setattr(turns_module, "MAX_WAIT_S", 0.01)

    async def scenario():
        turns, release = Turns(), asyncio.Event()
        first, *waiting = (
            asyncio.create_task(turns.run("link", release.wait)) for _ in range(MAX_WAITING + 2)
        )
        with pytest.raises(Conflict, match="already wait"):
            await waiting.pop()
        for request in waiting:
            with pytest.raises(Conflict, match="still under way"):
                await request
        release.set()
        assert await first

    asyncio.run(scenario())


def test_a_watcher_resumes_and_a_slow_one_skips_to_the_kept_events(monkeypatch):
    monkeypatch.setattr(events_module, "HEARTBEAT_S", 0.01)

    async def scenario():
        events = Events()
        events.publish("kind", "old", "two\nlines")
        new, history = events.watch(None), events.watch(0)
        events.publish("kind", "new", "")
        old = await anext(history)
        assert (old.subject, old.message) == ("old", "two lines")
        assert (await anext(events.watch(old.sequence))).subject == "new"
        assert (await anext(new)).subject == "new"
        assert await anext(new) is None
        for number in range(KEPT_EVENTS + 10):
            events.publish("kind", str(number), "")
        assert (await anext(new)).subject == "10"

    asyncio.run(scenario())
