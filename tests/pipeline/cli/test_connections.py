import dagster as dg
from sqlalchemy import Engine, event

from panelgrove.cli.instance import instance_home, open_instance


def report(instance, count):
    for _ in range(count):
        instance.report_runless_asset_event(dg.AssetMaterialization("noted"))


def noted(instance):
    return len(instance.fetch_materializations(dg.AssetKey("noted"), limit=99).records)


def test_events_share_a_connection_and_others_see_them_at_once(unrun):
    opened = []

    def count(*_):
        opened.append(1)

    with open_instance(unrun.location) as instance:
        report(instance, 1)
        event.listen(Engine, "connect", count)
        report(instance, 20)
        event.remove(Engine, "connect", count)
        with unrun.instance() as other:
            assert noted(other) == 21
    assert opened == []
    # SQLite removes this file when the last connection closes.
    assert not list(instance_home(unrun.location).rglob("*-wal"))
